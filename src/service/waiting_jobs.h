#pragma once

#include "history/submitted_jobs.h"
#include "model/report.h"
#include "server/links.h"

// Reports on what the history has no one row for: jobs that wait, and submitted arrays as a whole.

namespace gpuyard {

/// A job that waits, or the tasks of one array that do.
struct WaitingJobs {
  Job job;  // That of a `run --wait` has no id yet.
  TaskNumbers tasks;
  std::string reason;

  [[nodiscard]] Job task(std::uint32_t number) const;
};

JobReport waiting_report(const Job& job, const std::string& reason, const Links& links);
/// The rows of a listing: a row for each task, unless the filter folds arrays.
std::vector<JobReport> waiting_reports(std::span<const WaitingJobs> waiting, const JobFilter& filter,
                                       const Links& links);
std::size_t count_submitted(std::span<const WaitingJobs> waiting, const JobFilter& filter);
/// The array's state and its tasks' states, with no figure. At least one of the two must be there.
JobReport array_report(const std::optional<StoredJobs>& stored, const WaitingJobs* waiting, const Links& links);

}  // namespace gpuyard
