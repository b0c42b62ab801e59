#include "share/steering.h"

#include "base/text.h"

namespace gpuyard {
namespace {

// A CUDA context and its libraries count against the fraction, but lie outside JAX's pool.
constexpr Bytes kOutsideThePool = 640_MiB;

/// CUDA skips a card that it cannot open and numbers MIG instances its own way, which would shift our indices
/// onto somebody else's card.
bool unsettles_numbering(const Gpu& gpu) {
  return gpu.identity.partitioned || gpu.health == GpuHealth::kLost || gpu.health == GpuHealth::kForbidden;
}

}  // namespace

std::string visible_devices(std::span<const Gpu> all, std::span<const std::string> uuids) {
  if (uuids.empty()) return "-1";
  std::vector<std::string> indices;
  bool numbering_holds = true;
  for (const Gpu& gpu : all) {
    if (numbering_holds && std::ranges::count(uuids, gpu.identity.uuid) > 0) {
      indices.push_back(std::to_string(gpu.identity.index));
    }
    numbering_holds = numbering_holds && !unsettles_numbering(gpu);
  }
  const bool any_mig = std::ranges::any_of(all, [](const Gpu& gpu) { return gpu.identity.partitioned; });
  return indices.size() == uuids.size() && !any_mig ? join(indices, ",") : join(uuids, ",");
}

std::vector<std::string> framework_defaults(std::optional<Bytes> fraction, std::span<const Bytes> card_sizes) {
  if (!fraction || card_sizes.empty()) return {};
  const double pool = std::max((*fraction - kOutsideThePool).real(), fraction->real() / 2);
  const double share = std::min(1.0, pool / std::ranges::max(card_sizes).real());
  return {"TF_FORCE_GPU_ALLOW_GROWTH=true", "XLA_PYTHON_CLIENT_PREALLOCATE=false",
          fmt::format("XLA_PYTHON_CLIENT_MEM_FRACTION={:.3f}", std::max(0.001, std::floor(share * 1000) / 1000))};
}

}  // namespace gpuyard
