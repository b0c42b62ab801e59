#pragma once

#include "base/file.h"

// The files by which `lock` reaches into containers, which have abstract sockets of their own.

namespace gpuyard {

/// Set by `genv-docker` in a container into which it has mounted something.
constexpr const char* kContainerVariable = "GENV_CONTAINER";
/// Where such a container has a file INDEX.lock for each of its GPUs, as Genv's programs expect.
constexpr std::string_view kContainersLocks = "/var/tmp/genv/devices";

inline bool is_in_genv_container() { return environment_variable(kContainerVariable).has_value(); }

std::string lock_file_path(const std::string& uuid);
/// Makes it if need be, for every user. It is not close-on-exec, so that a command can inherit the lock.
Result<UniqueFd> open_lock_file(const std::string& uuid);

}  // namespace gpuyard
