#include "metrics/ended_jobs.h"

#include "insight/summary.h"

namespace gpuyard {

void EndedJobs::add(Job job, Instant ended) {
  const auto known = std::ranges::find(jobs_, job.key, [](const EndedJob& kept) { return kept.job.key; });
  if (known != jobs_.end() && known->ended > ended) return;
  if (known != jobs_.end()) jobs_.erase(known);
  const JobReport report = summarize(job);
  std::vector<std::pair<std::string, Severity>> findings;
  findings.reserve(report.findings.size());
  for (const Finding& finding : report.findings) findings.emplace_back(finding.code, finding.severity);
  // No family shows these, and they are most of a job's size.
  std::string{}.swap(job.command);
  std::vector<Event>{}.swap(job.events);
  job.findings.reset();
  jobs_.insert(std::ranges::upper_bound(jobs_, ended, {}, &EndedJob::ended),
               {std::move(job), report.outcome.value_or(""), std::move(findings), ended});
  if (jobs_.size() <= kMost) return;
  jobs_.pop_front();
  ++dropped_;
}

void EndedJobs::expire(Instant now) {
  while (!jobs_.empty() && now - jobs_.front().ended > keep_) jobs_.pop_front();
}

}  // namespace gpuyard
