#include "cli/output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/file.h"
#include "base/text.h"

namespace gpuyard {

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw Failure{fail_errno("cannot write the output")};
}

std::size_t text_width(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text.size();
  // fmt pads by display width, so what it adds to reach twice the bytes tells the width.
  const std::size_t room = 2 * text.size();
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

std::string padded(std::string_view text, std::size_t width) { return fmt::format("{:{}}", text, width); }

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    if (to_the_right_.back()) heading.erase(0, 1);
  }
  rows_.push_back(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::vector<std::size_t> Table::widths() const {
  std::vector<std::size_t> widths(to_the_right_.size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], text_width(row[column]));
  }
  return widths;
}

void Table::fit_terminal(std::initializer_list<std::string_view> dispensable) {
  winsize terminal{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) != 0 || terminal.ws_col == 0) return;
  for (const std::string_view heading : dispensable) {
    const std::vector<std::size_t> now = widths();
    if (std::reduce(now.begin(), now.end(), 2 * (now.size() - 1)) <= terminal.ws_col) return;
    const auto column = std::ranges::find(rows_.front(), heading) - rows_.front().begin();
    for (auto& row : rows_) row.erase(row.begin() + column);
    to_the_right_.erase(to_the_right_.begin() + column);
  }
}

std::string Table::text() const {
  const std::vector<std::size_t> widths = this->widths();
  std::string result;
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::size_t spare = widths[column] - text_width(row[column]);
      result.append(to_the_right_[column] ? spare : 0, ' ')
          .append(row[column])
          .append(to_the_right_[column] ? 2 : spare + 2, ' ');
    }
    result.erase(result.find_last_not_of(' ') + 1);
    result += '\n';
  }
  return result;
}

}  // namespace gpuyard
