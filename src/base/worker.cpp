#include "base/worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace gpuyard {

struct Worker::Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  bool closed = false;

  void serve() {
    std::unique_lock lock{mutex};
    while (true) {
      changed.wait(lock, [this] { return closed || !tasks.empty(); });
      if (closed) return;
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
    }
  }
};

Worker::Worker() : queue_(std::make_shared<Queue>()) {
  std::thread{[queue = queue_] { queue->serve(); }}.detach();
}

Worker::~Worker() {
  const std::lock_guard lock{queue_->mutex};
  queue_->closed = true;
  queue_->changed.notify_one();
}

void Worker::post(std::function<void()> task) {
  {
    const std::lock_guard lock{queue_->mutex};
    queue_->tasks.push_back(std::move(task));
  }
  queue_->changed.notify_one();
}

}  // namespace gpuyard
