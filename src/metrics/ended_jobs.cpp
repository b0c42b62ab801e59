#include "metrics/ended_jobs.h"

#include <map>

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
  // From whoever has most, so that a flood of short jobs costs nobody else their last figures.
  std::map<Uid, int> counts;
  for (const EndedJob& kept : jobs_) ++counts[kept.job.uid];
  const Uid largest = std::ranges::max_element(counts, {}, [](const auto& one) { return one.second; })->first;
  jobs_.erase(std::ranges::find(jobs_, largest, [](const EndedJob& kept) { return kept.job.uid; }));
  ++dropped_;
}

void EndedJobs::expire(Instant now) {
  while (!jobs_.empty() && now - jobs_.front().ended > keep_) jobs_.pop_front();
}

}  // namespace gpuyard
