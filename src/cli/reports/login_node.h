#pragma once

#include "base/result.h"

namespace gpuyard {

/// Whether this machine has no daemon but a personal one, and is one from which jobs are sent elsewhere.
/// docs/reference/security.md has the rule. Throws Failure if a configuration is wrong.
bool is_login_node();

/// On a login node, why no personal daemon is started for a question, and what to do instead.
std::optional<Error> login_node_refusal();

}  // namespace gpuyard
