// A GPU's lock is a name in the abstract socket namespace: every user can take it, no file is involved, and the kernel
// frees it when the last process that has the socket ends.

#include <poll.h>
#include <sys/socket.h>

#include <thread>

#include "base/abstract_socket.h"
#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/shell/shell_commands.h"
#include "cli/shell/shell_variables.h"

namespace gpuyard {
namespace {

/// Nobody accepts the connection, so it lasts exactly as long as the lock.
void await_unlocking(const std::string& name, const std::optional<std::string>& gpu_to_name) {
  const UniqueFd connection = connect_to_name(name, SOCK_CLOEXEC);
  if (!connection) return std::this_thread::sleep_for(10ms);
  if (const auto taker = gpu_to_name ? peer_of(connection) : std::nullopt)
    say("waiting for the lock on GPU {}, which process {} took", *gpu_to_name, taker->pid);
  pollfd hang_up{.fd = connection.get(), .events = POLLIN};
  TEMP_FAILURE_RETRY(::poll(&hang_up, 1, -1));
}

/// Not close-on-exec: the command holds the lock.
UniqueFd lock_gpu(const Attachment& gpu) {
  const std::string name = "gpuyard/lock/" + gpu.uuid;
  const std::string label = gpu_label(gpu.index, gpu.mig_slot);
  for (bool tell = ::isatty(STDERR_FILENO) == 1;; tell = false) {
    if (UniqueFd lock = listen_on_name(name, 0)) return lock;
    if (errno != EADDRINUSE) throw Failure{fail_errno("cannot lock GPU {}", label)};
    await_unlocking(name, tell ? std::optional{label} : std::nullopt);
  }
}

}  // namespace

int lock_command(Arguments& arguments) {
  std::vector<std::string> command;
  arguments.rest(command, "COMMAND [ARGUMENTS]");
  arguments.parse();
  Client client;
  std::vector<UniqueFd> locks;
  if (const auto grant = live_environment(client)) {
    // All take them by ascending index, so no two can wait for each other.
    for (const Attachment& gpu : grant->environment->gpus) locks.push_back(lock_gpu(gpu));
  }
  if (!command.empty()) return become_command(command);
  if (wants_json()) print_json(JsonField{"locked", locks.size()});
  return 0;
}

}  // namespace gpuyard
