#pragma once

#include "daemon/enforcement/enforcer.h"
#include "daemon/node.h"

namespace gpuyard {

/// Connects the enforcer to the rest of the daemon.
Enforcer::Services enforcer_services(Node& node, Accounts& accounts, Archive& archive);

}  // namespace gpuyard
