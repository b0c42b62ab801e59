#include "node/host/terminals.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/terminal_text.h"
#include "base/text.h"

namespace gpuyard {
namespace {

/// Only pseudo-terminals and virtual consoles: opening or closing a serial line can wait, and can reset what is on it.
std::optional<std::string> terminal_path(dev_t device) {
  constexpr unsigned kPseudoTerminals = 136;
  constexpr unsigned kConsoles = 4;
  constexpr unsigned kFirstSerialLine = 64;
  if (major(device) == kPseudoTerminals) return fmt::format("/dev/pts/{}", minor(device));
  if (major(device) == kConsoles && minor(device) < kFirstSerialLine) return fmt::format("/dev/tty{}", minor(device));
  return std::nullopt;
}

bool write_if_owned(dev_t device, Uid user, std::string_view line) {
  const auto path = terminal_path(device);
  struct stat status{};
  const auto is_theirs = [&] {
    return S_ISCHR(status.st_mode) && status.st_rdev == device && Uid{status.st_uid} == user;
  };
  if (!path || ::lstat(path->c_str(), &status) != 0 || !is_theirs()) return false;
  const UniqueFd terminal = open_file(*path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
  // The number may have passed to somebody else's login meanwhile.
  if (!terminal || ::fstat(terminal.get(), &status) != 0 || !is_theirs()) return false;
  // The terminal may be in raw mode, and in the middle of a line.
  std::string text = "\r\n";
  const std::string wrapped = wrapped_text(line, terminal_width(terminal.get()));
  for (const std::string_view piece : split(wrapped, '\n')) text.append(piece).append("\r\n");
  return ::write(terminal.get(), text.data(), text.size()) == std::ssize(text);
}

}  // namespace

bool tell_on_terminal(std::uint32_t device, Uid user, std::string_view line) {
  return write_if_owned(device, user, "gpuyard: " + printable(line));
}

}  // namespace gpuyard
