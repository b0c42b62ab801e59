#include "cli/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::size_t kGap = 2;
// Other columns are left out rather than have the last one wrapped narrower than the first of these.
constexpr std::size_t kRoomyLastColumn = 32;
constexpr std::size_t kNarrowestLastColumn = 20;
// Names are cut to the first of these before a column is left out, and to the second after.
constexpr std::size_t kRoomyName = 16;
constexpr std::size_t kNarrowestName = 10;

}  // namespace

Table::Table(const std::vector<std::string>& headings, std::vector<std::string> dispensable)
    : dispensable_(std::move(dispensable)) {
  std::vector<std::string> cells;
  for (const std::string& heading : headings) {
    const Column& column = columns_.emplace_back(
        Column{.cell = cells.size(), .to_the_right = heading.starts_with('>'), .may_be_cut = heading.starts_with('~')});
    cells.push_back(heading.substr(column.to_the_right || column.may_be_cut ? 1 : 0));
  }
  add(std::move(cells));
}

void Table::add(std::vector<std::string> cells, std::string_view link) {
  cells.resize(columns_.size());
  for (Column& column : columns_) {
    cells[column.cell] = printable(cells[column.cell]);
    column.width = std::max(column.width, text_width(cells[column.cell]));
  }
  rows_.push_back({.cells = std::move(cells), .link = printable(link)});
}

void Table::continue_row(std::string_view more) {
  const std::string& added = rows_.back().more.emplace_back(printable(more));
  columns_.back().width = std::max(columns_.back().width, text_width(added));
}

std::vector<Table::Column> Table::columns_within(std::size_t width) const {
  std::vector<Column> columns = columns_;
  const auto fits = [&](std::size_t room_for_last) {
    std::size_t needed =
        columns.back().to_the_right ? columns.back().width : std::min(columns.back().width, room_for_last);
    for (std::size_t at = 0; at + 1 < columns.size(); ++at) needed += columns[at].width + kGap;
    return needed <= width;
  };
  const auto cut_names = [&](std::size_t narrowest, std::size_t room_for_last) {
    while (!fits(room_for_last)) {
      Column& widest =
          *std::ranges::max_element(columns, {}, [](const Column& one) { return one.may_be_cut ? one.width : 0; });
      if (!widest.may_be_cut || widest.width <= narrowest) return;
      --widest.width;
    }
  };
  cut_names(kRoomyName, kRoomyLastColumn);
  for (const std::string& heading : dispensable_) {
    if (fits(kRoomyLastColumn)) break;
    std::erase_if(columns, [&](const Column& one) { return rows_.front().cells[one.cell] == heading; });
  }
  cut_names(kNarrowestName, kNarrowestLastColumn);
  return fits(kNarrowestLastColumn) ? columns : std::vector<Column>{};
}

std::string Table::row_text(const Row& row, const std::vector<Column>& columns, std::size_t width) {
  std::string line;
  std::size_t last_starts = 0;
  for (const Column& column : columns) {
    last_starts = text_width(line);
    const std::string& whole = row.cells[column.cell];
    const std::string cell = column.may_be_cut ? shortened(whole, column.width) : whole;
    const std::size_t spare = column.width - text_width(cell);
    line.append(column.to_the_right ? spare : 0, ' ')
        .append(cell)
        .append(column.to_the_right ? kGap : spare + kGap, ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  std::string text = text_width(line) > width ? wrapped_line(line, width, last_starts) : line;
  for (const std::string& more : row.more)
    text += width == kAnyWidth ? "; " + more
                               : "\n" + wrapped_line(std::string(last_starts, ' ') + more, width, last_starts);
  return text + (row.link.empty() ? "\n" : fmt::format("\n  {}\n", row.link));
}

std::string Table::list_text(std::size_t width) const {
  const std::vector<std::string>& headings = rows_.front().cells;
  const std::size_t indent = std::ranges::max(headings, {}, &std::string::size).size() + kGap;
  std::string text;
  const auto add_line = [&](std::string_view heading, const std::string& cell) {
    text += wrapped_line(padded(heading, indent) + cell, width, indent) + "\n";
  };
  for (const Row& row : std::span{rows_}.subspan(1)) {
    if (!text.empty()) text += '\n';
    for (const Column& column : columns_) {
      const std::string& cell = row.cells[column.cell];
      const std::size_t room = std::max(width, indent + kNarrowestName) - indent;
      if (!cell.empty() && cell != "-")
        add_line(headings[column.cell], column.may_be_cut ? shortened(cell, room) : cell);
    }
    for (const std::string& more : row.more) add_line("", more);
    if (!row.link.empty()) text += row.link + "\n";
  }
  return text;
}

std::string Table::text(std::size_t width) const {
  const std::vector<Column> columns = columns_within(width);
  if (columns.empty()) return list_text(width);
  std::string text;
  for (const Row& row : rows_) text += row_text(row, columns, width);
  return text;
}

}  // namespace gpuyard
