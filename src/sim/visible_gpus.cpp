#include "sim/visible_gpus.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace gpuyard::sim {
namespace {

/// A partitioned card stands for its first instance.
std::optional<Use> use_of_card(const GpuSettings& gpu) {
  if (gpu.mig.empty()) return Use{.gpu = gpu.index};
  for (int slot = 0; slot < kMigSlots; ++slot) {
    if (gpu.gpu_instance(slot)) return Use{.gpu = gpu.index, .mig_slot = slot};
  }
  return std::nullopt;
}

std::optional<Use> find_entry(const std::vector<GpuSettings>& gpus, std::string_view entry) {
  if (const auto index = to_number<std::size_t>(entry)) {
    return *index < gpus.size() ? use_of_card(gpus[*index]) : std::nullopt;
  }
  if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) return std::nullopt;
  std::vector<std::optional<Use>> matches;
  for (const GpuSettings& gpu : gpus) {
    if (gpu.uuid().starts_with(entry)) matches.push_back(use_of_card(gpu));
    for (int slot = 0; slot < kMigSlots; ++slot) {
      if (gpu.gpu_instance(slot) && gpu.uuid(slot).starts_with(entry)) {
        matches.emplace_back(Use{.gpu = gpu.index, .mig_slot = slot});
      }
    }
  }
  return matches.size() == 1 ? matches.front() : std::nullopt;
}

std::vector<Use> listed_gpus(const std::vector<GpuSettings>& gpus, std::string_view list) {
  std::vector<Use> uses;
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(','));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
    const auto found = find_entry(gpus, trim(entry));
    if (!found) break;
    const auto is_same = [&](const Use& use) { return use.gpu == found->gpu && use.mig_slot == found->mig_slot; };
    if (std::ranges::any_of(uses, is_same)) return {};
    uses.push_back(*found);
  }
  return uses;
}

}  // namespace

std::vector<Use> visible_gpus(const std::vector<GpuSettings>& gpus, std::optional<std::string_view> variable) {
  std::vector<Use> uses;
  if (variable) {
    uses = listed_gpus(gpus, *variable);
  } else {
    for (const GpuSettings& gpu : gpus) {
      if (const auto use = use_of_card(gpu)) uses.push_back(*use);
    }
  }
  const auto instance = std::ranges::find_if(uses, [](const Use& use) { return use.mig_slot != kWholeCard; });
  return instance == uses.end() ? uses : std::vector{*instance};
}

std::vector<Use> gpus_visible_here(const std::string& folder, std::vector<GpuSettings> gpus) {
  std::erase_if(gpus, [&](const GpuSettings& gpu) { return is_walled_off(folder, gpu); });
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");  // Empty is not the same as unset.
  return visible_gpus(gpus, variable == nullptr ? std::nullopt : std::optional<std::string_view>{variable});
}

}  // namespace gpuyard::sim
