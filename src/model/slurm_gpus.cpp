#include "model/slurm_gpus.h"

namespace gpuyard {

void describe(Json& json, GpuCorrection& correction) {
  json("index", correction.index);
  json("uuid", correction.uuid);
  json("evidence", correction.evidence);
}

std::vector<std::string> device_files(const GpuIdentity& gpu, std::span<const GpuIdentity> all) {
  const auto card = std::ranges::find(all, gpu.index, &GpuIdentity::index);
  const std::optional<int> minor = gpu.mig && card != all.end() ? card->minor : gpu.minor;
  if (!minor) return {};
  std::vector<std::string> files{fmt::format("/dev/nvidia{}", *minor)};
  if (!gpu.mig) return files;
  // The driver's fixed table, /proc/driver/nvidia-caps/mig-minors: each card has 15 GPU instances, and each of those
  // is followed by its 8 compute instances.
  constexpr int kFirstCapability = 3;
  constexpr int kPerGpuInstance = 1 + 8;
  constexpr int kPerCard = 15 * kPerGpuInstance;
  const int of_instance = kFirstCapability + *minor * kPerCard + gpu.mig->gpu_instance * kPerGpuInstance;
  for (const int capability : {of_instance, of_instance + 1 + gpu.mig->compute_instance})
    files.push_back(fmt::format("/dev/nvidia-caps/nvidia-cap{}", capability));
  return files;
}

std::vector<GpuIdentity> identities_of(std::span<const Gpu> gpus) {
  std::vector<GpuIdentity> identities;
  for (const Gpu& gpu : gpus) identities.push_back(gpu.identity);
  return identities;
}

std::string gpu_title(const GpuIdentity& gpu) { return "GPU " + gpu_label(gpu.index, mig_slot(gpu)); }

}  // namespace gpuyard
