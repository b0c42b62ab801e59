#pragma once

#include <span>

#include "model/gpu.h"
#include "model/slurm_gpus.h"

// The variables by which a booking steers programs.

namespace gpuyard {

/// What may keep a job's programs from some cards. CUDA counts those that are left from 0 again.
struct DeviceSight {
  bool behind_wall = false;
  std::optional<std::vector<std::string>> among;  // The CUDA_VISIBLE_DEVICES that Slurm gave to the caller.
  std::vector<std::string> slurm_gpus;            // The UUIDs of that Slurm job's GPUs, where they are known.
  Confinement confinement = Confinement::kUnknown;
};

/// The value of CUDA_VISIBLE_DEVICES that gives a program these GPUs, under CUDA_DEVICE_ORDER=PCI_BUS_ID. It has
/// indices wherever those are sure to be right, since many programs take nothing else, and otherwise UUIDs.
std::string visible_devices(std::span<const Gpu> all, std::span<const std::string> uuids,
                            const DeviceSight& sight = {});

/// `NAME=value` settings that keep PyTorch and JAX within a fraction, and TensorFlow from taking most of a card at
/// start.
std::vector<std::string> framework_defaults(std::optional<Bytes> fraction, std::span<const Bytes> card_sizes);

}  // namespace gpuyard
