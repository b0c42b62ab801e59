#pragma once

#include "formats/config.h"

namespace gpuyard {

/// `daemon --prometheus`. Runs until it is told to stop, and returns the exit status.
int run_view(const DaemonFlags& flags);

}  // namespace gpuyard
