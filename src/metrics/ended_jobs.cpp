#include "metrics/ended_jobs.h"

#include <map>

#include "insight/summary.h"

namespace gpuyard {
namespace {

bool end_alike(const EndedJob& one, const EndedJob& other) {
  const auto ending = [](const EndedJob& ended) {
    const Job& job = ended.job;
    return std::tuple{job.end, job.state(), job.ending.exit_code, job.ending.signal, ended.outcome};
  };
  return ending(one) == ending(other);
}

/// The findings come a moment after the ending that they are of, and that is no revision.
void follow(const EndedJob& earlier, EndedJob& later) {
  const auto& judged = earlier.job.findings;
  const bool same_ending = end_alike(earlier, later);
  if (same_ending && !later.job.findings) later.job.findings = judged;
  const bool is_revised = !same_ending || (judged && judged != later.job.findings);
  later.revision = earlier.revision + (is_revised ? 1 : 0);
}

}  // namespace

void EndedJobs::add(Job job, Instant ended) {
  const auto known = std::ranges::find(jobs_, job.key, [](const EndedJob& kept) { return kept.job.key; });
  if (known != jobs_.end() && known->ended > ended) return;
  const JobReport report = summarize(job);
  // No family shows it, and it can be most of a job's size.
  std::string{}.swap(job.command);
  // A Slurm job's failure can be learnt after its earlier ending has left this list.
  const int revision = job.kind == JobKind::kSlurm && is_failure(job.state()) ? 1 : 0;
  EndedJob newest{std::move(job), report.outcome.value_or(""), ended, revision};
  if (known != jobs_.end()) {
    follow(*known, newest);
    jobs_.erase(known);
  }
  jobs_.insert(std::ranges::upper_bound(jobs_, ended, {}, &EndedJob::ended), std::move(newest));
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
