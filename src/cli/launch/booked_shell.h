#pragma once

#include "api/sharing_messages.h"
#include "cli/launch/login.h"

namespace gpuyard {

/// Turns the holder of an environment into the user's shell. That reads its login files, and then gets the hook and
/// the booking's variables again, whatever the files did to them. Throws Failure if it cannot be started.
[[noreturn]] void become_booked_shell(const LoginShell& shell, const Grant& grant, bool mark_prompt);

}  // namespace gpuyard
