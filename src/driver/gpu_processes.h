#pragma once

#include <unordered_map>

#include "service/accounts.h"
#include "share/survey.h"

namespace gpuyard {

/// Who is behind the PIDs that the driver lists. Its lists lag, so a process is remembered for a moment after its end:
/// otherwise it would pass for one that we cannot see, and keep its GPU from being booked.
class Occupants {
 public:
  explicit Occupants(Accounts& accounts) : accounts_(accounts) {}

  /// Returns whether any is new.
  bool update(const DriverView& driver);
  /// All but the job.
  Occupant identify(Pid pid, Instant now, Duration reading_lag);

 private:
  struct Known {
    std::optional<Process> process;
    std::optional<Instant> gone_since;
    bool in_slurm_job = false;
    std::optional<std::string> container;  // Its id as `docker ps` shows it.
  };

  Accounts& accounts_;
  std::unordered_map<Pid, Known> known_;
};

}  // namespace gpuyard
