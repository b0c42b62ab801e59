#pragma once

#include "cli/arguments.h"

namespace gpuyard {

int enforce_command(Arguments& arguments);
/// `usage execute`
int usage_execute_command(Arguments& arguments);

}  // namespace gpuyard
