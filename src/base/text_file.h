#pragma once

#include <iconv.h>

#include <memory>
#include <optional>
#include <string>

namespace gpuyard {

/// The one way from the bytes of a file that a person may have saved to UTF-8 text. The byte order mark alone says what
/// they are: UTF-16, as PowerShell and Notepad write it, or else UTF-8. The text has no such marks, not even those
/// that joined files have in the middle.
class TextReader {
 public:
  explicit TextReader(int fd) : fd_(fd) {}

  /// Appends the next block's text. False on failure, with errno set: EILSEQ for damaged UTF-16.
  [[nodiscard]] bool read_into(std::string& text);
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  bool fill();

  int fd_;
  std::string bytes_;  // Between calls, the start of a character that the block cut.
  bool has_begun_ = false;
  bool has_ended_ = false;
  std::unique_ptr<void, int (*)(iconv_t)> from_utf16_{nullptr, &::iconv_close};
};

/// At most `limit` bytes of text from the start of a file. Nothing on failure, with errno set.
std::optional<std::string> read_text(int fd, std::size_t limit = 1U << 20U);
std::optional<std::string> read_text_file(const std::string& path, std::size_t limit = 1U << 20U);

}  // namespace gpuyard
