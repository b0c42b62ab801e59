#pragma once

#include <string_view>
#include <vector>

#include "sim/declarations.h"
#include "sim/settings.h"

namespace gpuyard::sim {

/// An empty use of each device that CUDA would show, in its order, given CUDA_VISIBLE_DEVICES or its absence.
std::vector<Use> visible_gpus(const std::vector<GpuSettings>& gpus, std::optional<std::string_view> variable);

/// The same, by this process's own variable, among the cards of the machine in `folder` that it may open.
std::vector<Use> gpus_visible_here(const std::string& folder, std::vector<GpuSettings> gpus);

}  // namespace gpuyard::sim
