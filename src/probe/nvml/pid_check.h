#pragma once

#include <map>
#include <string>

#include "probe/nvml/process_figures.h"

namespace gpuyard::nvml {

/// Holds the PIDs that the driver lists against /proc. Each is looked at once, and the finding stands while it is
/// listed, since a process that ends closes its files before it leaves the lists.
class PidCheck {
 public:
  /// `driver_files` is what the path of a file begins with that every user of a GPU keeps open.
  PidCheck(const PidTranslation& translation, std::string driver_files)
      : translation_(translation), driver_files_(std::move(driver_files)) {}

  /// Forgets the PIDs that the last round did not list.
  void begin_round() { earlier_ = std::exchange(current_, {}); }

  /// Sets `is_foreign` and `is_mps_server`.
  void examine(ListedProcess& process);

 private:
  struct Finding {
    bool is_foreign = false;
    bool is_mps_server = false;
  };

  [[nodiscard]] Finding look_at(Pid pid) const;
  [[nodiscard]] bool is_foreign(Pid pid) const;

  PidTranslation translation_;
  std::string driver_files_;
  std::map<Pid, Finding> earlier_;
  std::map<Pid, Finding> current_;
};

}  // namespace gpuyard::nvml
