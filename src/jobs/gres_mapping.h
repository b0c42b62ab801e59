#pragma once

#include <span>

#include "model/gpu.h"

namespace gpuyard {

/// The GPU that Slurm names by a UUID, or by `MIG-GPU-…/GI/CI` under a driver before 470. Null for anything else.
const Gpu* gpu_named_by_slurm(std::string_view name, std::span<const Gpu> gpus);

/// Whether CUDA may take this index in CUDA_VISIBLE_DEVICES for this GPU, when a process can open them all. It counts
/// in the order of the bus, but by default puts the fastest model first, and only CUDA knows which that is.
bool cuda_may_number(std::size_t index, const Gpu& gpu, std::span<const Gpu> gpus);

}  // namespace gpuyard
