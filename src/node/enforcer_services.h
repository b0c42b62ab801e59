#pragma once

#include "node/enforcement/enforcer.h"
#include "node/node.h"

namespace gpuyard {

/// Connects the enforcer to the rest of the daemon.
Enforcer::Services enforcer_services(Node& node, Accounts& accounts, Archive& archive);

}  // namespace gpuyard
