#pragma once

#include "share/placement.h"

namespace gpuyard {

/// `2 GPUs`, `4.0 GiB of 1 GPU`
std::string demand_text(const Demand& demand);

/// Says why, and who has each GPU.
Error refusal(const NodeStatus& node, const Demand& demand, const Placement& placement);

}  // namespace gpuyard
