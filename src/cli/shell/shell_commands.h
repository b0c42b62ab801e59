#pragma once

#include "cli/arguments.h"

namespace gpuyard {

// The commands that a user types about the environment that their shell is in.
int activate_command(Arguments& arguments);
int deactivate_command(Arguments& arguments);
int attach_command(Arguments& arguments);
int detach_command(Arguments& arguments);
int status_command(Arguments& arguments);
int config_command(Arguments& arguments);
int home_command(Arguments& arguments);
int lock_command(Arguments& arguments);
int shell_command(Arguments& arguments);
int init_command(Arguments& arguments);

/// Prints what the last of the `typed` words may become: a line each, with a tab before its meaning. 1 if nothing.
int complete_words(std::span<const std::string> typed);

}  // namespace gpuyard
