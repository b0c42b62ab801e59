#pragma once

#include "share/queue.h"
#include "share/schedule.h"

namespace gpuyard {

/// What each waiter can have now, and what is left for somebody who comes after them.
struct Plan {
  // In the queue's order. Far back, where nothing is to be had, they give no reason.
  std::vector<Placement> placements;
  KeptGpus kept;
  // Those that were kept before the first waiter who needs GPUs that a waiter further back holds.
  KeptGpus kept_from_holders;
  // Each idle job that somebody waits for, with the place of the first such waiter.
  std::map<std::string, std::size_t> idle_in_the_way;

  [[nodiscard]] const KeptGpus& kept_from(const Asker& asker) const {
    return asker.holds_gpus() ? kept_from_holders : kept;
  }
};

/// Plans the first `count` waiters, and adds their bookings to `gpus`.
///
/// A waiter whose GPUs are busy keeps all that could serve it from those behind, so a large request is not starved.
/// Only one that ends before that waiter can start may have them meanwhile. A waiter that is held up by its own quota,
/// a reservation or an idle booking keeps none. One that waits for the GPUs of a job which itself waits further back
/// lets such jobs pass, or each would wait for the other.
Plan plan(std::span<const Waiter> waiters, std::vector<GpuStatus>& gpus, const Schedule& schedule,
          std::size_t count = SIZE_MAX);

/// Adds the reservations to `node`, and shows on each GPU whom it is kept for and how much of it can be booked.
/// Returns the plan that this goes by.
Plan show_what_is_kept(NodeStatus& node, std::span<const Waiter> waiters, const Schedule& schedule);

}  // namespace gpuyard
