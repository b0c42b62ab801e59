#include "base/terminal_text.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace gpuyard {
namespace {

/// Whether the space at `at` stands between a figure and its unit.
bool is_before_a_unit(std::string_view line, std::size_t at) {
  constexpr auto kUnits = std::to_array<std::string_view>({"%", "s", "W", "MB", "GB", "KiB", "MiB", "GiB"});
  const std::string_view next = line.substr(at + 1, line.find_first_of(" ,.;:)", at + 1) - (at + 1));
  return at > 0 && std::isdigit(static_cast<unsigned char>(line[at - 1])) != 0 && std::ranges::count(kUnits, next) > 0;
}

/// The length of the spaces that `line` starts with and of the word after them. A command between backticks counts as
/// one word, and so does a figure with its unit.
std::size_t first_word_end(std::string_view line) {
  std::size_t at = std::min(line.find_first_not_of(' '), line.size());
  while (at < line.size() && (line[at] != ' ' || is_before_a_unit(line, at))) {
    const std::size_t closing = line[at] == '`' ? line.find('`', at + 1) : std::string_view::npos;
    at = (closing == std::string_view::npos ? at : closing) + 1;
  }
  return at;
}

/// As many whole characters as fit.
std::string start_within(std::string_view text, std::size_t width) {
  constexpr std::size_t kLongestCharacter = 4;
  std::size_t end = std::min(text.size(), kLongestCharacter * width);
  const auto is_inside_a_character = [&] {
    return end < text.size() && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80U;
  };
  while (end > 1 && (is_inside_a_character() || text_width(text.substr(0, end)) > width)) --end;
  return std::string{text.substr(0, end)};
}

/// Where the last column of a row starts, if that leaves it room; two spaces part the columns. Otherwise a little
/// further in than the line itself.
std::size_t hanging_indent(std::string_view line, std::size_t width) {
  constexpr std::size_t kLeastRoom = 16;
  const std::size_t margin = line.find_first_not_of(' ');
  const std::size_t gap = line.rfind("  ");
  if (gap != std::string_view::npos && gap > margin) {
    if (const std::size_t column = text_width(line.substr(0, gap + 2)); column + kLeastRoom <= width) return column;
  }
  return std::min(margin + 2, width / 2);
}

}  // namespace

std::size_t terminal_width(int fd) {
  winsize size{};
  return ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kAnyWidth;
}

std::size_t text_width(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text.size();
  // fmt pads by display width, so what it adds to reach twice the bytes tells the width.
  const std::size_t room = 2 * text.size();
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

std::string padded(std::string_view text, std::size_t width) { return fmt::format("{:{}}", text, width); }

std::string shortened(std::string_view text, std::size_t width) {
  std::string shown = printable(text);
  if (text_width(shown) <= width) return shown;
  return start_within(shown, width - 3) + "...";
}

std::string wrapped_line(std::string_view line, std::size_t width, std::size_t indent) {
  constexpr std::size_t kLeastPiece = 8;
  std::string result;
  std::size_t used = 0;
  while (!line.empty()) {
    std::string_view word = line.substr(0, first_word_end(line));
    line.remove_prefix(word.size());
    if (used > indent && used + text_width(word) > width) {
      word = trim(word);
      result.append("\n").append(indent, ' ');
      used = indent;
    }
    // Only a name is that long, unless it is something to copy.
    while (used + text_width(word) > width && used + kLeastPiece <= width && word.find_first_of("`/") == word.npos) {
      const std::string piece = start_within(word, width - used);
      result.append(piece).append("\n").append(indent, ' ');
      word.remove_prefix(piece.size());
      used = indent;
    }
    result += word;
    used += text_width(word);
  }
  return result;
}

std::string wrapped_text(std::string_view text, std::size_t width) {
  if (text.size() <= width) return std::string{text};
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const bool stays = text_width(line) <= width || trim(line).empty() || trim(line).starts_with("$ ");
    result += stays ? std::string{line} : wrapped_line(line, width, hanging_indent(line, width));
    if (line.size() < text.size()) result += '\n';
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return result;
}

}  // namespace gpuyard
