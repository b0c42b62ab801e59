#pragma once

#include <set>
#include <span>

#include "model/demand.h"
#include "model/node_status.h"

namespace gpuyard {

/// Each limit is the user's own if they have one, else the most generous of their groups', else everyone's.
Quota quota_for(const Limits& limits, const std::string& user, std::span<const std::string> groups);

/// What counts against a quota.
struct Holdings {
  std::set<std::string> cards;  // By UUID.
  Bytes memory;

  void add(const GpuStatus& gpu, std::optional<Bytes> fraction);
  [[nodiscard]] bool within(const Quota& quota) const;
};

/// Of all of a user's environments, or of the one with this id.
Holdings holdings_of(std::span<const GpuStatus> gpus, Uid user, std::optional<std::string_view> job_id = std::nullopt);

/// Why going from `now` to `wanted` is over the quota, with the numbers.
std::string excess_text(const Quota& quota, const Holdings& now, const Holdings& wanted);

}  // namespace gpuyard
