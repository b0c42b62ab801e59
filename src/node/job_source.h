#pragma once

#include "driver/gpu_processes.h"
#include "jobs/live_job.h"

namespace gpuyard {

/// One kind of job, from its discovery to its end. A source never calls the node, except to wake it: the node then
/// takes a snapshot, and has each source catch up. It saves a job's end at once, through the JobKeeper.
class JobSource {
 public:
  virtual ~JobSource() = default;

  /// Goes on with a job that an earlier daemon saved.
  virtual void resume(JobUpdate saved) = 0;
  /// Takes in what has happened since the last step. It costs little if nothing has.
  virtual void catch_up(const Snapshot& snapshot) = 0;
  /// Catches up, and samples every job.
  virtual void sample(const Snapshot& snapshot) = 0;
  /// What the history has not heard yet of the running jobs that go by this name, or of all.
  virtual std::vector<JobUpdate> take_updates(std::optional<std::string_view> name) = 0;

  /// Valid until the next step.
  virtual std::vector<LiveJob*> jobs() = 0;
  /// The job of a process on a GPU, if it is one of this source's.
  [[nodiscard]] virtual const Job* job_of(Pid pid) const = 0;
};

}  // namespace gpuyard
