#pragma once

#include "base/json.h"

namespace gpuyard {

/// Where a job is in its life, or how it ended. kEnded means that no more is known.
enum class JobState {
  kWaiting,
  kRunning,
  kSucceeded,
  kFailed,
  kCancelled,
  kTimeout,
  kOutOfMemory,
  kNodeFailure,
  kPreempted,
  kRequeued,
  kEnded,
};

constexpr auto names(JobState /*unused*/) {
  return std::to_array<Named<JobState>>({{JobState::kWaiting, "waiting"},
                                         {JobState::kRunning, "running"},
                                         {JobState::kSucceeded, "succeeded"},
                                         {JobState::kFailed, "failed"},
                                         {JobState::kCancelled, "cancelled"},
                                         {JobState::kTimeout, "timeout"},
                                         {JobState::kOutOfMemory, "out-of-memory"},
                                         {JobState::kNodeFailure, "node-failure"},
                                         {JobState::kPreempted, "preempted"},
                                         {JobState::kRequeued, "requeued"},
                                         {JobState::kEnded, "ended"}});
}

constexpr bool has_ended(JobState state) { return state > JobState::kRunning; }
/// Whether the job is known to have ended without success.
constexpr bool is_failure(JobState state) { return state > JobState::kSucceeded && state != JobState::kEnded; }

/// A list with commas, as people type it.
Result<std::vector<JobState>> parse_states(std::string_view text);
std::string states_text(std::span<const JobState> states);

}  // namespace gpuyard
