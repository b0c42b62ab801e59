#pragma once

#include <sys/types.h>

#include <set>
#include <span>
#include <string_view>

#include "base/ids.h"

namespace gpuyard {

/// The controlling terminals of some processes.
class Terminals {
 public:
  void add(std::span<const Pid> processes);
  /// Writes a line to those that are the user's, and never waits. Returns whether any took it.
  [[nodiscard]] bool tell(Uid user, std::string_view line) const;

 private:
  std::set<dev_t> devices_;
};

}  // namespace gpuyard
