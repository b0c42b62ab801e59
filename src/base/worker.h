#pragma once

#include <functional>
#include <memory>

namespace gpuyard {

/// A thread for calls that may block, which runs its tasks in order. Nothing ever waits for it: it may be stuck in a
/// file system or a directory server. So a task must own what it uses, and must not throw.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void post(std::function<void()> task);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace gpuyard
