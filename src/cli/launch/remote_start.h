#pragma once

#include "base/file.h"
#include "cli/launch/order.h"

namespace gpuyard {

/// Carries an order out: logs in, books, and when a byte comes from the relay, runs or submits the command, or becomes
/// the shell. The booking ends if that byte never comes. Returns the exit status.
int start_remote_job(const Order& order, UniqueFd relay);

/// Replaces this process with `gpuyard WORDS`, or throws Failure.
[[noreturn]] void become_gpuyard(std::vector<std::string> words);

}  // namespace gpuyard
