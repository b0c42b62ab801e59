#pragma once

#include "api/messages.h"
#include "node/slurm/gpu_evidence.h"
#include "service/accounts.h"

namespace gpuyard {

/// Measures live Slurm jobs, and learns whose they are.
class SlurmSampler {
 public:
  struct Parts {
    const Host& host;
    Accounts& accounts;
    JobKeeper& keeper;
    const GpuProcesses& gpu_processes;
    const PrologRecords& records;
    WatchedJobs& jobs;
    SlurmFiles& files;
    SlurmHistory& history;
    GpuEvidence& evidence;
  };

  SlurmSampler(Parts parts, EventLoop::Task wake) : parts_(parts), wake_(std::move(wake)), thread_(parts.host.loop()) {}

  /// Lists the job's steps and processes. That costs as much as ten samples.
  void survey(WatchedJob& watched, const Snapshot& snapshot);
  /// The same, with a list that has just been made.
  void take_in(WatchedJob& watched, const CgroupSurvey& found, const Snapshot& snapshot);
  /// Takes in what other threads have found out about the job.
  void read_inbox(WatchedJob& watched, const Snapshot& snapshot);
  void sample_all(const Snapshot& snapshot);
  void sample(WatchedJob& watched, const Snapshot& snapshot, bool with_processes = true);
  /// A task has ended. Takes a sample, and gives the job if this is the time for its one report.
  std::optional<Job> task_ended(WatchedJob& watched, const std::string& step, Pid task, const TaskEndRequest& request,
                                const Snapshot& snapshot);

  /// The job that a process on a GPU is in, or null.
  [[nodiscard]] WatchedJob* job_on_gpu(Pid pid) const;
  [[nodiscard]] LiveJob::IsMember members_of(WatchedJob& watched, const Snapshot& snapshot) const;

 private:
  void identify(WatchedJob& watched, const Snapshot& snapshot);
  void ask_for_claims(WatchedJob& watched, const Process& task);

  Parts parts_;
  EventLoop::Task wake_;
  Background thread_;
  std::size_t round_ = 0;
};

}  // namespace gpuyard
