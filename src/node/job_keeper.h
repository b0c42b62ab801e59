#pragma once

#include "service/archive.h"

namespace gpuyard {

/// Numbers new jobs, and sends jobs to the history without waiting for a checkpoint.
///
/// The history works in order. So a job's end is on disk before any booking that follows it, and no crash can leave two
/// jobs with one GPU.
class JobKeeper {
 public:
  JobKeeper(Archive& archive, JobKey highest_key) : archive_(archive), last_key_(raw(highest_key)) {}

  JobKey new_key() { return JobKey{++last_key_}; }

  /// `if_saved` runs once the job is on disk.
  void save(JobUpdate update, EventLoop::Task if_saved = {}) {
    const std::optional<Job> ended = update.job.end ? std::optional{update.job} : std::nullopt;
    archive_.save([update = std::move(update)](History& history) mutable { history.jobs().stage(std::move(update)); },
                  std::move(if_saved));
    if (ended) announce_end(*ended);
  }

  /// For an ended job that has been changed in the history itself.
  void announce_end(const Job& job) const {
    for (const auto& listener : end_listeners_) listener(job);
  }
  /// The listener is told when the end is on its way to the history, and must not call the node.
  void when_job_ends(std::function<void(const Job&)> listener) { end_listeners_.push_back(std::move(listener)); }

  Archive& archive() { return archive_; }

 private:
  Archive& archive_;
  std::int64_t last_key_;
  std::vector<std::function<void(const Job&)>> end_listeners_;
};

}  // namespace gpuyard
