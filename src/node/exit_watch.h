#pragma once

#include <set>

#include "node/host.h"

namespace gpuyard {

/// Wakes the node when one of some processes ends.
class ExitWatch {
 public:
  ExitWatch(Host& host, EventLoop::Task wake) : host_(host), wake_(std::move(wake)) {}

  void watch(ProcessId process) {
    if (watched_.contains(process)) return;
    const auto forget = [this, process] {
      watched_.erase(process);
      wake_();
    };
    if (host_.when_ended(process, forget)) {
      watched_.insert(process);
    } else if (has_ended(process)) {
      wake_();
    }
  }

  /// Costs nothing for a process that is watched, and may then be late by one turn of the loop.
  [[nodiscard]] bool has_ended(ProcessId process) const {
    return !watched_.contains(process) && !host_.processes()->is_alive(process);
  }

 private:
  Host& host_;
  EventLoop::Task wake_;
  std::set<ProcessId> watched_;
};

}  // namespace gpuyard
