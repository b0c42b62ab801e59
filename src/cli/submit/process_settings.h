#pragma once

#include "base/json.h"

namespace gpuyard {

/// What a command inherits from its shell besides its variables and its folder. A runner has those of whichever command
/// started it, so each job brings its own.
struct ProcessSettings {
  std::uint32_t umask = 0;
  int niceness = 0;
  std::vector<int> cores;
  std::vector<std::int64_t> limits;  // The soft ones, by the kernel's numbers. -1 for none.

  static ProcessSettings own();
  /// As far as the kernel allows: a hard limit cannot be raised, nor a niceness lowered.
  void adopt() const;
};

void describe(Json& json, ProcessSettings& settings);

}  // namespace gpuyard
