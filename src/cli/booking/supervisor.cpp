#include "cli/booking/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/child.h"
#include "base/text.h"
#include "cli/booking/signal_witness.h"
#include "model/process.h"

namespace gpuyard {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotExecutable = 126;
// Helpers such as a data loader's workers end just after their parent, and are not worth a line about leftovers.
constexpr Duration kTimeForChildrenToFollow = 300ms;
constexpr Duration kTimeToGetUnderWay = 200ms;

/// Stands for the end of the hook's subshell, which must be told from a SIGTERM that somebody sent.
int subshell_signal() { return SIGRTMAX - 1; }

sigset_t all_signals() {
  sigset_t all;
  ::sigfillset(&all);
  return all;
}

/// Lets one signal do to us what it does by default.
void undergo(int signal) {
  sigset_t one;
  ::sigemptyset(&one);
  ::sigaddset(&one, signal);
  std::signal(signal, SIG_DFL);
  ::raise(signal);
  ::sigprocmask(SIG_UNBLOCK, &one, nullptr);
  ::sigprocmask(SIG_BLOCK, &one, nullptr);
}

/// execvp blames permissions when a folder on the PATH is closed to us. A shell says "not found".
bool is_on_path(const std::string& program) {
  const std::string path = environment_variable("PATH").value_or("/bin:/usr/bin");
  return program.find('/') != std::string::npos || std::ranges::any_of(split(path, ':'), [&](std::string_view folder) {
           return ::access(fmt::format("{}/{}", folder, program).c_str(), F_OK) == 0;
         });
}

/// The command gets the signal mask and dispositions that we were started with.
pid_t start(const std::vector<std::string>& command, const std::function<void()>& before_exec, int& start_error) {
  const std::vector<char*> argv = exec_list(command);

  const sigset_t all = all_signals();
  sigset_t inherited_mask;
  ::sigprocmask(SIG_BLOCK, &all, &inherited_mask);
  // If it were ignored, the kernel would reap children for us, and their times with them.
  const auto inherited_on_child = std::signal(SIGCHLD, SIG_DFL);
  if (int on_parents_end = 0; ::prctl(PR_GET_PDEATHSIG, &on_parents_end) == 0 && on_parents_end == SIGTERM)
    ::prctl(PR_SET_PDEATHSIG, subshell_signal());
  const pid_t wrapper = ::getpid();
  std::array<int, 2> ends{};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child == 0) {
    before_exec();
    // If the wrapper was killed before that, the booking may have ended.
    if (::getppid() != wrapper) ::_exit(kNotExecutable);
    std::signal(SIGCHLD, inherited_on_child);
    ::sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    ::execvp(argv[0], argv.data());
    const int refusal = errno;
    const int cause = refusal == EACCES && !is_on_path(command.front()) ? ENOENT : refusal;
    write_all(ends[1], {reinterpret_cast<const char*>(&cause), sizeof cause});
    ::_exit(cause == ENOENT ? kNotFound : kNotExecutable);
  }
  if (child < 0) {
    start_error = errno;
    return child;
  }
  const UniqueFd reading{ends[0]};
  ::close(ends[1]);
  if (::read(reading.get(), &start_error, sizeof start_error) != sizeof start_error) start_error = 0;
  return child;
}

/// A pipe's other end must see it close when the command closes it.
void let_go_of_descriptors() {
  const int null = open_file("/dev/null", O_RDWR).release();
  ::dup2(null, STDIN_FILENO);
  ::dup2(null, STDOUT_FILENO);
  close_from(STDERR_FILENO + 1);
}

class Supervisor {
 public:
  explicit Supervisor(pid_t command) : command_(command), witness_(Pid{command}) {}

  void wait(CommandOutcome& outcome, std::function<void()> once_under_way) {
    const sigset_t all = all_signals();
    const Instant under_way = instant_now() + kTimeToGetUnderWay;
    while (!reap(outcome)) {
      siginfo_t signal{};
      const Duration left = under_way - instant_now();
      if (once_under_way && left <= 0s) std::exchange(once_under_way, nullptr)();
      const timespec patience{.tv_nsec = left / 1ns};
      if (::sigtimedwait(&all, &signal, once_under_way ? &patience : nullptr) > 0 && signal.si_signo != SIGCHLD)
        pass_on(signal);
    }
  }

