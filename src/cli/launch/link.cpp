#include "cli/launch/link.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>

namespace gpuyard {
namespace {

constexpr std::size_t kFrameHead = 9;
// An order with the longest command line that Linux takes.
constexpr std::size_t kLongestBody = std::size_t{16} << 20U;

bool may_try_again() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

std::string framed(LinkFrame frame, std::string_view body) {
  return fmt::format("{}{:08x}{}", static_cast<char>(frame), body.size(), body);
}

bool read_more(int fd, std::string& bytes) {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init): only what is read is used.
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && may_try_again());
}

bool write_some(int fd, std::string& bytes) {
  const ssize_t count = ::write(fd, bytes.data(), bytes.size());
  if (count > 0) bytes.erase(0, static_cast<std::size_t>(count));
  return count >= 0 || may_try_again();
}

void stop_blocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

Link::Link(UniqueFd from, UniqueFd to, std::string_view greeting)
    : from_(std::move(from)), to_(std::move(to)), greeting_(greeting) {
  stop_blocking(from_.get());
  stop_blocking(to_.get());
}

void Link::write() {
  if (!all_sent() && !write_some(to_.get(), outgoing_)) outgoing_.clear();
}

void Link::read() {
  if (!read_more(from_.get(), incoming_)) from_ = {};
  if (greeted()) return;
  if (const std::size_t at = incoming_.find(greeting_); at != std::string::npos) {
    incoming_.erase(0, at + std::exchange(greeting_, "").size());
  } else if (incoming_.size() > greeting_.size()) {
    incoming_.erase(0, incoming_.size() - greeting_.size());
  }
}

std::optional<Message> Link::next() {
  if (!greeted() || incoming_.size() < kFrameHead) return std::nullopt;
  std::size_t size = 0;
  const char* const head_end = incoming_.data() + kFrameHead;
  if (std::from_chars(incoming_.data() + 1, head_end, size, 16).ptr != head_end || size > kLongestBody) {
    from_ = {};
    incoming_.clear();
  }
  if (incoming_.size() < kFrameHead + size) return std::nullopt;
  Message message{LinkFrame{incoming_.front()}, incoming_.substr(kFrameHead, size)};
  incoming_.erase(0, kFrameHead + size);
  return message;
}

}  // namespace gpuyard
