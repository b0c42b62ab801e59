#pragma once

#include "formats/slurm_site.h"

namespace gpuyard {

/// Numbers a node's GPUs as slurmd does. `node` is Slurm's name for it, and `gpus` are the driver's, in its order.
/// Where the files do not tell, the driver's order stands in, with a doubt.
GpuNumbering number_gpus(const SlurmSite& site, const std::string& node, std::span<const GpuIdentity> gpus);

/// The node's AutoDetect in lower case. Empty unless it finds NVIDIA's GPUs.
std::string gpu_detection(const SlurmConfig& gres, std::string_view node);

}  // namespace gpuyard
