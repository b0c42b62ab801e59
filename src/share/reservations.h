#pragma once

#include "share/schedule.h"

// Pure decisions about reservations: which GPUs one gets, when it moves, and whether it is used.

namespace gpuyard {

/// Gives `wanted`, of which the owner and the times are set, the GPUs of `demand`, or says why it cannot have them. It
/// prefers those that will be clear by its start.
Result<Reservation> plan_reservation(Reservation wanted, const Demand& demand, std::span<const GpuStatus> gpus,
                                     const Schedule& schedule, const Quota& quota, const Limits& limits);

/// Whether the GPU works, and no other user's job or process can still be on it when the reservation needs it.
bool is_clear_for(const Reservation& reservation, const GpuStatus& gpu, WallTime now);

/// The reservation with clear GPUs in place of those that are not, as far as there are any. Absent if nothing changes.
std::optional<Reservation> moved_reservation(const Reservation& reservation, const GpuChoice& choice,
                                             std::span<const GpuStatus> gpus, const Schedule& schedule,
                                             const Quota& quota);

/// Whether its owner has booked one of its GPUs, or waits in the queue while they cannot have them all.
bool is_in_use(const Reservation& reservation, std::span<const GpuStatus> gpus, bool owner_waits, WallTime now);

}  // namespace gpuyard
