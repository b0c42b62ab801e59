#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text_file.h"

namespace gpuyard {

constexpr std::size_t kLongestLogLine = 64U << 10U;
constexpr std::size_t kMostLogColumns = 512;

/// What is wrong with a log. Whoever knows the line's number puts it in front.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  throw Failure{fail(Fault::kInvalid, text, std::forward<Args>(args)...)};
}

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text.front()); }

struct LogLine {
  std::string_view text;
  std::size_t number = 0;
  bool may_lack_start = false;  // It follows a hole.
  bool may_lack_end = false;    // A hole or the end of the input came in place of its line break.
};

/// The lines of a file or pipe without colours or hard spaces, whichever way they end, through a buffer of fixed size.
/// A hole is a run of NUL bytes, which a crash, a second writer or logrotate leaves. It parts a line in two.
class LineReader {
 public:
  explicit LineReader(int fd) : source_(fd) {}

  /// Valid until the next call.
  std::optional<LogLine> next();
  [[nodiscard]] std::optional<std::string> remark() const;

 private:
  bool refill();
  void shrink_holes(std::size_t from);
  std::string_view plain_text_of(std::string_view line);

  TextReader source_;
  std::string text_;  // Each hole is one NUL here.
  std::string plain_;
  std::size_t at_ = 0;
  std::size_t number_ = 1;
  char line_end_ = '\n';
  bool has_begun_ = false;
  bool needs_plain_ = false;
  bool follows_hole_ = false;
  std::size_t hole_size_ = 0;  // Of the one that the input is in.
  std::size_t nul_bytes_ = 0;
  std::size_t first_hole_ = 0;  // Its line.
};

/// As a separator, two blanks or more: columns that are lined up, with single blanks within their names or values.
constexpr char kWideGap = '\v';

/// Cuts a line into trimmed cells without their quotes. A space as `separator` stands for any run of blanks.
void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

}  // namespace gpuyard
