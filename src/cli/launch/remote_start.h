#pragma once

#include "base/file.h"
#include "cli/launch/order.h"

namespace gpuyard {

/// Carries an order out: logs in, books, and when a byte comes from the relay, runs the command or becomes the shell.
/// The booking is this process's, so it ends if that byte never comes. Returns the exit status.
int start_remote_job(const Order& order, UniqueFd relay);

}  // namespace gpuyard
