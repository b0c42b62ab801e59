#pragma once

#include "share/placement.h"

namespace gpuyard {

/// A user who has had no turn for this long goes first, whatever they hold.
constexpr Duration kLongestWithoutATurn = 4h;

/// An amount of GPUs in thousandths, so that a fraction counts as its a fraction of a GPU.
using GpuShare = std::int64_t;
GpuShare share_of(std::optional<Bytes> fraction, std::optional<Bytes> card);

/// What the queue is sorted by.
struct QueueRank {
  WallTime overdue_since = WallTime::max();
  GpuShare share = 0;  // What the user would hold once their earlier requests were served.
  std::int64_t round = 0;
  auto operator<=>(const QueueRank&) const = default;
};

struct Waiter {
  ProcessId process;
  Asker asker;
  Demand demand;
  std::string name;
  WallTime since;
  std::optional<Duration> time;  // For how long it would hold the GPUs at most.
  std::int64_t round = 0;
  bool present = true;   // One that has stopped asking keeps its place, and holds up nobody.
  bool held_up = false;  // By something other than busy GPUs, when the queue was last planned.
  WallTime last_turn;    // When an earlier request of its user's was last served, or else `since`.
  QueueRank rank;
  std::optional<std::string> job_id;  // Of the submitted job that it is to start.
};

/// Whoever holds least goes first, and each user's requests stay in order. Among equals, users take turns: each has one
/// request in a round, and within a round the earlier goes first.
class Queue {
 public:
  Queue() = default;
  /// From waiters that had their rounds in an earlier queue.
  explicit Queue(std::vector<Waiter> waiters);

  /// Sorts the queue by what each user holds of these GPUs. Call it before the queue is planned or joined.
  void arrange(std::span<const GpuStatus> gpus, WallTime now);
  /// One that is there already keeps its place.
  void join(Waiter waiter);
  /// `had_its_turn` moves the queue on to that waiter's round.
  void leave(ProcessId process, bool had_its_turn);

  [[nodiscard]] std::optional<std::size_t> place_of(ProcessId process) const;
  /// Those who are ahead of this process, or would be if it joined now.
  [[nodiscard]] std::span<const Waiter> ahead_of(ProcessId process, Uid user) const;
  std::vector<Waiter>& waiters() { return waiters_; }
  [[nodiscard]] const std::vector<Waiter>& waiters() const { return waiters_; }

 private:
  [[nodiscard]] QueueRank next_rank_of(Uid user) const;
  [[nodiscard]] GpuShare share_wanted_by(const Waiter& waiter) const;
  void promote_overdue();

  std::vector<Waiter> waiters_;
  std::int64_t round_ = 0;
  // As of the last `arrange`.
  std::map<Uid, GpuShare> held_;
  std::optional<Bytes> largest_card_;
  WallTime now_;
};

}  // namespace gpuyard
