#pragma once

#include "driver/gpu_processes.h"
#include "jobs/slurm_gpus.h"
#include "node/slurm/slurm_files.h"
#include "node/slurm/slurm_history.h"
#include "node/slurm/watched_job.h"

namespace gpuyard {

/// Gathers the evidence of which GPUs each Slurm job has: Slurm's list, its cgroup's devices, and where its processes
/// are.
class GpuEvidence {
 public:
  GpuEvidence(const Host& host, WatchedJobs& jobs, SlurmFiles& files, SlurmHistory& history, std::string cgroup_root,
              EventLoop::Task wake)
      : jobs_(jobs),
        files_(files),
        history_(history),
        cgroup_root_(std::move(cgroup_root)),
        wake_(std::move(wake)),
        thread_(host.loop()) {}

  /// Gives the job the GPUs of Slurm's list, once that and the driver's GPUs are known.
  void give_listed(WatchedJob& watched, const Snapshot& snapshot);
  /// Asks once for each job, and only when it has a task, since Slurm makes the hierarchies one after another.
  void ask_for_devices(WatchedJob& watched, const Snapshot& snapshot);
  /// Does nothing unless the answer to that has come.
  void take_devices(WatchedJob& watched, const Snapshot& snapshot);
  /// Learns from the GPUs that the jobs' processes are on.
  void follow_processes(const GpuProcesses& processes, const Snapshot& snapshot);

  /// What is known of the numbering on one of this host's Slurm nodes.
  SlurmGpus& gpus_of(const std::string& node, const Snapshot& snapshot);
  /// Whether it is still open which GPUs are the job's. Until then, none is the wrong one.
  [[nodiscard]] static bool is_open(WatchedJob& watched, const Snapshot& snapshot);

 private:
  void decide(const std::string& node, const Snapshot& snapshot,
              const std::function<void(SlurmGpus&, SlurmGpus::Scene)>& decision);
  void learn_use(WatchedJob& watched, std::span<const Gpu* const> used, const Snapshot& snapshot);

  WatchedJobs& jobs_;
  SlurmFiles& files_;
  SlurmHistory& history_;
  std::string cgroup_root_;
  EventLoop::Task wake_;
  Background thread_;
  std::map<std::string, SlurmGpus> gpus_;  // By Slurm's name for the node.
};

}  // namespace gpuyard
