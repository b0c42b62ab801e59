#include "share/queue.h"

#include <map>
#include <utility>

namespace gpuyard {
namespace {

/// So many waiters get their own reason even when nothing is left for them.
constexpr std::size_t kWaitersWithReasons = 16;

bool are_all_kept(std::span<const GpuStatus> gpus, const std::set<std::size_t>& kept) {
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    const GpuState state = gpus[at].state;
    const bool can_serve = state == GpuState::kFree || state == GpuState::kBooked || state == GpuState::kInUse;
    if (can_serve && !gpus[at].excluded && !kept.contains(at)) return false;
  }
  return !kept.empty();
}

/// For each GPU that a waiter's job or its lender holds, the place of the last such waiter.
std::map<std::string_view, std::size_t> held_by_waiters(std::span<const Waiter> waiters) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t at = 0; at < waiters.size(); ++at) {
    if (!waiters[at].present) continue;
    for (const std::string& uuid : waiters[at].asker.held) places[uuid] = at;
    for (const std::string& uuid : waiters[at].asker.lender.gpus) places[uuid] = at;
  }
  return places;
}

}  // namespace

Queue::Queue(std::vector<Waiter> waiters) : waiters_(std::move(waiters)) {
  std::ranges::sort(waiters_, {},
                    [](const Waiter& waiter) { return std::tuple{waiter.round, waiter.since, waiter.process}; });
  if (!waiters_.empty()) round_ = waiters_.front().round - 1;
}

void Queue::join(Waiter waiter) {
  if (const auto place = place_of(waiter.process)) {
    Waiter& known = waiters_[*place];
    waiter.round = known.round;
    waiter.since = known.since;
    known = std::move(waiter);
    return;
  }
  waiter.round = next_round_of(waiter.asker.uid);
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

std::int64_t Queue::next_round_of(Uid user) const {
  std::int64_t round = round_ + 1;
  for (const Waiter& ahead : waiters_) {
    if (ahead.asker.uid == user) round = std::max(round, ahead.round + 1);
  }
  return round;
}

std::span<const Waiter> Queue::ahead_of(ProcessId process, Uid user) const {
  if (const auto place = place_of(process)) return std::span{waiters_}.first(*place);
  return {waiters_.begin(), std::ranges::upper_bound(waiters_, next_round_of(user), {}, &Waiter::round)};
}

Plan plan(std::span<const Waiter> waiters, std::vector<GpuStatus>& gpus, std::size_t count) {
  const auto held = held_by_waiters(waiters);
  bool holders_may_pass = false;
  Plan result;
  result.placements.reserve(waiters.size());
  // A sweep's requests are alike, and get the same answer until something is booked or kept.
  std::vector<std::size_t> answered;
  bool all_kept = false;
  for (const Waiter& waiter : waiters.first(std::min(count, waiters.size()))) {
    if (!waiter.present) {
      result.placements.push_back({Obstacle::kFault, {}, "it has stopped asking, so it is passed over"});
      continue;
    }
    if (all_kept && !waiter.asker.holds_gpus() && result.placements.size() >= kWaitersWithReasons) {
      result.placements.push_back({Obstacle::kBusy});
      continue;
    }
    const auto alike = std::ranges::find_if(answered, [&](std::size_t earlier) {
      return waiters[earlier].asker == waiter.asker && waiters[earlier].demand == waiter.demand;
    });
    if (alike != answered.end()) {
      result.placements.push_back({result.placements[*alike].obstacle, {}, result.placements[*alike].reason});
      continue;
    }
    answered.push_back(result.placements.size());
    const Placement& placement =
        result.placements.emplace_back(place(gpus, waiter.demand, waiter.asker, result.kept_from(waiter.asker)));
    const std::size_t kept_before = result.kept.size();
    if (placement.obstacle == Obstacle::kBusy) {
      const auto can_come_free = [&](std::size_t at) {
        const auto holder = held.find(gpus[at].uuid);
        return holder == held.end() || holder->second < result.placements.size();
      };
      holders_may_pass |= std::cmp_less(std::ranges::count_if(placement.gpus, can_come_free), waiter.demand.gpus);
      result.kept.insert(placement.gpus.begin(), placement.gpus.end());
      if (!holders_may_pass) result.kept_from_holders = result.kept;
    }
    if (placement.obstacle == Obstacle::kNone) book(gpus, placement, waiter.asker);
    if (placement.obstacle != Obstacle::kNone && result.kept.size() == kept_before) continue;
    answered.clear();
    all_kept = are_all_kept(gpus, result.kept);
  }
  return result;
}

}  // namespace gpuyard
