#pragma once

#include <poll.h>

#include "base/file.h"

// One ssh connection carries a launch from the booking to the exit status. ssh alone would mix a start-up file's
// banner into stdout, pass no signal on without a terminal, and not tell a refusal from a command's own status.

namespace gpuyard {

/// The far side's first words. Whatever comes before them is a banner.
constexpr std::string_view kLaunchGreeting = "\ngpuyard launch 1\n";
/// How much stdin may be on its way, so that a command that reads none holds up no signal.
constexpr std::size_t kInputWindow = std::size_t{1} << 20U;

/// Unknown ones are skipped, so more can be added.
enum class LinkFrame : char {
  // To the host.
  kOrder = 'O',
  kStart = 'S',  // Nothing runs before this, so until then another host may be tried.
  kInput = 'I',  // Empty at the end of stdin.
  kSignal = 'K',
  kResize = 'W',
  kUnread = 'U',  // The kStdout or kStderr that nobody reads any more.
  // From it.
  kNote = 'n',
  kInLine = 'l',
  kFault = 'f',  // The code of the kRefused that follows.
  kRefused = 'r',
  kGranted = 'g',
  kStarted = 's',
  kStdout = '1',
  kStderr = '2',
  kTaken = 't',  // How many bytes of stdin.
  kEnded = 'e',  // The wait status.
};

struct Message {
  LinkFrame frame{};
  std::string body;
};

/// The frame's letter, the body's length as eight hexadecimal digits, and the body.
std::string framed(LinkFrame frame, std::string_view body = "");

/// Appends what one read gives, if anything. False at the end, or on an error.
bool read_more(int fd, std::string& bytes);
/// Takes off the front what one write accepts, if anything. False on an error.
bool write_some(int fd, std::string& bytes);
void stop_blocking(int fd);

/// Messages both ways, without ever blocking.
class Link {
 public:
  Link(UniqueFd from, UniqueFd to, std::string_view greeting = "");

  void send(LinkFrame frame, std::string_view body = "") { outgoing_ += framed(frame, body); }
  void write();
  void read();
  /// The next that has been read in full.
  std::optional<Message> next();

  [[nodiscard]] pollfd readable() const { return {from_.get(), POLLIN, 0}; }
  [[nodiscard]] pollfd writable() const { return {all_sent() ? -1 : to_.get(), POLLOUT, 0}; }
  [[nodiscard]] bool all_sent() const { return outgoing_.empty(); }
  [[nodiscard]] bool greeted() const { return greeting_.empty(); }
  /// Nothing more will be read.
  [[nodiscard]] bool closed() const { return !from_; }

 private:
  UniqueFd from_;
  UniqueFd to_;
  std::string_view greeting_;
  std::string incoming_;
  std::string outgoing_;
};

}  // namespace gpuyard
