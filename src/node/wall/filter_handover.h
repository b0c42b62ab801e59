#pragma once

#include <span>

#include "node/wall/filter_program.h"

// How a filter gets from the privileged step of the unit to the daemon, and lasts from one daemon to the next.
//
// Both go through systemd's store of descriptors, which outlasts a restart and is emptied when the service stops. What
// lies there is a socket with the filter's descriptors on their way in it. So whoever has the socket can take the
// filter out and end it at once, without waiting for systemd.

namespace gpuyard {

/// `gpuyard internal-wall [FILE]`, the unit's ExecStartPre. If the configuration turns the wall on, it leaves an empty
/// filter in the store, or the reason why there is none.
int wall_loader_main(std::span<const std::string> words);

class FilterHandover {
 public:
  /// Takes what systemd has passed to this process. Call it before any child is started.
  FilterHandover();

  /// What the loader has left for this start, if it ran.
  std::optional<Result<LoadedFilter>> take_new();
  /// Ends the earlier daemon's filter, and leaves `own`, if any, in its place for the next daemon.
  void replace_earlier(const LoadedFilter* own);

 private:
  std::optional<std::string> manager_;  // The address of systemd's socket.
  UniqueFd new_;
  UniqueFd earlier_;
};

}  // namespace gpuyard
