#include "metrics/ended_jobs.h"

#include "insight/summary.h"

namespace gpuyard {

void EndedJobs::add(Job job, Instant ended) {
  const auto known = std::ranges::find(jobs_, job.key, [](const EndedJob& kept) { return kept.job.key; });
  if (known != jobs_.end() && known->ended > ended) return;
  if (known != jobs_.end()) jobs_.erase(known);
  const JobReport report = summarize(job);
  // No family shows it, and it can be most of a job's size.
  std::string{}.swap(job.command);
  jobs_.insert(std::ranges::upper_bound(jobs_, ended, {}, &EndedJob::ended),
               {std::move(job), report.outcome.value_or(""), ended});
  if (jobs_.size() <= kMost) return;
  jobs_.pop_front();
  ++dropped_;
}

void EndedJobs::expire(Instant now) {
  while (!jobs_.empty() && now - jobs_.front().ended > keep_) jobs_.pop_front();
}

}  // namespace gpuyard
