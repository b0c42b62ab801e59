#pragma once

#include "base/result.h"
#include "shim/container_command.h"

// Keeps a container to the GPUs of its environment.

namespace gpuyard::shim {

enum class Engine { kDocker, kPodman };

/// Whether it asks for any, or is privileged and so gets the device files of all cards.
bool reaches_gpus(const ContainerCommand& command);

/// A GPU that a container may have.
struct OfferedGpu {
  std::string name;                  // As NVIDIA's toolkit is to be told.
  std::vector<std::string> aliases;  // Its index and its UUID.
  std::string cdi_name = name;
  std::string in_shell = name;    // In the CUDA_VISIBLE_DEVICES that gpuyard has set.
  std::string unconfined = name;  // For CUDA in a container that has the device files of all cards.
};

struct ConfinedCommand {
  ContainerCommand command;
  std::vector<std::size_t> gpus;  // The places among those offered that it gets, ascending.
};

/// Narrows every request for GPUs to those offered, and puts `added` after the first. A CUDA_VISIBLE_DEVICES that goes
/// in gets the container's names for them. Refusals are in Genv's words.
Result<ConfinedCommand> confined_to(ContainerCommand command, Engine engine, std::span<const OfferedGpu> gpus,
                                    const std::vector<std::string>& added);

}  // namespace gpuyard::shim
