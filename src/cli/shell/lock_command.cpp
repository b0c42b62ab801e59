// A GPU's lock is a name in the abstract socket namespace: every user can take it, no file is involved, and the kernel
// frees it when the last process that has the socket ends.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/shell/shell_commands.h"
#include "cli/shell/shell_variables.h"

namespace gpuyard {
namespace {

/// Nobody accepts the connection, so it lasts exactly as long as the lock.
void await_unlocking(const sockaddr* address, socklen_t size, const std::optional<std::string>& gpu_to_name) {
  const UniqueFd line{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (!line || ::connect(line.get(), address, size) != 0) return std::this_thread::sleep_for(10ms);
  ucred holder{};
  if (socklen_t length = sizeof holder;
      gpu_to_name && ::getsockopt(line.get(), SOL_SOCKET, SO_PEERCRED, &holder, &length) == 0) {
    say("waiting for the lock on GPU {}, which process {} took", *gpu_to_name, holder.pid);
  }
  pollfd hang_up{.fd = line.get(), .events = POLLIN};
  TEMP_FAILURE_RETRY(::poll(&hang_up, 1, -1));
}

/// Not close-on-exec: the command holds the lock.
UniqueFd lock_gpu(const Attachment& gpu) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const std::size_t length = ("gpuyard/lock/" + gpu.uuid).copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  const auto* address = reinterpret_cast<const sockaddr*>(&name);
  const std::string label = gpu_label(gpu.index, gpu.mig_slot);
  UniqueFd lock{::socket(AF_UNIX, SOCK_STREAM, 0)};
  for (bool tell = ::isatty(STDERR_FILENO) == 1; lock; tell = false) {
    if (::bind(lock.get(), address, size) == 0 && ::listen(lock.get(), SOMAXCONN) == 0) return lock;
    if (errno != EADDRINUSE) break;
    await_unlocking(address, size, tell ? std::optional{label} : std::nullopt);
  }
  throw Failure{fail_errno("cannot lock GPU {}", label)};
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
  return command.empty() ? 0 : become_program(command);
}

}  // namespace gpuyard
