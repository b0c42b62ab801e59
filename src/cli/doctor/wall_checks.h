#pragma once

#include "api/client.h"
#include "cli/doctor/checkup.h"

namespace gpuyard {

/// Tries each card's device file: as the caller, or for root as a stranger and as each holder. Says nothing of a wall
/// that is off.
void check_wall(Client& client, Checks& checks);

}  // namespace gpuyard
