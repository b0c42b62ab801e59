#pragma once

#include "model/booking_change.h"
#include "model/enforcement.h"

namespace gpuyard {

/// One thing that the enforcer has decided. It is data, and an Executor carries it out.
struct Action {
  /// Its `action` says what is to be done. For a signal, its text is only the cause.
  Incident incident;
  std::string remedy;                   // Follows a warning on the terminal.
  std::vector<Offender> processes;      // To be signalled.
  std::optional<BookingChange> change;  // Of a booking that is taken back.
};

using Actions = std::vector<Action>;

inline std::vector<Pid> pids_of(std::span<const Offender> processes) {
  std::vector<Pid> pids;
  pids.reserve(processes.size());
  for (const Offender& one : processes) pids.push_back(one.process.pid);
  return pids;
}

}  // namespace gpuyard
