#pragma once

#include <map>

#include "model/slurm.h"
#include "probe/process_reader.h"

namespace gpuyard {

/// The processes in one Slurm job's cgroup, as its last survey listed them.
class SlurmProcesses {
 public:
  explicit SlurmProcesses(std::shared_ptr<const ProcessReader> reader) : reader_(std::move(reader)) {}

  void update(const CgroupSurvey& survey);
  /// In order of birth.
  std::vector<ProcessUsage> usage();

  /// Slurm's own process for the first step, unless that has ended.
  [[nodiscard]] std::optional<ProcessId> oldest() const;
  /// The oldest that is not Slurm's own. Its user is the job's owner, and its variables describe the job.
  [[nodiscard]] const Process* first_task() const;
  /// Whether Slurm has started anything in it, if only the extern step's `sleep`.
  [[nodiscard]] bool has_more_than_slurms() const;
  /// From the title of a slurmstepd.
  [[nodiscard]] std::optional<std::string> job_id() const;
  /// Whether a task of any step still runs, other than `asker` and the processes above it.
  [[nodiscard]] bool has_other_tasks(Pid asker) const;

 private:
  struct Known {
    Process process;
    std::string step;
    std::unique_ptr<UsageGauge> gauge;
  };

  [[nodiscard]] std::vector<const Known*> by_birth() const;
  static bool is_task(const Known& known);

  std::shared_ptr<const ProcessReader> reader_;
  std::map<Pid, Known> known_;
};

}  // namespace gpuyard
