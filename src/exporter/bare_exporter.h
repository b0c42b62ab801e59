#pragma once

#include "formats/exporter_flags.h"

namespace gpuyard {

/// `nvitop-exporter`: serves metrics until it is told to stop, and returns the exit status. It has no socket, no state
/// and no configuration, so it runs beside any daemon.
int run_bare_exporter(const ExporterFlags& flags);

}  // namespace gpuyard