 private:
  /// True once the command has ended.
  bool reap(CommandOutcome& outcome) {
    bool ended = false;
    int status = 0;
    rusage usage{};
    for (pid_t child = 0; (child = ::wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0;) {
      outcome.largest_process =
          std::max(outcome.largest_process, Bytes{static_cast<std::uint64_t>(usage.ru_maxrss) * 1024});
      if (WIFSTOPPED(status)) {
        if (child == command_) stop_with_the_command(WSTOPSIG(status));
      } else if (child == command_) {
        outcome.wait_status = status;
        ended = true;
      } else if (Pid{child} == witness_.pid()) {
        witness_.reaped();
      }
    }
    return ended;
  }

  /// Our parent watches us, not the command.
  void stop_with_the_command(int signal) {
    witness_.wake_us_with_the_command();
    undergo(signal);
  }

  void pass_on(const siginfo_t& signal) {
    const Instant before = std::exchange(last_signalled_, instant_now());
    if (signal.si_signo == subshell_signal()) {
      // `kill %1` and Ctrl-C reach the subshell and the command alike.
      if (last_signalled_ - before > 1s) ::kill(command_, SIGTERM);
      return;
    }
    const bool reached_the_group = witness_.also_got(signal.si_signo);
    const bool from_a_key = signal.si_code == SI_KERNEL &&
                            (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT || signal.si_signo == SIGTSTP);
    const bool from_inside =
        signal.si_code <= SI_USER && (signal.si_pid == command_ || Pid{signal.si_pid} == witness_.pid());
    if (from_inside || ((reached_the_group || from_a_key) && ::getpgid(command_) == ::getpgrp())) return;
    ::kill(command_, signal.si_signo);
  }

  pid_t command_;
  SignalWitness witness_;
  Instant last_signalled_;
};

/// Reaps the command's orphans that end within a moment. Returns whether any is left.
bool has_children_left() {
  sigset_t child_ended;
  ::sigemptyset(&child_ended);
  ::sigaddset(&child_ended, SIGCHLD);
  for (const Instant deadline = instant_now() + kTimeForChildrenToFollow;;) {
    const pid_t reaped = ::waitpid(-1, nullptr, WNOHANG);
    if (reaped > 0) continue;
    const Duration left = deadline - instant_now();
    if (reaped < 0 || left <= 0s) return reaped == 0;
    const timespec wait{.tv_nsec = left / 1ns};
    ::sigtimedwait(&child_ended, nullptr, &wait);
  }
}

Duration to_duration(const timeval& time) { return std::chrono::seconds{time.tv_sec} + Duration{time.tv_usec}; }

}  // namespace

CommandOutcome supervise(const std::vector<std::string>& command, const std::vector<std::string>& variables,
                         const std::function<void()>& before_exec, const std::function<void()>& once_under_way) {
  for (const std::string& variable : variables) change_variable(variable);
  // Processes that detach become our children, so their time is counted when they end.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  rusage before{};
  ::getrusage(RUSAGE_CHILDREN, &before);
  CommandOutcome outcome;
  const pid_t child = start(command, before_exec, outcome.start_error);
  if (child < 0) {
    outcome.wait_status = W_EXITCODE(kNotExecutable, 0);
    outcome.ended = instant_now();
    return outcome;
  }
  let_go_of_descriptors();
  Supervisor{child}.wait(outcome, once_under_way);

  outcome.ended = instant_now();
  outcome.children_left = has_children_left();
  // A personal daemon that we may have to start again is not the job's.
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);
  rusage after{};
  ::getrusage(RUSAGE_CHILDREN, &after);
  outcome.cpu_time = to_duration(after.ru_utime) - to_duration(before.ru_utime) % kClockTick +
                     to_duration(after.ru_stime) - to_duration(before.ru_stime) % kClockTick;
  return outcome;
}

void end_with_hooks_subshell() {
  constexpr const char* kSubshellVariable = "GPUYARD_HOOK_SUBSHELL";
  const auto subshell = to_number<pid_t>(environment_variable(kSubshellVariable).value_or(""));
  ::unsetenv(kSubshellVariable);
  // Some shells replace the subshell by its last command.
  if (!subshell || subshell == ::getpid()) return;
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != subshell) ::raise(SIGTERM);
}

void end_like(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    // Our core dump would replace the command's.
    ::prctl(PR_SET_DUMPABLE, 0);
    undergo(WTERMSIG(wait_status));
  }
  ::_exit(WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
}

}  // namespace gpuyard
