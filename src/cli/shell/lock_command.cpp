// A GPU's lock is a name in the abstract socket namespace: every user can take it, no file is involved, and the kernel
// frees it when the last process that has the socket ends. Containers cannot see that name, so a file is locked too.

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <thread>

#include "api/gpu_locks.h"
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

UniqueFd locked_file(UniqueFd file, const std::string& label) {
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (::isatty(STDERR_FILENO) == 1) say("waiting for the lock on GPU {}", label);
  if (TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)) != 0) throw Failure{fail_errno("cannot lock GPU {}", label)};
  return file;
}

// All take their locks by ascending index, so no two can wait for each other.

std::size_t lock_in_container(std::vector<UniqueFd>& locks) {
  std::map<int, std::string> files;
  for (const std::string& name : list_folder(std::string{kContainersLocks})) {
    if (const auto index = to_number<int>(name.substr(0, name.find('.'))))
      files[*index] = fmt::format("{}/{}", kContainersLocks, name);
  }
  if (files.empty() && environment_variable(kUuidsVariable))
    throw Failure{
        fail(Fault::kNotFound, "this container has no locks: start it with `genv-docker run --device-locks`")};
  for (const auto& [index, path] : files)
    locks.push_back(locked_file(UniqueFd{::open(path.c_str(), O_RDONLY)}, std::to_string(index)));
  return files.size();
}

std::size_t lock_in_environment(std::vector<UniqueFd>& locks) {
  Client client;
  const auto grant = live_environment(client);
  if (!grant) return 0;
  for (const Attachment& gpu : grant->environment->gpus) {
    locks.push_back(lock_gpu(gpu));
    // Where the file cannot be had, no container has it either.
    if (auto file = open_lock_file(gpu.uuid))
      locks.push_back(locked_file(std::move(*file), gpu_label(gpu.index, gpu.mig_slot)));
  }
  return grant->environment->gpus.size();
}

}  // namespace

int lock_command(Arguments& arguments) {
  std::vector<std::string> command;
  arguments.rest(command, "COMMAND [ARGUMENTS]");
  arguments.parse();
  std::vector<UniqueFd> locks;
  const std::size_t gpus = is_in_genv_container() ? lock_in_container(locks) : lock_in_environment(locks);
  if (!command.empty()) return become_command(command);
  if (wants_json()) print_json(JsonField{"locked", gpus});
  return 0;
}

}  // namespace gpuyard
