#pragma once

#include "api/enforcement_messages.h"
#include "cli/arguments.h"

namespace gpuyard {

struct EnforceFlags {
  EnforceRequest request;
  Duration pause{};  // Zero for one round.
};

/// Declares the flags that `enforce` and `remote enforce` share, and parses.
EnforceFlags parse_enforce_flags(Arguments& arguments);

int enforce_command(Arguments& arguments);
/// `usage execute`
int usage_execute_command(Arguments& arguments);

}  // namespace gpuyard
