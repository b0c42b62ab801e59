#include "cli/launch/relay.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/text.h"
#include "cli/launch/link.h"
#include "cli/launch/remote_start.h"

namespace gpuyard {
namespace {

// After the job's end, more than a full pipe holds: what it left running may write for ever.
constexpr int kLastReads = 32;

UniqueFd copy_of(int fd) { return UniqueFd{::fcntl(fd, F_DUPFD_CLOEXEC, 0)}; }

/// Both ends of the job's stdin, stdout and stderr, and of the holder's word with the relay.
struct Wiring {
  static constexpr std::size_t kHolder = 3;
  std::array<UniqueFd, 4> relays;
  std::array<UniqueFd, 4> jobs;

  explicit Wiring(const std::optional<TerminalKind>& terminal) {
    if (terminal) add_terminal(*terminal);
    for (std::size_t at = 0; at < jobs.size(); ++at) {
      if (jobs[at]) continue;
      std::array<int, 2> ends{};
      if ((at == kHolder ? ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                         : ::pipe2(ends.data(), O_CLOEXEC)) != 0)
        throw Failure{fail_errno("cannot open a pipe")};
      relays[at] = UniqueFd{ends[at == STDIN_FILENO ? 1 : 0]};
      jobs[at] = UniqueFd{ends[at == STDIN_FILENO ? 0 : 1]};
    }
    for (const UniqueFd& end : relays) stop_blocking(end.get());
  }

  void add_terminal(const TerminalKind& terminal) {
    const winsize size{terminal.size.rows, terminal.size.columns, 0, 0};
    int outer = -1;
    int inner = -1;
    if (::openpty(&outer, &inner, nullptr, nullptr, &size) != 0) throw Failure{fail_errno("cannot open a terminal")};
    termios modes{};
    ::tcgetattr(inner, &modes);
    modes.c_iflag |= IUTF8;
    modes.c_cc[VERASE] = terminal.erase_key;
    ::tcsetattr(inner, TCSANOW, &modes);
    relays = {copy_of(outer), UniqueFd{outer}};
    jobs = {copy_of(inner), UniqueFd{inner}, terminal.has_stderr ? copy_of(inner) : UniqueFd{}};
  }
};

[[noreturn]] void become_holder(const Order& order, Wiring wiring) {
  ::setsid();
  if (!order.submits()) ::prctl(PR_SET_PDEATHSIG, SIGHUP);
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) ::dup2(wiring.jobs[static_cast<std::size_t>(fd)].get(), fd);
  UniqueFd relay = std::move(wiring.jobs[Wiring::kHolder]);
  wiring.jobs = {};
  wiring.relays = {};
  if (order.terminal) {
    ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    ::setenv("TERM", order.terminal->name.c_str(), 1);
    if (const char* name = ::ttyname(STDIN_FILENO)) ::setenv("SSH_TTY", name, 1);
  }
  ::_exit(start_remote_job(order, std::move(relay)));
}

class Relay {
 public:
  Relay(Link& user, pid_t holder, std::array<UniqueFd, 4> ends, bool submits)
      : user_(user),
        holder_(holder),
        submits_(submits),
        ends_(std::move(ends)),
        news_(copy_of(ends_[Wiring::kHolder].get()), {}) {
    sigset_t child;
    ::sigemptyset(&child);
    ::sigaddset(&child, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &child, nullptr);
    endings_ = UniqueFd{::signalfd(-1, &child, SFD_NONBLOCK)};
  }

  void run() {
    int status = 0;
    while (::waitpid(holder_, &status, WNOHANG) == 0) {
      if (user_.closed()) return hang_up();
      step();
    }
    for (int read = 0; read < kLastReads; ++read) collect();
    user_.send(LinkFrame::kEnded, std::to_string(status));
    while (!user_.all_sent()) {
      pollfd writable = user_.writable();
      ::poll(&writable, 1, -1);
      user_.write();
    }
  }

