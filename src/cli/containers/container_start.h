#pragma once

#include "api/client.h"
#include "cli/containers/container_mounts.h"
#include "shim/container_gpus.h"

namespace gpuyard {

enum class Keeping { kAsAMember, kAsAHolder };

/// Becomes the engine, with the container kept to the environment's GPUs and charged to it. Returns only a failure's
/// status, or throws.
int start_container(const std::string& program, shim::ContainerCommand command, const Target& environment,
                    Keeping keeping, ContainerMounts mounts = {});

/// Becomes the engine with these words.
int become_engine(const std::string& program, std::span<const std::string> words);

/// Ends the command as a shell would if there is none. `name` may be a path.
std::string find_engine(const std::string& name);

}  // namespace gpuyard
