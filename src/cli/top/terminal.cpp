#include "cli/top/terminal.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/file.h"
#include "cli/output.h"

namespace gpuyard::top {
namespace {

// The alternate screen, no cursor, and no wrapping: a character that is wider than we think then spoils only its line.
constexpr std::string_view kEnterScreen = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view kLeaveScreen = "\033[0m\033[?7h\033[?25h\033[?1049l";

/// What signal handlers need.
struct Held {
  termios before{};
  int wake_up = -1;  // Never closed, since threads may outlive the terminal.
  std::atomic<bool> is_taken;
  std::atomic<bool> should_suspend;
  std::atomic<bool> should_repaint;
};

Held& held() {
  static constinit Held state;
  return state;
}

void take_terminal() {
  // In the background, this waits to be brought back, so the modes read next are not those of a shell's prompt.
  ::tcdrain(STDIN_FILENO);
  if (!held().is_taken) ::tcgetattr(STDIN_FILENO, &held().before);
  termios modes = held().before;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes.c_iflag &= ~static_cast<tcflag_t>(IXON);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  held().is_taken = true;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  write_all(STDOUT_FILENO, kEnterScreen);
}

void give_terminal_back() {
  if (!held().is_taken.exchange(false)) return;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &held().before);
  write_all(STDOUT_FILENO, kLeaveScreen);
}

void on_fatal_signal(int number) {
  std::signal(number, SIG_DFL);
  // Neither a terminal that takes no output nor being in the background may keep us alive.
  std::signal(SIGTTOU, SIG_IGN);
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(2);
  give_terminal_back();
  std::raise(number);
}

void on_screen_signal(int number) {
  (number == SIGTSTP ? held().should_suspend : held().should_repaint) = true;
  Terminal::wake();
}

void catch_unless_ignored(int number, void (*handler)(int)) {
  if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
}

void suspend_process() {
  give_terminal_back();
  std::signal(SIGTSTP, SIG_DFL);
  std::raise(SIGTSTP);
  std::signal(SIGTSTP, on_screen_signal);
  held().should_repaint = true;
}

}  // namespace

std::optional<Size> terminal_size() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return std::nullopt;
  return Size{size.ws_col, size.ws_row};
}

Terminal::Terminal() {
  held().wake_up = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (held().wake_up < 0) throw Failure{fail_errno("cannot watch the terminal")};
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2,
                           SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS})
    catch_unless_ignored(number, on_fatal_signal);
  for (const int number : {SIGTSTP, SIGCONT, SIGWINCH}) catch_unless_ignored(number, on_screen_signal);
  take_terminal();
}

Terminal::~Terminal() { give_terminal_back(); }

void Terminal::wake() {
  const int number = errno;
  ::eventfd_write(held().wake_up, 1);
  errno = number;
}

void Terminal::show(std::vector<std::string> lines) {
  std::string output;
  for (std::size_t row = 0; row < lines.size(); ++row) {
    if (row >= shown_.size() || lines[row] != shown_[row])
      output += fmt::format("\033[{}H\033[K{}", row + 1, lines[row]);
  }
  // Terminals that know these brackets show the frame all at once.
  if (!output.empty()) print("\033[?2026h" + output + "\033[?2026l");
  shown_ = std::move(lines);
}

std::optional<std::string> Terminal::wait_for_keys(Duration patience) {
  std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN}, {held().wake_up, POLLIN}}};
  ::poll(watched.data(), watched.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count()));
  eventfd_t wakes = 0;
  ::eventfd_read(held().wake_up, &wakes);
  if (held().should_suspend.exchange(false)) suspend_process();
  if (held().should_repaint.exchange(false)) {
    // A shell resets the modes when its job is stopped, even by SIGSTOP.
    take_terminal();
    shown_.clear();
    return "";
  }
  if (watched[0].revents == 0) return "";
  std::array<char, 4096> typed{};
  const ssize_t size = ::read(STDIN_FILENO, typed.data(), typed.size());
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return "";
  return size > 0 ? std::optional{std::string(typed.data(), size)} : std::nullopt;
}

}  // namespace gpuyard::top
