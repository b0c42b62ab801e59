#include "node/environments/memory_walks.h"

namespace gpuyard {
namespace {

// In the long run, walks take a thousandth of the time. After a quiet spell they may take a fiftieth for a while,
// so that a new job's figure settles within seconds.
constexpr int kLongRunPause = 1000;
constexpr int kShortRunPause = 50;
constexpr Duration kCredit = 200s;

}  // namespace

void MemoryWalks::serve(const std::map<JobKey, MemoryMeter*>& meters, Instant now) {
  if (const auto walk = std::exchange(finished_, std::nullopt)) {
    if (const auto meter = meters.find(walk->job); meter != meters.end()) meter->second->correct(walk->found);
    paid_until_ = std::max(paid_until_, now) + kLongRunPause * walk->cost;
    next_allowed_ = std::max(now + kShortRunPause * walk->cost, paid_until_ - kCredit);
    walking_ = false;
  }
  if (walking_ || now < next_allowed_) return;
  auto turn = meters.upper_bound(last_job_);
  for (std::size_t tried = 0; tried < meters.size(); ++tried, ++turn) {
    if (turn == meters.end()) turn = meters.begin();
    if (std::vector<ProcessId> processes = turn->second->worth_walking(); !processes.empty()) {
      turn->second->begin_walk();
      return start(turn->first, std::move(processes));
    }
  }
}

void MemoryWalks::start(JobKey job, std::vector<ProcessId> processes) {
  walking_ = true;
  last_job_ = job;
  const auto walk_all = [loop = host_.loop(), reader = host_.processes(), job, processes = std::move(processes)] {
    const Instant began = loop.now();
    Walk walk{.job = job};
    for (const ProcessId process : processes) {
      const auto memory = reader->proportional_memory(process);
      if (!memory) {
        walk.found.clear();
        break;
      }
      walk.found.push_back(*memory);
    }
    // Time spent waiting for a stuck process is not held against later walks for hours.
    walk.cost = std::min<Duration>(loop.now() - began, 2s);
    return walk;
  };
  thread_.run(walk_all, [this](Walk walk) { finished_ = std::move(walk); });
}

}  // namespace gpuyard
