#pragma once

#include "jobs/slurm_job.h"
#include "node/host.h"
#include "node/job_keeper.h"

namespace gpuyard {

/// Changes Slurm jobs that the history has already, as more becomes known of them.
class SlurmHistory {
 public:
  SlurmHistory(const Host& host, JobKeeper& keeper) : host_(host), keeper_(keeper) {}

  /// What is known of the run that an Epilog ends.
  struct Run {
    std::optional<JobKey> key;
    std::optional<Job> unseen;  // Stands for it, unless the history has it.
  };

  /// `then` runs once that is on disk.
  void add_epilog(const EpilogRecord& epilog, Run run, EventLoop::Task then);
  /// Marks the run before this one of a job that has been restarted.
  void mark_earlier_run(const Job& later);
  /// Deletes what the job has read from GPUs that turned out not to be its own.
  void erase_mistaken_samples(SlurmJob& job);

 private:
  void revise(std::function<std::optional<Job>(History&)> revised, EventLoop::Task then);

  const Host& host_;
  JobKeeper& keeper_;
  Instant started_ = host_.now();
};

}  // namespace gpuyard
