#pragma once

#include <string>

#include "base/ids.h"

// Docker, podman and containerd name a container's cgroup after its id. A container is known by that cgroup's whole
// path, since a user can give a cgroup of their own any name.

namespace gpuyard {

/// From the text of /proc/PID/cgroup. Empty outside any but those in `own`, which is the same text of this process.
std::string container_in(std::string_view cgroups, std::string_view own);
std::string container_in(std::string_view cgroups);

/// The 64 digits in a container's path.
std::string container_id(std::string_view path);

}  // namespace gpuyard
