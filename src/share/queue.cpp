#include "share/queue.h"

namespace gpuyard {

Queue::Queue(std::vector<Waiter> waiters)
    : waiters_(std::move(waiters)), round_(waiters_.empty() ? 0 : waiters_.front().round - 1) {}

void Queue::join(Waiter waiter) {
  if (const auto place = place_of(waiter.process)) {
    Waiter& known = waiters_[*place];
    waiter.round = known.round;
    waiter.since = known.since;
    known = std::move(waiter);
    return;
  }
  waiter.round = round_ + 1;
  for (const Waiter& ahead : waiters_) {
    if (ahead.asker.uid == waiter.asker.uid) waiter.round = std::max(waiter.round, ahead.round + 1);
  }
  const auto place = std::ranges::upper_bound(waiters_, waiter.round, {}, &Waiter::round);
  waiters_.insert(place, std::move(waiter));
}

void Queue::leave(ProcessId process, bool had_its_turn) {
  const auto found = std::ranges::find(waiters_, process, &Waiter::process);
  if (found == waiters_.end()) return;
  if (had_its_turn) round_ = std::max(round_, found->round);
  waiters_.erase(found);
}

std::optional<std::size_t> Queue::place_of(ProcessId process) const {
  const auto found = std::ranges::find(waiters_, process, &Waiter::process);
  return found == waiters_.end() ? std::nullopt : std::optional{static_cast<std::size_t>(found - waiters_.begin())};
}

Plan plan(const Queue& queue, std::vector<GpuStatus>& gpus) {
  Plan result;
  for (const Waiter& waiter : queue.waiters()) {
    if (!waiter.present) {
      result.placements.push_back({Obstacle::kFault, {}, "it has stopped asking, so it is passed over"});
      continue;
    }
    const Placement& placement = result.placements.emplace_back(place(gpus, waiter.demand, waiter.asker, result.kept));
    if (placement.obstacle == Obstacle::kBusy) result.kept.insert(placement.gpus.begin(), placement.gpus.end());
    if (placement.obstacle != Obstacle::kNone) continue;
    for (const std::size_t at : placement.gpus) {
      gpus[at].state = GpuState::kBooked;
      gpus[at].bookings.push_back({.job_id = waiter.asker.job_id,
                                   .job_name = waiter.name,
                                   .user = waiter.asker.user,
                                   .since = waiter.since,
                                   .uid = waiter.asker.uid,
                                   .fraction = waiter.demand.fraction});
    }
  }
  return result;
}

}  // namespace gpuyard
