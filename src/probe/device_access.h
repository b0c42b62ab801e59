#pragma once

#include "probe/slurm_tree.h"

namespace gpuyard {

/// What a Slurm job's cgroup says of some device files.
struct DeviceAccess {
  enum class Answer { kKnown, kTooEarly, kUnknowable };

  Answer answer = Answer::kUnknowable;
  std::vector<std::string> denied;
};

/// The kernel tells only a process in the cgroup, so a child joins it for a moment, and opens nothing. That is harmless
/// only in v1, where devices are a hierarchy of their own: in v2 the child would count against the job's memory, and
/// keep Slurm from removing the job's cgroup. Waits for the child, so it is not for the loop's thread.
DeviceAccess probe_devices(const std::string& root, const JobCgroup& job, const std::vector<std::string>& files);

}  // namespace gpuyard
