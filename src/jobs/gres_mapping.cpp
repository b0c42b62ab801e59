#include "jobs/gres_mapping.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpuyard {

const Gpu* gpu_named_by_slurm(std::string_view name, std::span<const Gpu> gpus) {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
    const auto& mig = gpu.identity.mig;
    return !gpu.identity.uuid.empty() &&
           (name == gpu.identity.uuid ||
            (mig && name == fmt::format("MIG-{}/{}/{}", mig->parent_uuid, mig->gpu_instance, mig->compute_instance)));
  });
  return found == gpus.end() ? nullptr : &*found;
}

bool cuda_may_number(std::size_t index, const Gpu& gpu, std::span<const Gpu> gpus) {
  std::vector<const Gpu*> by_bus;
  for (const Gpu& card : gpus) {
    if (!card.identity.partitioned) by_bus.push_back(&card);
  }
  if (index >= by_bus.size()) return false;
  return by_bus[index] == &gpu || std::ranges::any_of(by_bus, [&](const Gpu* fastest) {
           std::vector<const Gpu*> order = by_bus;
           std::ranges::stable_partition(
               order, [&](const Gpu* card) { return card->identity.name == fastest->identity.name; });
           return order[index] == &gpu;
         });
}

}  // namespace gpuyard
