#pragma once

#include <functional>

#include "cli/top/picture.h"

namespace gpuyard::top {

enum class Past { kLeftOut, kWanted };

/// Where one machine's pictures come from.
struct Feed {
  std::string name;
  /// Runs on a thread of its own, which nothing waits for: it may block or throw, and must own what it uses.
  std::function<Result<Picture>(Past)> fetch;
  /// Cancels a job, and says how that went. Absent for a machine on which this program cannot.
  std::function<std::string(const std::string& id)> cancel;
};

/// This machine's daemon.
Feed local_feed();

}  // namespace gpuyard::top
