#include "node/slurm/ended_runs.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostRemembered = 1000;
// For a requeued job to take over its earlier run's record, and for an allocation's next step.
constexpr Duration kMemoryOfAJob = 10min;
constexpr Duration kMemoryOfAnAllocation = 24h;

}  // namespace

void EndedRuns::add(Run run) {
  if (runs_.size() >= kMostRemembered)
    runs_.erase(std::ranges::min_element(
        runs_, {}, [](const auto& entry) { return std::pair{!entry.second.for_good, entry.second.last_seen}; }));
  run.for_good |= !run.job.may_go_on();
  const std::pair key{run.job.job().id, run.job.job().node};
  runs_.insert_or_assign(key, std::move(run));
}

EndedRuns::Run* EndedRuns::find(const std::string& id, const std::string& node) {
  const auto found = runs_.find({id, node});
  return found == runs_.end() ? nullptr : &found->second;
}

void EndedRuns::forget_old(Instant now) {
  std::erase_if(runs_, [&](const auto& entry) {
    return now - entry.second.last_seen > (entry.second.for_good ? kMemoryOfAJob : kMemoryOfAnAllocation);
  });
}

std::optional<JobKey> EndedRuns::close(const EpilogRecord& epilog) {
  std::optional<JobKey> key;
  for (auto entry = runs_.lower_bound({epilog.id, ""}); entry != runs_.end() && entry->first.first == epilog.id;
       ++entry) {
    Run& run = entry->second;
    if (run.job.state().started > epilog.time) continue;
    run.for_good = true;
    if (!epilog.prolog || epilog.prolog->time <= run.last_seen) key = run.job.job().key;
  }
  return key;
}

void EndedRuns::read_epilogs() {
  std::set<std::string> names;
  for (const std::string& name : files_.names()) {
    names.insert(name);
    if (files_read_.contains(name)) continue;
    if (auto record = files_.read(name)) epilogs_.push_back({name, std::move(*record)});
  }
  files_read_ = std::move(names);
}

}  // namespace gpuyard
