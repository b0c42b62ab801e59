#include "shim/lists.h"

#include <algorithm>

#include "base/text.h"

namespace gpuyard::shim {
namespace {

constexpr std::string_view kComma = ", ";

std::string_view between(std::string_view line, std::string_view before, char after) {
  const std::size_t start = line.find(before);
  if (start == std::string_view::npos) return {};
  line.remove_prefix(start + before.size());
  return trim(line.substr(0, line.find(after)));
}

/// Calls `visit(line, place)` for each line of `-L`. Error messages have no place.
void walk_list(std::string_view list, const auto& visit) {
  std::optional<int> card;
  for (const std::string_view line : lines_of(list)) {
    std::optional<Place> place;
    if (line.starts_with("GPU ")) {
      card = to_number<int>(between(line, "GPU ", ':'));
      if (card) place = Place{*card};
    } else if (card && trim(line).starts_with("MIG ")) {
      place = Place{*card, to_number<int>(between(line, " Device ", ':'))};
    }
    visit(line, place);
  }
}

/// A row's cells, or none if it has too few. nvidia-smi quotes nothing, so spare commas belong to the name.
std::vector<std::string> cells_of(std::string_view row, const std::vector<std::string>& fields) {
  if (row.ends_with('\n')) row.remove_suffix(1);
  std::vector<std::string> cells;
  for (std::size_t comma = 0; (comma = row.find(kComma)) != std::string_view::npos;) {
    cells.emplace_back(row.substr(0, comma));
    row.remove_prefix(comma + kComma.size());
  }
  cells.emplace_back(row);
  auto name =
      std::ranges::find_if(fields, [](const auto& field) { return field == "name" || field == "process_name"; });
  const auto column = name - fields.begin();
  while (name != fields.end() && cells.size() > fields.size()) {
    const auto cell = cells.begin() + column;
    cell->append(kComma).append(cell[1]);
    cells.erase(cell + 1);
  }
  if (cells.size() < fields.size()) cells.clear();
  return cells;
}

}  // namespace

std::map<std::string, Place> places_in_list(std::string_view list) {
  std::map<std::string, Place> places;
  walk_list(list, [&](std::string_view line, std::optional<Place> place) {
    if (place) places.emplace(between(line, "(UUID: ", ')'), *place);
  });
  return places;
}

std::string rewrite_list(std::string_view list, const View& view) {
  std::string text;
  walk_list(list, [&](std::string_view line, std::optional<Place> place) {
    if (!place || view.shows(*place)) text += line;
  });
  return text;
}

std::string rewrite_gpu_query(std::string_view csv, const CsvLayout& layout, const View& view, const Shares& shares) {
  std::vector<std::string_view> rows = lines_of(csv);
  std::string text;
  if (layout.has_header && !rows.empty()) {
    text = rows.front();
    rows.erase(rows.begin());
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Place card{view.card_at(row, rows.size())};
    if (!view.shows(card)) continue;
    std::vector<std::string> cells = cells_of(rows[row], layout.fields);
    if (cells.empty()) {
      text += rows[row];
      continue;
    }
    const auto share = shares.find(card);
    for (std::size_t column = 0; column < layout.fields.size(); ++column) {
      const std::string_view field = layout.fields[column];
      const auto figure = field.starts_with("memory.") ? memory_figure(field.substr(7)) : std::nullopt;
      if (figure && share != shares.end()) cells[column] = with_figure(cells[column], share->second, *figure, "[N/A]");
      if (field == "count") cells[column] = std::to_string(view.card_count);
    }
    text += join(cells, kComma) + "\n";
  }
  return text;
}

std::string rewrite_process_query(std::string_view csv, const CsvLayout& layout, const View& view, bool drop_first) {
  const auto column = static_cast<std::size_t>(std::ranges::find(layout.fields, "pid") - layout.fields.begin());
  std::string text;
  bool is_header = layout.has_header;
  for (const std::string_view row : lines_of(csv)) {
    const std::vector<std::string> cells = cells_of(row, layout.fields);
    const auto pid = column < cells.size() ? to_number<std::int32_t>(cells[column]) : std::nullopt;
    if (!std::exchange(is_header, false) && !(pid && view.owns(Pid{*pid}))) continue;
    text += drop_first && cells.size() > 1 ? row.substr(row.find(kComma) + kComma.size()) : row;
  }
  return text;
}

}  // namespace gpuyard::shim
