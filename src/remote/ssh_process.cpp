#include "remote/ssh_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/child.h"

namespace gpuyard {
namespace {

/// The reading end, and the writing one.
std::pair<UniqueFd, UniqueFd> pipe_for_ssh() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw Failure{fail_errno("cannot start ssh; try a smaller --fan-out")};
  return {UniqueFd{ends[0]}, UniqueFd{ends[1]}};
}

pid_t spawn_ssh(const std::vector<std::string>& command, std::array<int, 3> streams) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int number = STDIN_FILENO;
  for (const int stream : streams) ::posix_spawn_file_actions_adddup2(&actions, stream, number++);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  // BatchMode does not reach the ssh of a ProxyJump, which must find neither a terminal nor a dialogue to ask in.
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::vector<std::string> variables{"SSH_ASKPASS_REQUIRE=never"};
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (!std::string_view{*inherited}.starts_with("SSH_ASKPASS_REQUIRE=")) variables.emplace_back(*inherited);
  }
  pid_t pid = 0;
  errno = ::posix_spawnp(&pid, command.front().c_str(), &actions, &attributes, exec_list(command).data(),
                         exec_list(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (pid == 0) throw Failure{fail_errno("cannot run ssh, which OpenSSH's client package has")};
  return pid;
}

void read_some(SshProcess::Stream& stream) {
  if (!stream.pipe) return;
  std::array<char, 65536> buffer;  // NOLINT(*-member-init): clearing it would cost more than the reading.
  const ssize_t length = ::read(stream.pipe.get(), buffer.data(), buffer.size());
  if (length == 0) stream.pipe = {};
  if (length > 0) stream.text.append(buffer.data(), static_cast<std::size_t>(length));
}

}  // namespace

SshProcess::SshProcess(const std::vector<std::string>& command) {
  std::array<UniqueFd, 2> its_ends;
  std::tie(its_input_, lifeline_) = pipe_for_ssh();
  for (std::size_t at = 0; at < streams_.size(); ++at) {
    std::tie(streams_.at(at).pipe, its_ends.at(at)) = pipe_for_ssh();
    ::fcntl(streams_.at(at).pipe.get(), F_SETFL, O_NONBLOCK);
  }
  pid_ = spawn_ssh(command, {its_input_.get(), its_ends[0].get(), its_ends[1].get()});
  // Nothing is written to the lifeline, so the one event on it is its closing, upon which the kernel kills the group.
  ::fcntl(its_input_.get(), F_SETOWN, -pid_);
  ::fcntl(its_input_.get(), F_SETSIG, SIGKILL);
  ::fcntl(its_input_.get(), F_SETFL, O_ASYNC);
}

SshProcess::~SshProcess() {
  // The proxy of an ssh that ended by itself may serve a ControlPersist master.
  ::fcntl(its_input_.get(), F_SETFL, 0);
  if (status_) return;
  ::kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void SshProcess::read() {
  for (Stream& stream : streams_) read_some(stream);
}

std::optional<int> SshProcess::exit_status() {
  int status = 0;
  if (status_ || ::waitpid(pid_, &status, WNOHANG) == 0) return status_;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  read();  // One reading empties a pipe.
  return status_;
}

}  // namespace gpuyard
