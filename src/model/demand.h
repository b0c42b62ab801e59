#pragma once

#include <map>
#include <vector>

#include "base/json.h"

namespace gpuyard {

/// Which GPUs will do. GPUs are named by index, MIG label or UUID.
struct GpuChoice {
  std::vector<std::string> indices;     // Only these, and the first that are free.
  std::optional<std::string> gpu_type;  // Part of the card's name, in any letter case.
  std::optional<Bytes> min_memory;
  bool over_subscribe = false;
  std::optional<std::vector<std::string>> among;  // All that the asker may see, as inside a Slurm job.
  std::vector<std::string> visible;  // An inherited CUDA_VISIBLE_DEVICES. It counts only if it names a GPU.
  bool operator==(const GpuChoice&) const = default;
};

/// GPUs that somebody wants on top of those that they have.
struct Demand : GpuChoice {
  std::size_t gpus = 1;
  std::optional<Bytes> fraction;  // Of each. Absent for whole GPUs.
  bool waits = false;             // The asker would rather wait than start beside their own work.
  bool operator==(const Demand&) const = default;
};

/// What one user may book. Absent means no limit.
struct Quota {
  std::optional<std::size_t> max_gpus;  // Distinct cards; a fraction counts as one.
  std::optional<Bytes> max_gpu_memory;
  std::optional<Duration> max_time;
  bool operator==(const Quota&) const = default;
};

/// In the admin's file, lifts a limit that would otherwise hold.
constexpr Quota kUnlimited{SIZE_MAX, Bytes{UINT64_MAX}, Duration::max()};

/// The admin's `[limits]`.
struct Limits {
  Quota everyone;
  std::map<std::string, Quota> groups;
  std::map<std::string, Quota> users;
  bool over_subscribe = false;                             // On a card that another user has.
  std::optional<Duration> reservation_horizon = 24h * 14;  // How far ahead one may start. Absent if none is allowed.
  Duration reservation_grace = 30min;                      // For how long one may stay unused.
};

inline void describe(Json& json, GpuChoice& choice) {
  json.unless_default("indices", choice.indices);
  json.if_set("gpu_type", choice.gpu_type);
  json.if_set("min_memory_bytes", choice.min_memory);
  json.unless_default("over_subscribe", choice.over_subscribe);
  json.if_set("among", choice.among);
  json.unless_default("visible", choice.visible);
}

}  // namespace gpuyard
