#include "formats/logs/smi_tables.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/home_made.h"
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

std::string_view without_decoration(std::string_view text) {
  constexpr std::string_view kDecoration = " \t=-*#[]<>:|";
  text.remove_prefix(std::min(text.find_first_not_of(kDecoration), text.size()));
  return text.substr(0, text.find_last_not_of(kDecoration) + 1);
}

/// `== Node 1 ==`, or what `hostname` prints. The survey keeps it only if every table has one, and they differ.
std::string_view host_in_banner(std::string_view text) {
  const std::string_view label = without_decoration(text);
  const auto spaces = std::ranges::count(label, ' ');
  const bool is_name = spaces == 0 && !starts_with_digit(label) && std::ranges::any_of(label, is_digit);
  return (mentions_a_machine(label) && spaces <= 2) || is_name ? label : "";
}

}  // namespace

SmiTableReader::SmiTableReader(RowSink& sink, bool has_indices) : sink_(sink), has_indices_(has_indices) {
  std::vector<LogColumn> named =
      columns_listed(fmt::format("{},temperature.gpu,power.draw,power.limit,memory.used,memory.total,utilization.gpu",
                                 has_indices ? "index,name" : "-,-"));
  named.push_back(taken_for("node", {.written = "the label of each table"}));
  sink_.begin({std::move(named), '|'});
}

void SmiTableReader::take_text(std::string_view text, const LogLine& line) {
  index_.clear();
  if (text.ends_with("-+") || line.may_lack_end) return;
  if (std::exchange(has_figures_, false)) banner_.clear();
  // A logger that was killed leaves part of a border before the next one's date, so a date may follow anything.
  if (const auto time = time_of_date_line(text)) return sink_.date(*time, line.number);
  if (const std::string_view host = host_in_banner(text); !host.empty()) banner_ = host;
}

void SmiTableReader::take(const LogLine& line) {
  const std::string_view text = trim(line.text);
  if (text.empty() && !line.may_lack_end) return;  // Some shells on Windows double the line breaks.
  std::size_t bar = text.find('|');
  if (bar == std::string_view::npos || !text.ends_with('|')) return take_text(text, line);
  if (bar > 0 && text.substr(bar).starts_with("| |")) bar += 2;  // docker compose ends its label with a bar.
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
  // `ts` puts a date before each line, and `srun -l` or pdsh the machine.
  const auto time = prefix.empty() ? std::nullopt : time_of_date_line(prefix);
  if (time) sink_.date(*time, line);
  const std::string_view host = prefix.empty() || time ? std::string_view{banner_} : without_decoration(prefix);
  has_figures_ = true;
  const std::string_view first = trim(table_cell(row, 0));
  const std::string_view heat = first_word_of(first.substr(first_word_of(first).size()));
  const std::string_view load = first_word_of(table_cell(row, 2));
  const auto [power, power_limit] = figures_by_slash(first);
  const auto [used, total] = figures_by_slash(table_cell(row, 1));
  const std::array<std::string_view, 9> cells{
      index_, name_, heat.ends_with('C') ? figure_or_none(heat) : "", power, power_limit,
      used,   total, load.ends_with('%') ? figure_or_none(load) : "", host};
  sink_.add(cells, line);
}

}  // namespace gpuyard
