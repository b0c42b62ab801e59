#pragma once

#include <sys/socket.h>

#include "base/file.h"

// A name in Linux's abstract socket namespace. Every user can take one, no file is involved, and the kernel frees it
// when the last descriptor of its socket is closed.

namespace gpuyard {

/// Takes the name. Invalid on failure, with errno set: EADDRINUSE if somebody has it. `flags` are those of socket(2).
UniqueFd listen_on_name(std::string_view name, int flags);
/// Invalid on failure, with errno set. A connection that is never accepted hangs up when the name is freed.
UniqueFd connect_to_name(std::string_view name, int flags);
/// Of the process at the other end, or of the one that made it listen.
std::optional<ucred> peer_of(const UniqueFd& socket);
/// Never waits.
bool has_hung_up(const UniqueFd& socket);

}  // namespace gpuyard
