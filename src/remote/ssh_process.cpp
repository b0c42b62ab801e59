#include "remote/ssh_process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/child.h"
#include "remote/ssh.h"

namespace gpuyard {
namespace {

std::pair<UniqueFd, UniqueFd> pipe_for_ssh() {
  auto ends = open_pipe();
  if (!ends)
    throw Failure{fail(Fault::kUnavailable, "cannot start ssh: {}; try a smaller --fan-out", ends.error().message)};
  return std::move(*ends);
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
  pid_ = raw(start_ssh(command, {its_input_.get(), its_ends[0].get(), its_ends[1].get()}));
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
