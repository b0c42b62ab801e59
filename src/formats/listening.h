#pragma once

#include "base/file.h"
#include "formats/address.h"

namespace gpuyard {

/// Fills in the port if it was 0. The fault is kRefused if the port is taken.
Result<UniqueFd> listen_on(Address& address);

}  // namespace gpuyard
