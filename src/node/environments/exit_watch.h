#pragma once

#include <set>

#include "model/process.h"
#include "server/event_loop.h"

namespace gpuyard {

/// Tells at once when a process ends. Before Linux 5.3 it tells nothing, and the next sample finds out.
class ExitWatch {
 public:
  using OnExit = std::function<void(ProcessId)>;

  ExitWatch(EventLoop loop, OnExit on_exit) : loop_(std::move(loop)), on_exit_(std::move(on_exit)) {}

  void watch(ProcessId process);
  [[nodiscard]] bool watches(ProcessId process) const { return watched_.contains(process); }

 private:
  EventLoop loop_;
  OnExit on_exit_;
  std::set<ProcessId> watched_;
};

}  // namespace gpuyard
