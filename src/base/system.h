#pragma once

#include <string>

#include "base/ids.h"

namespace gpuyard {

/// Without its domain.
std::string host_name();

Uid own_uid();

/// Whether this process is outside the initial PID namespace, as in most containers.
bool in_nested_pid_namespace();

/// `SIGTERM`
std::string signal_name(int number);

}  // namespace gpuyard
