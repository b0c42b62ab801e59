#pragma once

#include "base/file.h"
#include "node/host.h"

namespace gpuyard {

/// Keeps a daemon's claims when the daemon dies, until their jobs end or the next daemon takes them over. Nothing
/// restarts a personal daemon, and its jobs go on.
///
/// The claims' descriptors lie in a message that waits unread in a socket. The daemon replaces that message by itself,
/// so giving a claim up takes effect at once. A small process has the socket too, and reads it when the daemon has
/// gone.
class ClaimKeeper {
 public:
  struct Kept {
    std::string name;
    std::vector<ProcessId> processes;
    std::vector<std::string> job_ids;
    int descriptor = -1;
  };

  /// `socket` is the daemon's.
  explicit ClaimKeeper(std::string socket) : socket_(std::move(socket)) {}

  /// The claims of the last daemon's keeper, by name. That keeper then ends.
  std::map<std::string, UniqueFd> take_over();
  /// Replaces all that is kept.
  void keep(std::vector<Kept> claims);
  /// Reaps the process if it has ended.
  bool is_running();

 private:
  void start();

  std::string socket_;
  std::pair<UniqueFd, UniqueFd> shelf_;  // The message goes into the first, and comes out of the second.
  bool has_message_ = false;
  UniqueFd lifeline_;
  std::optional<Pid> process_;
};

/// `gpuyard internal-claims SOCKET`
int claim_keeper_main(std::span<const std::string> arguments);

}  // namespace gpuyard
