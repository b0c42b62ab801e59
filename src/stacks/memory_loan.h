#pragma once

#include "base/file.h"
#include "base/ids.h"

// Under Yama's default, only root and a process's ancestors may open its memory. A user's own daemon is neither, but
// `gpuyard run` is an ancestor of its whole job, so it opens the file and hands it over.

namespace gpuyard {

constexpr std::string_view kYamaProblem =
    "this kernel lets only root and a program's ancestors read it (kernel.yama.ptrace_scope): start the program with "
    "`gpuyard run`, or have root run the daemon";

bool yama_admits_only_ancestors();

/// For `gpuyard run`. From now on, a thread serves the daemon at this socket, if that is this user's, and nobody else.
void lend_memory_to(std::string daemon_socket);

/// For the daemon. Gives a socket on which the process's `mem` will arrive, or nothing if that `run` does not lend.
UniqueFd borrow_memory(Pid wrapper, Pid process);

}  // namespace gpuyard
