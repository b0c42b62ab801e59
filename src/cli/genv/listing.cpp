#include "cli/genv/listing.h"

#include "cli/output.h"
#include "formats/genv_state.h"

namespace gpuyard {
namespace {

/// `0 seconds ago`, `2 weeks ago`
std::string genv_age_text(Duration age) {
  constexpr auto kUnits = std::to_array<std::pair<Duration, std::string_view>>(
      {{24h * 7, "week"}, {24h, "day"}, {1h, "hour"}, {1min, "minute"}, {1s, "second"}});
  for (const auto& [length, name] : kUnits) {
    if (age >= length) return counted(static_cast<std::size_t>(age / length), name) + " ago";
  }
  return "0 seconds ago";
}

std::string with_codes_for(std::string_view letters, std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letters.find(letter) == std::string_view::npos) {
      result += letter;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<int>(letter));
    }
  }
  return result;
}

std::string aligned_listing(std::span<const ListingColumn> columns, std::vector<ListingRow> rows) {
  std::vector<std::size_t> widths;
  for (const ListingColumn& column : columns) {
    std::size_t longest = 0;
    for (ListingRow& row : rows) {
      std::string& cell = row[widths.size()];
      cell = printable(cell);
      longest = std::max(longest, text_width(cell));
    }
    widths.push_back(longest < column.width ? column.width : longest + 2);
  }
  std::string text;
  for (const ListingRow& row : rows) {
    for (std::size_t at = 0; at + 1 < row.size(); ++at) text += padded(row[at], widths[at]);
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace

void Listing::declare(Arguments& arguments) {
  arguments.option("--format", "tui|csv", format_, "A table (the default), or cells joined by commas");
  arguments.flag("--no-header", no_header_, "Leave out the headings");
  arguments.flag("--timestamp", timestamp_, "Show dates and times, not how long ago");
  arguments.flag("--json", json_, "Print JSON");
}

void Listing::check(const Arguments& arguments) const {
  if (format_) choose_word(arguments, "--format", *format_, std::to_array<std::string_view>({"tui", "csv"}));
}

std::string Listing::time_text(WallTime time, WallTime now) const {
  return timestamp_ ? genv_time_text(time) : genv_age_text(now - time);
}

std::string Listing::text(std::span<const ListingColumn> columns, std::vector<ListingRow> rows) const {
  if (!no_header_) {
    ListingRow& headings = *rows.emplace(rows.begin());
    for (const ListingColumn& column : columns) headings.emplace_back(column.heading);
  }
  if (format_ != "csv") return aligned_listing(columns, std::move(rows));
  std::string text;
  for (const ListingRow& row : rows) text += comma_line(row);
  return text;
}

std::string comma_line(std::span<const std::string> cells) {
  std::vector<std::string> safe;
  for (const std::string& cell : cells) {
    const bool is_formula = trim(cell).find_first_of("=+-@") == 0;
    // Some spreadsheets split at semicolons.
    safe.push_back((is_formula ? "'" : "") + with_codes_for(",;\"", printable(cell)));
  }
  return join(safe, ",") + "\n";
}

std::string list_item(std::string_view text) { return with_codes_for(" +", text); }

}  // namespace gpuyard
