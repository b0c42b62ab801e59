#include "share/queue.h"

#include <utility>

namespace gpuyard {

GpuShare share_of(std::optional<Bytes> fraction, std::optional<Bytes> card) {
  constexpr GpuShare kWholeCard = 1000;
  if (!fraction || !card || *fraction >= *card) return kWholeCard;
  return std::max<GpuShare>(1, static_cast<GpuShare>(fraction->real() / card->real() * kWholeCard));
}

Queue::Queue(std::vector<Waiter> waiters) : waiters_(std::move(waiters)) {
  std::ranges::sort(waiters_, {},
                    [](const Waiter& waiter) { return std::tuple{waiter.round, waiter.since, waiter.process}; });
  for (Waiter& waiter : waiters_) {
    waiter.last_turn = waiter.since;
    waiter.rank = {.round = waiter.round};
  }
  if (!waiters_.empty()) round_ = waiters_.front().round - 1;
}

GpuShare Queue::share_wanted_by(const Waiter& waiter) const {
  if (!waiter.present) return 0;
  return static_cast<GpuShare>(waiter.demand.gpus) * share_of(waiter.demand.fraction, largest_card_);
}

void Queue::arrange(std::span<const GpuStatus> gpus, WallTime now) {
  now_ = now;
  held_.clear();
  largest_card_.reset();
  for (const GpuStatus& gpu : gpus) {
    largest_card_ = std::max(largest_card_, gpu.memory_limit);
    for (const Booking& booking : gpu.bookings) {
      if (!booking.by_slurm) held_[booking.uid] += share_of(booking.fraction, gpu.memory_limit);
    }
  }
  std::map<Uid, GpuShare> shares = held_;
  for (Waiter& waiter : waiters_) {
    GpuShare& share = shares[waiter.asker.uid];
    waiter.rank = {.share = share, .round = waiter.round};
    share += share_wanted_by(waiter);
  }
  promote_overdue();
  if (!std::ranges::is_sorted(waiters_, {}, &Waiter::rank)) std::ranges::stable_sort(waiters_, {}, &Waiter::rank);
}

/// Only each user's next request is promoted, along with any before it that cannot be served, which keeps their order.
void Queue::promote_overdue() {
  std::map<Uid, const Waiter*> next;
  for (const Waiter& waiter : waiters_) {
    if (waiter.present && !waiter.held_up) next.try_emplace(waiter.asker.uid, &waiter);
  }
  std::erase_if(next, [&](const auto& entry) { return now_ - entry.second->last_turn < kLongestWithoutATurn; });
  if (next.empty()) return;
  for (Waiter& waiter : waiters_) {
    const auto overdue = next.find(waiter.asker.uid);
    if (overdue != next.end() && &waiter <= overdue->second) waiter.rank.overdue_since = overdue->second->last_turn;
  }
}

void Queue::join(Waiter waiter) {
  if (const auto place = place_of(waiter.process)) {
    Waiter& known = waiters_[*place];
    waiter.round = known.round;
    waiter.since = known.since;
    waiter.held_up = known.held_up;
    waiter.last_turn = known.last_turn;
    waiter.rank = known.rank;
    known = std::move(waiter);
    return;
  }
  waiter.rank = next_rank_of(waiter.asker.uid);
  waiter.round = waiter.rank.round;
  waiter.last_turn = waiter.since;
  const auto place = std::ranges::upper_bound(waiters_, waiter.rank, {}, &Waiter::rank);
  waiters_.insert(place, std::move(waiter));
}

void Queue::leave(ProcessId process, bool had_its_turn) {
  const auto found = std::ranges::find(waiters_, process, &Waiter::process);
  if (found == waiters_.end()) return;
  if (had_its_turn) {
    round_ = std::max(round_, found->round);
    held_[found->asker.uid] += share_wanted_by(*found);
    for (Waiter& later : std::span{found + 1, waiters_.end()}) {
      if (later.asker.uid == found->asker.uid) later.last_turn = now_;
    }
  }
  waiters_.erase(found);
}

std::optional<std::size_t> Queue::place_of(ProcessId process) const {
  const auto found = std::ranges::find(waiters_, process, &Waiter::process);
  return found == waiters_.end() ? std::nullopt : std::optional{static_cast<std::size_t>(found - waiters_.begin())};
}

QueueRank Queue::next_rank_of(Uid user) const {
  const auto held = held_.find(user);
  QueueRank rank{.share = held == held_.end() ? 0 : held->second, .round = round_ + 1};
  for (const Waiter& ahead : waiters_) {
    if (ahead.asker.uid != user) continue;
    rank.share = std::max(rank.share, ahead.rank.share) + share_wanted_by(ahead);
    rank.round = std::max(rank.round, ahead.round + 1);
  }
  return rank;
}

std::span<const Waiter> Queue::ahead_of(ProcessId process, Uid user) const {
  if (const auto place = place_of(process)) return std::span{waiters_}.first(*place);
  return {waiters_.begin(), std::ranges::upper_bound(waiters_, next_rank_of(user), {}, &Waiter::rank)};
}

}  // namespace gpuyard
