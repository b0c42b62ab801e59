#pragma once

#include <functional>

#include "formats/monitor_files.h"

namespace gpuyard {

/// `genv monitor`: a client of the daemon that serves Genv's metrics until it is told to stop. Returns the exit status.
int run_genv_monitor(const MonitorFlags& flags);
/// The same with pages from elsewhere. `source` runs on a worker thread.
int serve_genv_metrics(const MonitorFlags& flags, std::function<Result<std::string>()> source);

}  // namespace gpuyard
