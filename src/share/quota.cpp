#include "share/quota.h"

#include "base/text.h"

namespace gpuyard {

Quota quota_for(const Limits& limits, const std::string& user, std::span<const std::string> groups) {
  const auto resolve = [&]<class T>(std::optional<T> Quota::* limit) {
    std::optional<T> found;
    for (const std::string& group : groups) {
      if (const auto named = limits.groups.find(group); named != limits.groups.end())
        found = std::max(found, named->second.*limit);
    }
    if (const auto own = limits.users.find(user); own != limits.users.end() && own->second.*limit)
      found = own->second.*limit;
    if (!found) found = limits.everyone.*limit;
    return found == kUnlimited.*limit ? std::nullopt : found;
  };
  return {resolve(&Quota::max_gpus), resolve(&Quota::max_gpu_memory), resolve(&Quota::max_time)};
}

void Holdings::add(const GpuStatus& gpu, std::optional<Bytes> fraction) {
  cards.insert(gpu.uuid);
  memory += fraction.value_or(gpu.memory_limit.value_or(Bytes{}));
}

bool Holdings::within(const Quota& quota) const {
  return cards.size() <= quota.max_gpus.value_or(cards.size()) && memory <= quota.max_gpu_memory.value_or(memory);
}

Holdings holdings_of(std::span<const GpuStatus> gpus, Uid user, std::optional<std::string_view> job_id) {
  Holdings holdings;
  for (const GpuStatus& gpu : gpus) {
    for (const Booking& booking : gpu.bookings) {
      if (booking.uid == user && !booking.by_slurm && (!job_id || booking.job_id == *job_id))
        holdings.add(gpu, booking.fraction);
    }
  }
  return holdings;
}

std::string excess_text(const Quota& quota, const Holdings& now, const Holdings& wanted) {
  if (quota.max_gpus && wanted.cards.size() > *quota.max_gpus) {
    return fmt::format("your quota is {}; you hold {}, and this would make {}", counted(*quota.max_gpus, "GPU"),
                       now.cards.size(), wanted.cards.size());
  }
  return fmt::format("your quota is {} of GPU memory; you hold {}, and this would make {}",
                     asked_size_text(quota.max_gpu_memory.value_or(Bytes{})), size_text(now.memory),
                     size_text(wanted.memory));
}

}  // namespace gpuyard
