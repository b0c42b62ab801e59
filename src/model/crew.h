#pragma once

#include <optional>

#include "model/process.h"

namespace gpuyard {

/// One of a job's processes, with what it is to the job's GPUs.
struct CrewMember {
  enum class Role {
    kOnGpu,
    kWorker,  // It descends from a process on a GPU, and works.
    kOther,
  };

  ProcessId id;
  std::uint64_t image = 0;  // Changes when it calls exec.
  Role role = Role::kOther;
  std::optional<int> gpu;  // The place in the job's list of its GPU, or of its ancestor's.
  bool blocked_on_io = false;

  bool operator==(const CrewMember&) const = default;
};

constexpr auto names(CrewMember::Role /*unused*/) {
  using enum CrewMember::Role;
  return std::to_array<Named<CrewMember::Role>>({{kOnGpu, "on-gpu"}, {kWorker, "worker"}, {kOther, "other"}});
}

}  // namespace gpuyard
