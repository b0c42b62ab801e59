#pragma once

#include "share/schedule.h"

// What stands between a request and the GPUs that could serve it. `wanted` are the places of those GPUs.

namespace gpuyard {

/// When enough of them have room, if every job runs up to its time limit. Absent if the limits do not tell.
std::optional<WallTime> start_by_limits(std::span<const GpuStatus> gpus, std::span<const std::size_t> wanted,
                                        const Demand& demand, const Asker& asker);

/// The environments whose GPUs have all read idle for long enough, and still do. One that is about to end is left out.
std::set<std::string> idle_jobs(std::span<const GpuStatus> gpus, const Schedule& schedule);

struct IdleBlock {
  std::set<std::string> jobs;  // Idle ones that the request must wait for, or without which it could start now.
  bool is_decisive = false;    // It could not start even if every job that works had ended.
};

IdleBlock idle_block(std::span<const GpuStatus> gpus, std::span<const std::size_t> wanted, const Demand& demand,
                     const Asker& asker, const std::set<std::string>& idle);

}  // namespace gpuyard
