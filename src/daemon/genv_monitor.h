#pragma once

#include "formats/monitor_files.h"

namespace gpuyard {

/// `genv monitor`: a client of the daemon that serves Genv's metrics until it is told to stop. Returns the exit status.
int run_genv_monitor(const MonitorFlags& flags);

}  // namespace gpuyard
