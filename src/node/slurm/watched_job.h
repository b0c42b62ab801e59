#pragma once

#include "jobs/slurm_job.h"
#include "node/slurm/slurm_processes.h"
#include "probe/cgroup_reader.h"
#include "probe/device_access.h"

namespace gpuyard {

/// A live Slurm job, with what reads it and how far the questions about it have come.
struct WatchedJob {
  /// Of the question which devices its cgroup may open.
  enum class Devices { kUnasked, kAsked, kSettled };

  /// Where answers from other threads wait for the next step. It is shared, since the job may end before they come.
  struct Inbox {
    std::optional<SlurmClaims> claims;
    std::optional<std::pair<std::vector<GpuIdentity>, DeviceAccess>> devices;
  };

  SlurmJob job;
  SlurmProcesses processes;
  std::optional<CgroupReader> reader;  // Absent until its cgroup is found again after a restart.
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
  Instant surveyed;
  std::optional<Instant> empty_since;
  std::uint64_t listed_inode = 0;
  Uid named_owner = kUnknownOwner;  // Whose name has been asked for.
  bool claims_asked = false;
  bool gpus_known = false;
  Devices devices = Devices::kUnasked;
  int early_probes = 0;
  bool earlier_run_marked = false;
  std::string saved_identity;
};

/// By cgroup path.
using WatchedJobs = std::map<std::string, WatchedJob>;

/// The job, and the step, that the text of /proc/PID/cgroup puts a process in. The job is null if there is none.
inline std::pair<WatchedJob*, std::string> locate(WatchedJobs& jobs, std::string_view cgroups) {
  WatchedJob* found = nullptr;
  for (const std::string_view path : cgroup_paths(cgroups)) {
    constexpr std::string_view kStep = "/step_";
    const std::size_t step = path.find(kStep);
    const auto job = jobs.find(std::string{path.substr(0, step)});
    if (job == jobs.end()) continue;
    found = &job->second;
    if (step == std::string_view::npos) continue;
    const std::string_view rest = path.substr(step + kStep.size());
    return {found, std::string{rest.substr(0, rest.find('/'))}};
  }
  return {found, ""};
}

}  // namespace gpuyard