 private:
  void step() {
    const auto output = [&](std::size_t at) { return pollfd{user_.all_sent() ? ends_[at].get() : -1, POLLIN, 0}; };
    std::array watched{pollfd{endings_.get(), POLLIN, 0},
                       user_.readable(),
                       user_.writable(),
                       news_.readable(),
                       pollfd{input_.empty() ? -1 : ends_[STDIN_FILENO].get(), POLLOUT, 0},
                       output(STDOUT_FILENO),
                       output(STDERR_FILENO)};
    ::poll(watched.data(), watched.size(), -1);
    if (std::string unused; watched.front().revents != 0) read_more(endings_.get(), unused);
    user_.read();
    while (const auto message = user_.next()) obey(*message);
    feed();
    user_.all_sent() ? collect() : collect_news();
    user_.write();
  }

  void obey(const Message& message) {
    if (message.frame == LinkFrame::kStart) {
      started_ = write_all(ends_[Wiring::kHolder].get(), "!");
    } else if (message.frame == LinkFrame::kInput) {
      input_ += message.body;
      input_ended_ = message.body.empty();
    } else if (message.frame == LinkFrame::kSignal) {
      // As on one machine, where the keys reach a command's children too.
      const int signal = to_number<int>(message.body).value_or(0);
      ::kill(signal == SIGINT || signal == SIGQUIT || signal == SIGHUP ? -holder_ : holder_, signal);
    } else if (message.frame == LinkFrame::kResize) {
      const auto wanted = from_json<WindowSize>(message.body);
      const winsize size{wanted.rows, wanted.columns, 0, 0};
      ::ioctl(ends_[STDOUT_FILENO].get(), TIOCSWINSZ, &size);
    } else if (message.frame == LinkFrame::kUnread) {
      ends_[message.body == "1" ? STDOUT_FILENO : STDERR_FILENO] = {};
    }
  }

  void feed() {
    UniqueFd& end = ends_[STDIN_FILENO];
    const std::size_t before = input_.size();
    if (before > 0 && !write_some(end.get(), input_)) end = {};
    if (input_.size() < before) user_.send(LinkFrame::kTaken, std::to_string(before - input_.size()));
    if (input_.empty() && input_ended_) end = {};
  }

  void collect_news() {
    news_.read();
    while (const auto message = news_.next()) user_.send(message->frame, message->body);
  }

  /// The holder's news goes out first, but is read last: then no output overtakes the word that the job has started.
  void collect() {
    std::array<std::string, 3> written;
    for (const std::size_t at : {1U, 2U}) {
      if (ends_[at] && !read_more(ends_[at].get(), written[at])) ends_[at] = {};
    }
    collect_news();
    if (!written[STDOUT_FILENO].empty()) user_.send(LinkFrame::kStdout, written[STDOUT_FILENO]);
    if (!written[STDERR_FILENO].empty()) user_.send(LinkFrame::kStderr, written[STDERR_FILENO]);
  }

  /// A holder that submits sees the relay go, and cancels a job that the user has not started.
  void hang_up() const {
    if (submits_) return;
    if (!started_) {
      ::kill(holder_, SIGKILL);
    } else {
      ::kill(-holder_, SIGHUP);
      ::kill(-holder_, SIGCONT);
    }
  }

  Link& user_;
  pid_t holder_;
  bool submits_;
  std::array<UniqueFd, 4> ends_;
  Link news_;
  UniqueFd endings_;
  std::string input_;
  bool input_ended_ = false;
  bool started_ = false;
};

std::optional<Order> await_order(Link& user) {
  while (!user.closed()) {
    pollfd readable = user.readable();
    ::poll(&readable, 1, -1);
    user.read();
    if (const auto message = user.next()) return from_json<Order>(message->body);
  }
  return std::nullopt;
}

}  // namespace

int serve_launch() {
  write_all(STDOUT_FILENO, kLaunchGreeting);
  std::optional<Link> user{std::in_place, copy_of(STDIN_FILENO), copy_of(STDOUT_FILENO)};
  const auto order = await_order(*user);
  if (!order) return 1;
  Wiring wiring{order->terminal};
  // A start-up file's `trap '' ...` would be inherited.
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_DFL);
  const pid_t holder = ::fork();
  if (holder < 0) throw Failure{fail_errno("cannot start a process")};
  if (holder == 0) {
    user.reset();
    become_holder(*order, std::move(wiring));
  }
  wiring.jobs = {};
  std::signal(SIGPIPE, SIG_IGN);
  Relay{*user, holder, std::move(wiring.relays), order->submits()}.run();
  return 0;
}

}  // namespace gpuyard
