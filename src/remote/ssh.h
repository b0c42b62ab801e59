#pragma once

#include <span>

#include "base/child.h"
#include "formats/host_list.h"

namespace gpuyard {

/// A command line that has `sh` run `script`, byte for byte, whether sh, bash, zsh, fish or tcsh reads that line.
std::string for_any_shell(std::string_view script);

/// The user's own `ssh`, from argv[0] on, to run a POSIX `script` on the host. `options` go before the host.
std::vector<std::string> ssh_command(const PoolHost& host, std::span<const std::string> options,
                                     std::string_view script);

/// `-p 2222 ada@gpu1`, for a command that the user is told to type.
std::string ssh_destination(const PoolHost& host);

/// In a session of its own, so that Ctrl-C reaches a job and not its connection. Throws Failure.
Pid start_ssh(const std::vector<std::string>& command, const std::array<int, 3>& streams);

}  // namespace gpuyard
