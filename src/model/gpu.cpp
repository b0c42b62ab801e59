#include "model/gpu.h"

#include <algorithm>

namespace gpuyard {

const Gpu* find_gpu(const std::vector<Gpu>& gpus, const std::string& uuid) {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.identity.uuid == uuid; });
  return found == gpus.end() ? nullptr : &*found;
}

std::span<const GpuProcess> listed_on(const Gpu& gpu) {
  if (!gpu.reading || !gpu.reading->processes) return {};
  return *gpu.reading->processes;
}

std::string gpu_label(int index, std::optional<int> mig_slot) {
  return mig_slot ? fmt::format("{}:{}", index, *mig_slot) : fmt::format("{}", index);
}

std::optional<int> mig_slot(const GpuIdentity& gpu) { return gpu.mig ? std::optional{gpu.mig->slot} : std::nullopt; }

}  // namespace gpuyard
