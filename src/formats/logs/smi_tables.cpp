#include "formats/logs/smi_tables.h"

#include "base/text.h"
#include "model/smi_table.h"

namespace gpuyard {
namespace {

/// Empty for `N/A`, `ERR!`, `Not Supported` and whatever else the driver says in a figure's place.
std::string_view figure_or_none(std::string_view text) { return starts_with_digit(text) ? text : ""; }

std::string_view first_word_of(std::string_view text) {
  text = trim(text);
  return text.substr(0, text.find(' '));
}

/// The figures on both sides of the slash in `P0  60W / 300W`.
std::pair<std::string_view, std::string_view> figures_by_slash(std::string_view cell) {
  const std::size_t slash = cell.find(" /");
  if (slash == std::string_view::npos) return {};
  const std::string_view left = trim(cell.substr(0, slash));
  return {figure_or_none(left.substr(left.rfind(' ') + 1)), figure_or_none(first_word_of(cell.substr(slash + 2)))};
}

}  // namespace

SmiTableReader::SmiTableReader(RowSink& sink, bool has_indices) : sink_(sink), has_indices_(has_indices) {
  sink_.begin({columns_listed(fmt::format("{},temperature.gpu,power.draw,power.limit,memory.used,memory.total,"
                                          "utilization.gpu",
                                          has_indices ? "index,name" : "-,-")),
               '|'});
}

void SmiTableReader::take(const LogLine& line) {
  const std::string_view text = trim(line.text);
  if (text.empty() && !line.may_lack_end) return;  // Some shells on Windows double the line breaks.
  const std::size_t bar = text.find('|');
  if (bar == std::string_view::npos || !text.ends_with('|')) {
    index_.clear();
    // A logger that was killed leaves part of a border before the next one's date.
    if (!text.ends_with("-+") && !line.may_lack_end) sink_.date_if_any(text, line.number);
    return;
  }
  const std::string_view row = text.substr(bar);
  const std::string_view first = trim(table_cell(row, 0));
  if (table_cell(row, 2).empty()) {
    index_.clear();  // A title or a process.
  } else if (first.find(" /") == std::string_view::npos) {
    take_card(first);
  } else {
    if (!has_indices_ || !index_.empty()) take_figures(row, text.substr(0, bar), line.number);
    index_.clear();
  }
}

/// `0  NVIDIA A10G   On`, or with `WDDM` or `TCC` on Windows.
void SmiTableReader::take_card(std::string_view cell) {
  const std::string_view index = first_word_of(cell);
  index_ = to_number<std::uint16_t>(index) ? index : "";
  const std::string_view rest = trim(cell.substr(index.size()));
  name_ = trim(rest.substr(0, rest.rfind(' ')));
}

void SmiTableReader::take_figures(std::string_view row, std::string_view prefix, std::size_t line) {
  if (!prefix.empty()) {
    // `ts` puts a date before each line. With a rank or a host there, the tables are of several machines.
    const auto time = time_of_cell(prefix);
    if (!time) return;
    sink_.date(*time, line);
  }
  const std::string_view first = trim(table_cell(row, 0));
  const std::string_view heat = first_word_of(first.substr(first_word_of(first).size()));
  const std::string_view load = first_word_of(table_cell(row, 2));
  const auto [power, power_limit] = figures_by_slash(first);
  const auto [used, total] = figures_by_slash(table_cell(row, 1));
  const std::array<std::string_view, 8> cells{
      index_, name_, heat.ends_with('C') ? figure_or_none(heat) : "", power, power_limit,
      used,   total, load.ends_with('%') ? figure_or_none(load) : ""};
  sink_.add(cells, line);
}

}  // namespace gpuyard
