#pragma once

#include "model/process.h"

namespace gpuyard {

/// Reaches that very process or none: never a later one that has its PID. False if it has ended.
Result<bool> signal_process(ProcessId process, int signal);

}  // namespace gpuyard
