#include "share/steering.h"

#include <algorithm>

#include "base/text.h"
#include "model/torch_options.h"

namespace gpuyard {
namespace {

// A CUDA context and its libraries count against the fraction, but lie outside a framework's pool.
constexpr Bytes kOutsideThePool = 640_MiB;

/// CUDA skips a card that it cannot open and numbers MIG instances its own way, which would shift our indices of the
/// cards after it onto somebody else's.
bool unsettles_numbering(const Gpu& gpu) {
  return gpu.identity.partitioned || gpu.identity.mig || gpu.health == GpuHealth::kLost ||
         gpu.health == GpuHealth::kForbidden;
}

bool is_among(std::span<const std::string> uuids, const Gpu& gpu) {
  return std::ranges::count(uuids, gpu.identity.uuid) > 0;
}

/// With `counted`, CUDA sees only those GPUs. Nothing if any index is in doubt.
std::optional<std::vector<int>> cuda_indices(std::span<const Gpu> all, std::span<const std::string> uuids,
                                             std::span<const std::string> counted = {}) {
  std::vector<int> indices;
  int place = 0;
  for (const Gpu& gpu : all) {
    if (!counted.empty() && !is_among(counted, gpu)) continue;
    if (unsettles_numbering(gpu)) break;
    if (is_among(uuids, gpu)) indices.push_back(counted.empty() ? gpu.identity.index : place);
    ++place;
  }
  return indices.size() == uuids.size() ? std::optional{indices} : std::nullopt;
}

/// Whether Slurm's indices for the caller are the machine's, in which case it does not matter what it confines.
bool slurm_numbers_alike(std::span<const Gpu> all, std::span<const std::string> uuids, const DeviceSight& sight) {
  const std::vector<std::string> among = sight.among.value_or(std::vector<std::string>{});
  const std::span<const std::string> given = sight.slurm_gpus.empty() ? uuids : sight.slurm_gpus;
  return std::ranges::all_of(all, [&](const Gpu& gpu) {
    return !is_among(given, gpu) || std::ranges::count(among, std::to_string(gpu.identity.index)) > 0;
  });
}

std::optional<std::vector<int>> sure_indices(std::span<const Gpu> all, std::span<const std::string> uuids,
                                             const DeviceSight& sight) {
  if (sight.among && sight.among->size() < all.size() && sight.confinement != Confinement::kOpen &&
      !slurm_numbers_alike(all, uuids, sight)) {
    // A step can have fewer GPUs than its job, and nothing tells which.
    const bool sees_the_jobs =
        sight.confinement == Confinement::kConfined && sight.among->size() == sight.slurm_gpus.size();
    return sees_the_jobs ? cuda_indices(all, uuids, sight.slurm_gpus) : std::nullopt;
  }
  auto indices = cuda_indices(all, uuids);
  // The owner's other bookings come and go, and the wall may open. Only the first cards keep their numbers through
  // that.
  const bool may_shift = sight.behind_wall && indices && indices->back() + 1 != std::ssize(*indices);
  return may_shift ? std::nullopt : indices;
}

}  // namespace

std::string visible_devices(std::span<const Gpu> all, std::span<const std::string> uuids, const DeviceSight& sight) {
  // CUDA takes -1 for none too, but Ray takes it for a GPU of that name.
  if (uuids.empty()) return "";
  const auto indices = sure_indices(all, uuids, sight);
  if (!indices) return join(uuids, ",");
  std::vector<std::string> names;
  for (const int index : *indices) names.push_back(std::to_string(index));
  return join(names, ",");
}

std::vector<std::string> framework_defaults(std::optional<Bytes> fraction, std::span<const Bytes> card_sizes) {
  if (!fraction || card_sizes.empty()) return {};
  const double pool = std::max((*fraction - kOutsideThePool).real(), fraction->real() / 2);
  const double share = std::min(1.0, pool / std::ranges::max(card_sizes).real());
  const std::string limit = fmt::format("{:.3f}", std::max(0.001, std::floor(share * 1000) / 1000));
  return {"TF_FORCE_GPU_ALLOW_GROWTH=true", "XLA_PYTHON_CLIENT_PREALLOCATE=false",
          "XLA_PYTHON_CLIENT_MEM_FRACTION=" + limit, fmt::format("{}={}{}", kTorchVariable, kTorchLimitKey, limit)};
}

}  // namespace gpuyard
