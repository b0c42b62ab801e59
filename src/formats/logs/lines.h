#pragma once

#include <iconv.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuyard {

constexpr std::size_t kLongestLogLine = 64U << 10U;
constexpr std::size_t kMostLogColumns = 512;

/// What is wrong with a log. Whoever knows the line's number puts it in front.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  throw Failure{fail(Fault::kInvalid, text, std::forward<Args>(args)...)};
}

/// The lines of a file or pipe as UTF-8, whichever way they end, through a buffer of fixed size.
class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd) {}

  /// Valid until the next call.
  std::optional<std::string_view> next();
  [[nodiscard]] std::size_t number() const { return number_; }
  /// The latest line ended with the input, not with a line break.
  [[nodiscard]] bool is_unfinished() const { return unfinished_; }

 private:
  bool refill();
  void take_utf16();

  int fd_;
  std::string raw_;
  std::string text_;
  std::size_t at_ = 0;
  std::size_t number_ = 0;
  char line_end_ = '\n';
  bool unfinished_ = false;
  std::unique_ptr<void, int (*)(iconv_t)> utf16_{nullptr, &::iconv_close};
};

/// Cuts a line into trimmed cells without their quotes. A space as `separator` stands for any run of blanks.
void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

}  // namespace gpuyard
