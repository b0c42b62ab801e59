#pragma once

#include "model/node_status.h"

namespace gpuyard {

/// Whether the card needs an admin. The sound states are the ones named, so that a new state counts as a fault.
constexpr bool is_faulty(GpuState state) {
  using enum GpuState;
  return state != kFree && state != kBooked && state != kInUse && state != kExcluded && state != kPartitioned;
}

}  // namespace gpuyard
