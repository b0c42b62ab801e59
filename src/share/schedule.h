#pragma once

#include "share/placement.h"

// Placement in time: what reservations, and the cards that are kept for the queue, leave to a request.

namespace gpuyard {

/// The end of what has no known end.
constexpr WallTime kNoEnd = WallTime::max();
/// A booking whose GPUs have done nothing for this long is not worth keeping other cards idle for.
constexpr Duration kIdleEnoughToPass = 10min;

struct Schedule {
  WallTime now;
  std::span<const Reservation> reservations;
  Duration idle_after = kIdleEnoughToPass;

  /// Of a booking that starts now.
  [[nodiscard]] WallTime end_after(std::optional<Duration> time) const { return time ? now + *time : kNoEnd; }
};

/// A GPU that is held back for a request in the queue.
struct Keep {
  std::size_t waiter = 0;              // Its place in the queue, from 0.
  std::optional<WallTime> open_until;  // When that request can start by the time limits, if they tell.
};

/// By the GPU's place in the list.
using KeptGpus = std::map<std::size_t, Keep>;

/// The earliest reservation of another user's that a booking of this GPU from now to `end` would run into, or null.
const Reservation* reservation_in_the_way(const Schedule& schedule, std::string_view uuid, Uid user, WallTime end);

/// What is closed to a booking of this user's that lasts from now to `end`.
Access access_for(std::span<const GpuStatus> gpus, const Schedule& schedule, const KeptGpus& kept, Uid user,
                  WallTime end);

/// Like `place`, for a booking that lasts for `time`. If a shorter one could start now, the reason says how short.
Placement place_in_time(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker,
                        std::optional<Duration> time, const Schedule& schedule, const KeptGpus& kept);

/// When the booking leaves its GPU by its time limit.
inline WallTime end_by_limit(const Booking& booking) {
  return booking.is_borrowed ? kNoEnd : booking.until.value_or(kNoEnd);
}

}  // namespace gpuyard
