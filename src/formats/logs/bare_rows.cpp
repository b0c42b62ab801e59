#include "formats/logs/bare_rows.h"

#include <algorithm>

#include "base/text.h"

namespace gpuyard {
namespace {

/// False for a line that is not mostly values.
bool split_values(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  split_cells(line, separator, cells);
  const auto is_labelled = [](std::string_view cell) {
    return cell.ends_with(':') || cell.find(": ") != std::string_view::npos || cell.find('=') != std::string_view::npos;
  };
  if (cells.empty() || cells.size() > kMostLogColumns ||
      2 * std::ranges::count_if(cells, starts_with_digit) < std::ssize(cells) ||
      std::ranges::any_of(cells, is_labelled))
    return false;
  const auto time = line.find(',') == std::string_view::npos ? time_of_date_line(line) : std::nullopt;
  return !time || time->other_numbers > 0;
}

/// How many values most lines have, or 0 if under a quarter of them agree.
std::size_t usual_cells(std::span<const LogLine> lines, char separator) {
  std::vector<std::string_view> cells;
  std::map<std::size_t, std::size_t> lines_by_cells;
  for (const LogLine& line : lines) {
    if (split_values(line.text, separator, cells)) ++lines_by_cells[cells.size()];
  }
  const auto usual = std::ranges::max_element(lines_by_cells, {}, [](const auto& entry) { return entry.second; });
  return usual == lines_by_cells.end() || 4 * usual->second < lines.size() ? 0 : usual->first;
}

BareRows survey_bare_rows(std::span<const LogLine> lines, char separator, std::size_t columns) {
  std::vector<std::string_view> cells;
  BareRows rows{.columns = std::vector<ColumnSurvey>(columns)};
  for (const LogLine& line : lines) {
    if (split_values(line.text, separator, cells) && cells.size() == columns) {
      if (rows.first_line == 0) rows.first_line = line.number;
      for (std::size_t at = 0; at < columns; ++at) rows.columns[at].see(cells[at], separator);
    } else if (const auto time = time_of_date_line(line.text)) {
      rows.has_date_lines |= time->of_day.has_value();
    }
  }
  return rows;
}

/// A column of zeros is one GPU's index, unless nothing else could be the load.
bool is_only_index(std::span<const ColumnSurvey> columns, std::size_t at) {
  const auto is_small_number = [](const ColumnSurvey& seen) { return seen.is_numbers() && seen.least < 9e8; };
  const auto rest = columns.subspan(at + 1);
  if (!is_small_number(columns[at]) || columns[at].most != 0 || !columns[at].unit.empty()) return false;
  return std::ranges::none_of(columns.first(at), is_small_number) && std::ranges::any_of(rest, may_be_load);
}

bool may_be_mebibytes(const ColumnSurvey& seen) {
  return seen.is_numbers() && seen.most < 4e5 && (seen.unit == "MiB" || (seen.unit.empty() && !seen.has_fractions));
}

/// The largest steady size is the card's.
bool is_card_size(std::span<const ColumnSurvey> columns, std::size_t at) {
  return may_be_mebibytes(columns[at]) && columns[at].distinct.size() == 1 && columns[at].most > 2000 &&
         std::ranges::none_of(
             columns,
             [&](const ColumnSurvey& other) { return may_be_mebibytes(other) && other.most > columns[at].most; }) &&
         std::ranges::count_if(columns, may_be_mebibytes) > 1;
}

/// A temperature keeps off both ends of the scale, and moves slowly.
bool is_load_like(const ColumnSurvey& seen) {
  return may_be_load(seen) && (seen.least < 20 || seen.most > 90 || seen.rise(1) > 10);
}

/// What a column looks like.
std::string_view likely_name(std::span<const ColumnSurvey> columns, std::size_t at) {
  const ColumnSurvey& seen = columns[at];
  const auto time = time_of_cell(seen.first);
  if (time && !time->of_day) return "date";
  if (seen.is_times() ||
      (seen.is_rising() && seen.falls == 0 && (seen.is_epoch() || (at == 0 && seen.rises.size() > 8))))
    return "timestamp";
  if (seen.first.starts_with("GPU-")) return "uuid";
  if (seen.is_index() || is_only_index(columns, at)) return "index";
  if (is_card_size(columns, at)) return "memory.total";
  const bool is_before_size = at + 1 < columns.size() && is_card_size(columns, at + 1);
  // No clock reaches 4,000 MHz.
  if (may_be_mebibytes(seen) && (!seen.unit.empty() || seen.most > (is_before_size ? 100 : 4000))) return "memory.used";
  const bool has_percent_signs = std::ranges::count(columns, "%", &ColumnSurvey::unit) > 0;
  if (may_be_load(seen) && seen.unit.empty() != has_percent_signs &&
      (has_percent_signs || is_load_like(seen) || std::ranges::none_of(columns.subspan(at + 1), is_load_like)))
    return "utilization.gpu";
  return seen.unit == "W" && seen.distinct.size() > 1 ? "power.draw" : "-";
}

}  // namespace

bool may_be_load(const ColumnSurvey& seen) {
  return seen.is_numbers() && !seen.is_times() && seen.least >= 0 && seen.most <= 100 &&
         (seen.unit.empty() || seen.unit == "%") && !seen.is_index();
}

std::optional<BareRows> bare_rows_in(std::span<const LogLine> lines) {
  constexpr std::size_t kLinesTried = 2000;
  lines = lines.first(std::min(lines.size(), kLinesTried));
  // `35 %` is one value.
  const auto is_unit = [](const ColumnSurvey& seen) {
    return seen.first == "%" || seen.first == "MiB" || seen.first == "W";
  };
  for (const char separator : {';', '\t', '|', ',', ' ', '\n'}) {
    const std::size_t columns = usual_cells(lines, separator);
    if (columns == 0 || (columns == 1 && separator != '\n')) continue;
    BareRows rows = survey_bare_rows(lines, separator, columns);
    if (std::ranges::none_of(rows.columns, is_unit)) return rows;
  }
  return std::nullopt;
}

std::optional<std::string> likely_flags(const BareRows& rows, const LogFacts& facts) {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < rows.columns.size(); ++at) {
    const std::string_view name = likely_name(rows.columns, at);
    names.emplace_back(std::ranges::count(names, name) > 0 ? "-" : name);
  }
  const Layout layout{columns_listed(join(names, ",")), ','};
  if (layout.channels.empty()) return std::nullopt;
  const bool has_times = layout.has(Role::kTime) || rows.has_date_lines || facts.interval;
  return columns_flag(layout.columns) + (has_times ? "" : " --interval 1s");
}

}  // namespace gpuyard
