#pragma once

#include "api/enforcement_messages.h"
#include "node/users.h"
#include "share/rules.h"

// What somebody's request for stops comes to. Unless the caller is root, it reaches only what is the caller's.

namespace gpuyard {

/// For `enforce`: the breaches of the rules that the request names. `own` are the daemon's.
Enforced judge_on_request(const Sharing& sharing, const Rulebook& own, const Users& users, Uid caller,
                          const EnforceRequest& request);
/// For `usage execute`: a breach for each order that may be carried out.
Enforced check_orders(const Sharing& sharing, const Rulebook& rules, Uid caller, const ExecuteRequest& request);

}  // namespace gpuyard
