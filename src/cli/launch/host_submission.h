#pragma once

#include "cli/launch/order_holder.h"

namespace gpuyard {

/// `remote submit` and `--detach` on the host: both submit the command as `gpuyard submit` does. With `detach` it
/// returns once the job has started, and cancels one that the user does not wait for. Throws Failure.
void submit_order(OrderHolder& holder);

}  // namespace gpuyard
