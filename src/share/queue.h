#pragma once

#include "share/placement.h"

namespace gpuyard {

struct Waiter {
  ProcessId process;
  Asker asker;
  Demand demand;
  std::string name;
  WallTime since;
  std::int64_t round = 0;
  bool present = true;  // One that has stopped asking keeps its place, and holds up nobody.
};

/// Users take turns: each has one request in a round, and within a round the earlier goes first. So a sweep does not
/// shut others out, and only a bounded number of later requests can ever get ahead of any one.
class Queue {
 public:
  Queue() = default;
  /// From waiters that had their rounds in an earlier queue.
  explicit Queue(std::vector<Waiter> waiters);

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
  [[nodiscard]] std::int64_t next_round_of(Uid user) const;

  std::vector<Waiter> waiters_;
  std::int64_t round_ = 0;
};

/// What each waiter can have now, and what is left for somebody who comes after them.
struct Plan {
  // In the queue's order. Far back, where nothing is to be had, they give no reason.
  std::vector<Placement> placements;
  std::set<std::size_t> kept;
  // Those that were kept before the first waiter who needs GPUs that a waiter further back holds.
  std::set<std::size_t> kept_from_holders;

  [[nodiscard]] const std::set<std::size_t>& kept_from(const Asker& asker) const {
    return asker.holds_gpus() ? kept_from_holders : kept;
  }
};

/// Plans the first `count` waiters, and adds their bookings to `gpus`.
///
/// A waiter whose GPUs are busy keeps all that could serve it from those behind, so a large request is not starved. One
/// that is held up by its own quota keeps none. One that waits for the GPUs of a job which itself waits further back
/// lets such jobs pass, or each would wait for the other.
Plan plan(std::span<const Waiter> waiters, std::vector<GpuStatus>& gpus, std::size_t count = SIZE_MAX);

}  // namespace gpuyard
