#pragma once

#include "api/client.h"
#include "cli/shell/shell_code.h"

// Takes this process's variables into an environment and out again. ShellCode passes the result on to the shell.

namespace gpuyard {

constexpr std::string_view kNotActiveLine = "Not running in an active environment";

/// The environment that the variables name, which may have ended.
std::optional<Target> named_environment();
/// As the daemon has it now. Nothing if none is named, or it has ended. Throws Failure if the daemon cannot say.
std::optional<Grant> live_environment(Client& client);
/// The same from the daemon's reply to an EnvironmentRequest.
std::optional<Grant> own_environment_in(const Result<std::string>& reply);
/// Ends the command with Genv's line if there is none.
Grant required_environment(Client& client);

/// `0,1`
std::string attached_labels(const EnvironmentStatus& environment);
/// Differs between grants whose variables differ.
std::string fingerprint_of(const Grant& grant);

/// Remembers what the variables were.
void enter_environment(const Grant& grant, ShellCode& code);
/// For the environment that the shell is in already. True if any variable but the PATH changed.
bool follow_environment(const Grant& grant, ShellCode& code);
/// Puts the shims back on the PATH, if a tool that restores an old one has dropped them.
void restore_shims(const Grant& grant);

enum class Leaving { kByChoice, kUnawares };

/// Restores what the variables were. Whoever leaves unawares sees no GPU afterwards, unless they had chosen some
/// before: their next command would land on GPU 0, which may be a colleague's.
void leave_environment(Leaving how, ShellCode& code);

}  // namespace gpuyard
