#pragma once

#include <span>

#include "model/gpu.h"

// The variables by which a booking steers programs.

namespace gpuyard {

/// The value of CUDA_VISIBLE_DEVICES that gives a program these GPUs, under CUDA_DEVICE_ORDER=PCI_BUS_ID.
std::string visible_devices(std::span<const Gpu> all, std::span<const std::string> uuids);

/// `NAME=value` settings that keep JAX and TensorFlow, which take most of a card at start, within a fraction.
/// PyTorch grows as it needs, and its older versions fail on allocator options that they do not know.
std::vector<std::string> framework_defaults(std::optional<Bytes> fraction, std::span<const Bytes> card_sizes);

}  // namespace gpuyard
