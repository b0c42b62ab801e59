#include "cli/booking/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/child.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr char kWatchTheCommand = 0;
constexpr const char* kTitle = "signal-witness";
// Slurm, systemd and `timeout` signal a job's processes one after another.
constexpr timespec kTimeForTheSameSignal{.tv_nsec = 4'000'000};

/// `pkill gpuyard` must not reach the witness, or its signal would pass for one that the command got too.
void take_own_title() {
  ::prctl(PR_SET_NAME, kTitle);
  const std::size_t room = read_file("/proc/self/cmdline").value_or("").size();
  if (room > 0) std::strncpy(program_invocation_name, kTitle, room - 1);
}

void watch_until_next_question(Pid command, pid_t wrapper) {
  pollfd question{.fd = STDIN_FILENO, .events = POLLIN};
  while (::poll(&question, 1, 100) == 0) {
    const char state = read_stat(command).value_or(ProcessStat{}).state;
    if (state != 'T' && ::getppid() == wrapper) ::kill(wrapper, SIGCONT);
  }
}

[[noreturn]] void serve(int channel, Pid command, pid_t wrapper) {
  ::dup2(channel, STDIN_FILENO);
  close_from(STDOUT_FILENO);
  take_own_title();
  for (char asked = 0; ::read(STDIN_FILENO, &asked, 1) == 1;) {
    if (asked == kWatchTheCommand) {
      watch_until_next_question(command, wrapper);
      continue;
    }
    sigset_t wanted;
    ::sigemptyset(&wanted);
    ::sigaddset(&wanted, asked);
    const char answer = ::sigtimedwait(&wanted, nullptr, &kTimeForTheSameSignal) == asked ? 1 : 0;
    ::send(STDIN_FILENO, &answer, 1, MSG_NOSIGNAL);
  }
  ::_exit(0);
}

}  // namespace

SignalWitness::SignalWitness(Pid command) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  channel_ = UniqueFd{ends[0]};
  const UniqueFd theirs{ends[1]};
  const pid_t wrapper = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) {
    channel_ = {};
    serve(theirs.get(), command, wrapper);
  }
  if (child > 0) pid_ = Pid{child};
}

SignalWitness::~SignalWitness() {
  if (!pid_) return;
  ::kill(raw(*pid_), SIGKILL);
  ::waitpid(raw(*pid_), nullptr, 0);
}

bool SignalWitness::also_got(int signal) {
  char message = static_cast<char>(signal);
  // A stopped witness would never answer.
  if (!pid_ || read_stat(*pid_).value_or(ProcessStat{}).state == 'T') return false;
  return ::send(channel_.get(), &message, 1, MSG_NOSIGNAL) == 1 && ::read(channel_.get(), &message, 1) == 1 &&
         message == 1;
}

void SignalWitness::wake_us_with_the_command() { ::send(channel_.get(), &kWatchTheCommand, 1, MSG_NOSIGNAL); }

}  // namespace gpuyard
