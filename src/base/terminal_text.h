#pragma once

#include <limits>
#include <string>
#include <string_view>

// Fits text to a terminal. Text for a pipe or a file keeps its lines, since programs may read it.

namespace gpuyard {

constexpr std::size_t kAnyWidth = std::numeric_limits<std::size_t>::max();
/// For text that is wrapped wherever it goes.
constexpr std::size_t kUsualWidth = 80;

/// The columns of the terminal that `fd` is, or kAnyWidth if it is none or does not tell.
std::size_t terminal_width(int fd);

/// Columns that a terminal gives to UTF-8 text.
std::size_t text_width(std::string_view text);
std::string padded(std::string_view text, std::size_t width);
/// Printable `text`, cut and ended with `...` if it is wider than `width`, which must be at least 4.
std::string shortened(std::string_view text, std::size_t width);

/// Breaks one line at spaces, and indents the new lines by `indent`. What a user would copy is never broken, even if
/// it is too wide: a link, a path, or a command between backticks.
std::string wrapped_line(std::string_view line, std::size_t width, std::size_t indent);
/// The same for each line. The rest of a row goes under its last column, and a command after `$ ` stays whole.
std::string wrapped_text(std::string_view text, std::size_t width);

}  // namespace gpuyard
