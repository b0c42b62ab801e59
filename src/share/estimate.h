#pragma once

#include <functional>

#include "share/schedule.h"

namespace gpuyard {

/// One or more identical jobs that wait. A user's rows are served in the order in which they are given.
struct WaitingRow {
  Uid uid{};
  std::string name;
  Demand demand;
  std::optional<Duration> time;  // The limit of each.
  std::size_t count = 1;
  bool cannot_tell = false;  // It waits for something other than GPUs. It gets no estimate, and delays no other row.
  Quota quota;
  std::optional<WallTime> last_turn;  // As a Waiter's. Without it, that of the user's earlier row, or now.
};

struct StartEstimate {
  WallTime start;  // Of the row's first job.
  EstimateBasis basis = EstimateBasis::kTimeLimits;
};

/// How long a user's runs of that name usually take.
using UsualDuration = std::function<std::optional<Duration>(Uid user, const std::string& name)>;

/// Plays the queue forward, with each job lasting as long as its earlier runs, or else up to its time limit. A row has
/// no estimate if it waits for a job that has neither, or if too many different jobs come before it.
std::vector<std::optional<StartEstimate>> estimate_starts(std::span<const GpuStatus> gpus,
                                                          std::span<const WaitingRow> rows, const Schedule& schedule,
                                                          const UsualDuration& usual);

}  // namespace gpuyard
