#pragma once

#include "jobs/environment_booking.h"
#include "jobs/tree_meter.h"

namespace gpuyard {

/// What a restarted daemon needs of an environment besides its Job.
struct EnvironmentState {
  std::string boot;
  Instant started;
  EnvironmentBooking booking;
  ProcessId command;             // Of a run.
  Pid session{};                 // The one that the command was started in.
  std::vector<ProcessId> roots;  // The members whose parent is not one, or all just after a holder has left.
  TreeMeter::Checkpoint counted;
  bool finished = false;  // Its `gpuyard run` has told how the command ended.
};

std::string encode_state(const EnvironmentState& state);
/// Its kernels count as seen at `now`.
EnvironmentState decode_state(const JobUpdate& saved, Instant now);

}  // namespace gpuyard
