#pragma once

#include "model/sharing.h"
#include "shim/container_command.h"

namespace gpuyard {

/// What `genv-docker` mounts into a container.
struct ContainerMounts {
  bool shims = false;         // The `nvidia-smi` view, and `genv` for its `lock`.
  bool device_locks = false;  // The files that `lock` locks.
};

/// The engine's options that mount this program under those two names.
std::vector<std::string> shim_mounts();

/// `gpus` are those of the environment's that the container gets. It may ask the engine about the image, and have it
/// fetched. Throws Failure.
void add_mounts(shim::ContainerCommand& command, const std::string& engine, ContainerMounts mounts,
                const EnvironmentStatus& environment, std::span<const std::size_t> gpus);

}  // namespace gpuyard
