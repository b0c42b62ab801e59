#pragma once

#include "cli/doctor/checkup.h"
#include "model/node_status.h"

namespace gpuyard {

/// What `gpuyard doctor` says of the driver and its GPUs.
void check_driver(const NodeStatus& node, bool on_slurm, Checks& checks);

}  // namespace gpuyard
