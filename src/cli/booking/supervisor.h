#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/units.h"

namespace gpuyard {

struct CommandOutcome {
  int wait_status = 0;
  Instant ended;
  Duration cpu_time{};  // Of all that we waited for, orphans included, on top of what /proc showed before.
  Bytes largest_process;
  bool children_left = false;
  int start_error = 0;  // The errno of a command that could not be started.
};

/// Runs a command as if we were not there, and waits for it. Afterwards every signal is blocked, and stderr is the
/// only descriptor left that we inherited. `before_exec` runs in the process that is about to become the command.
/// `once_under_way` runs here if the command lasts for more than a moment, with every signal blocked.
CommandOutcome supervise(const std::vector<std::string>& command, const std::vector<std::string>& variables,
                         const std::function<void()>& before_exec, const std::function<void()>& once_under_way);

/// Under the shell hook, `gpuyard … &` is a function, and so `$!` is a subshell that waits for this process. Killing
/// that subshell is meant for us, so this has the kernel send us SIGTERM when it ends.
void end_with_hooks_subshell();

/// Ends this process the way the command ended, by a signal too: a shell stops its script only if Ctrl-C killed us.
[[noreturn]] void end_like(int wait_status);

}  // namespace gpuyard
