#include "formats/logs/header.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/home_made.h"

namespace gpuyard {
namespace {

/// The columns of a header's cells: those of known names, and home-made ones whose meaning is plain.
std::vector<LogColumn> columns_of_header(std::span<const std::string_view> names) {
  std::vector<LogColumn> named;
  named.reserve(names.size());
  for (const std::string_view name : names) named.push_back(column_named(name));
  // A number is a value, so this is a row with words in it.
  const auto is_number = [](std::string_view name) {
    return to_number<double>(name.substr(0, name.find_first_of("% ")));
  };
  if (std::ranges::none_of(names, [&](std::string_view name) { return starts_with_digit(name) && is_number(name); }))
    read_home_made_names(named);
  return named;
}

}  // namespace

std::optional<Layout> layout_of_header(const LogLine& line, std::size_t fewest) {
  std::string_view text = line.text.substr(line.text.starts_with('#') ? 1 : 0);
  // cmd.exe and `set -x` echo the command, which names the columns even with noheader.
  constexpr std::string_view kQuery = "--query-gpu=";
  if (const std::size_t query = text.find(kQuery); query != std::string_view::npos) {
    text.remove_prefix(query + kQuery.size());
    text = text.substr(0, text.find(' '));
  }
  std::optional<Layout> best;
  std::vector<std::string_view> cells;
  for (const char separator : {',', ';', '\t', '|', kWideGap, ' '}) {
    // Names with spaces in them are not to be taken apart.
    const bool by_blanks = separator == ' ' || separator == kWideGap;
    if (by_blanks && best && (best->columns.size() > 1 || best->columns[0].is_home_made)) break;
    split_cells(text, separator, cells);
    if (cells.size() > kMostLogColumns) refuse("has {} columns; the limit is {}", cells.size(), kMostLogColumns);
    if (cells.size() == 1 && separator != ',') continue;
    std::vector<LogColumn> named = columns_of_header(cells);
    const auto known = static_cast<std::size_t>(
        std::ranges::count_if(named, [](const LogColumn& column) { return column.role < Role::kUseless; }));
    // A sentence may well have `GPU` and `time` in it.
    const auto unknown = static_cast<std::size_t>(std::ranges::count(named, Role::kUnknown, &LogColumn::role));
    const bool is_prose = 3 * unknown > named.size() || std::ranges::any_of(cells, starts_with_digit) ||
                          text.find(':') != std::string_view::npos;
    if (known < fewest || (by_blanks && is_prose)) continue;
    // dmon's widest names are one blank apart, so wide gaps count only where they keep a name together.
    const auto is_joined = [](const LogColumn& column) {
      return column.role < Role::kUseless && column.written.find(' ') != std::string::npos;
    };
    if (separator == kWideGap && std::ranges::none_of(named, is_joined)) continue;
    best.emplace(std::move(named), separator, line.number);
    fewest = known + 1;
  }
  return best;
}

bool is_header_of_processes(std::string_view line) {
  const std::string lower = lower_case(line);
  const auto has = [&](std::string_view word) { return lower.find(word) != std::string::npos; };
  if (!has("pid")) return false;
  return (has(" type ") && has(" command")) ||
         ((has("used_gpu_memory") || has("used_memory") || has("process_name")) && !has("util"));
}

}  // namespace gpuyard
