#include "node/booking/run_times.h"

#include <ranges>

namespace gpuyard {
namespace {

constexpr std::size_t kRunsOfAName = 5;
constexpr std::size_t kMostRunNames = 2000;
constexpr int kJobsRecalled = 1000;

void keep_newest(std::vector<Duration>& durations) {
  if (durations.size() > kRunsOfAName) durations.erase(durations.begin(), durations.end() - kRunsOfAName);
}

}  // namespace

void RunTimes::record(RunsByName& runs, const Job& job) {
  if (!job.is_run || !job.end || job.gpus.empty() || job.state() != JobState::kSucceeded) return;
  Runs& same = runs[{job.uid, job.name}];
  same.durations.push_back(*job.end - job.start);
  same.last_end = *job.end;
  keep_newest(same.durations);
  if (runs.size() > kMostRunNames)
    runs.erase(std::ranges::min_element(runs, {}, [](const auto& entry) { return entry.second.last_end; }));
}

void RunTimes::add(const Job& job) {
  // Until then, `recall` will find it in the history.
  if (recalled_) record(runs_, job);
}

void RunTimes::recall() {
  if (std::exchange(recalled_, true)) return;
  archive_.submit(
      [](History& history) {
        const JobPage page = history.search().list({.limit = kJobsRecalled});
        RunsByName runs;
        for (const Job& job : std::views::reverse(page.jobs)) record(runs, job);
        return runs;
      },
      [this](Result<RunsByName> earlier) {
        if (!earlier) return;
        for (const auto& [name, runs] : *earlier) {
          Runs& known = runs_[name];
          known.durations.insert(known.durations.begin(), runs.durations.begin(), runs.durations.end());
          known.last_end = std::max(known.last_end, runs.last_end);
          keep_newest(known.durations);
        }
      });
}

std::optional<Duration> RunTimes::usual(Uid user, const std::string& name) const {
  const auto found = runs_.find({user, name});
  if (found == runs_.end()) return std::nullopt;
  std::vector<Duration> sorted = found->second.durations;
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2];
}

}  // namespace gpuyard
