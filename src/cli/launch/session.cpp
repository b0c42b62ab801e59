#include "cli/launch/session.h"

#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

WindowSize own_window() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {size.ws_row, size.ws_col};
}

bool in_the_background() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

/// While it lives, every key goes to the host's terminal, Ctrl-C too.
class RawKeys {
 public:
  RawKeys() {
    ::tcgetattr(STDIN_FILENO, &before_);
    termios raw = before_;
    ::cfmakeraw(&raw);
    ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  RawKeys(const RawKeys&) = delete;
  RawKeys& operator=(const RawKeys&) = delete;
  ~RawKeys() { ::tcsetattr(STDIN_FILENO, TCSADRAIN, &before_); }

 private:
  termios before_{};
};

class Session {
 public:
  Session(Link& link, int signals) : link_(link), signals_(signals) {
    if (in_the_background()) end_input();
  }

  std::optional<int> run() {
    while (true) {
      take_messages();
      if (output_.empty() && (status_ || link_.closed()))
        return lost_output_ && status_ == 0 ? W_EXITCODE(1, 0) : status_;
      step();
    }
  }

 private:
  /// One piece of output at a time, which keeps stdout and stderr in order and lets a slow reader slow the job.
  void take_messages() {
    while (output_.empty() && !status_) {
      auto message = link_.next();
      if (!message) return;
      if (message->frame == LinkFrame::kTaken) on_its_way_ -= to_number<std::size_t>(message->body).value_or(0);
      if (message->frame == LinkFrame::kEnded) status_ = to_number<int>(message->body);
      if (message->frame != LinkFrame::kStdout && message->frame != LinkFrame::kStderr) continue;
      output_fd_ = message->frame == LinkFrame::kStdout ? STDOUT_FILENO : STDERR_FILENO;
      output_ = std::move(message->body);
    }
  }

  void step() {
    std::array watched{pollfd{signals_, POLLIN, 0},
                       pollfd{reading_ && on_its_way_ < kInputWindow ? STDIN_FILENO : -1, POLLIN, 0},
                       output_.empty() ? link_.readable() : pollfd{output_fd_, POLLOUT, 0}, link_.writable()};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) pass_signal_on();
    if (watched[1].revents != 0) pass_input_on();
    if (watched[2].revents != 0) output_.empty() ? link_.read() : write_output();
    link_.write();
  }

  void pass_signal_on() {
    signalfd_siginfo signal{};
    if (::read(signals_, &signal, sizeof signal) != sizeof signal) return;
    if (signal.ssi_signo == SIGWINCH) return link_.send(LinkFrame::kResize, to_json(own_window()));
    link_.send(LinkFrame::kSignal, std::to_string(signal.ssi_signo));
  }

  void pass_input_on() {
    std::string bytes;
    if (!read_more(STDIN_FILENO, bytes)) return end_input();
    if (!bytes.empty()) link_.send(LinkFrame::kInput, bytes);
    on_its_way_ += bytes.size();
  }

  void end_input() {
    link_.send(LinkFrame::kInput);
    reading_ = false;
  }

  /// No more than is sure not to block. Others share the descriptor, so its mode is left alone.
  void write_output() {
    const ssize_t count = ::write(output_fd_, output_.data(), std::min<std::size_t>(output_.size(), PIPE_BUF));
    if (count >= 0) {
      output_.erase(0, static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && errno != EINTR) {
      if (errno != EPIPE && !std::exchange(lost_output_, true)) say("cannot write the job's output: {}", errno_text());
      output_.clear();
      link_.send(LinkFrame::kUnread, std::to_string(output_fd_));
    }
  }

  Link& link_;
  int signals_;
  bool reading_ = true;
  std::size_t on_its_way_ = 0;
  std::string output_;
  int output_fd_ = STDOUT_FILENO;
  bool lost_output_ = false;
  std::optional<int> status_;
};

}  // namespace

std::optional<TerminalKind> own_terminal() {
  termios modes{};
  if (::tcgetattr(STDIN_FILENO, &modes) != 0 || ::isatty(STDOUT_FILENO) != 1 || in_the_background())
    return std::nullopt;
  return TerminalKind{valid_utf8(environment_variable("TERM").value_or("dumb")), own_window(), modes.c_cc[VERASE],
                      ::isatty(STDERR_FILENO) == 1};
}

UniqueFd catch_signals_for_job() {
  sigset_t caught;
  ::sigemptyset(&caught);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    // Under `nohup`, the job is not to hear of a hang-up either.
    struct sigaction inherited{};
    ::sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) ::sigaddset(&caught, signal);
  }
  ::sigprocmask(SIG_BLOCK, &caught, nullptr);
  return UniqueFd{::signalfd(-1, &caught, SFD_CLOEXEC)};
}

std::optional<int> attend(Link& link, const UniqueFd& signals, bool on_terminal) {
  // After Ctrl-Z and `bg`, reading the terminal then fails, rather than stop us.
  std::signal(SIGTTIN, SIG_IGN);
  std::optional<RawKeys> keys;
  if (on_terminal) {
    keys.emplace();
    link.send(LinkFrame::kResize, to_json(own_window()));
  }
  return Session{link, signals.get()}.run();
}

}  // namespace gpuyard
