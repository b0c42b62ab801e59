#include "shim/view.h"

#include <algorithm>

namespace gpuyard::shim {

std::vector<int> View::cards() const {
  std::vector<int> indices;
  for (const auto& [place, fraction] : fractions) {
    if (indices.empty() || indices.back() != place.index) indices.push_back(place.index);
  }
  return indices;
}

bool View::shows(Place place) const {
  if (place.slot) return fractions.contains(place) || fractions.contains({place.index});
  return std::ranges::any_of(fractions, [&](const auto& held) { return held.first.index == place.index; });
}

bool View::has_instances() const {
  return std::ranges::any_of(fractions, [](const auto& held) { return held.first.slot.has_value(); });
}

bool View::has_parts() const {
  return std::ranges::any_of(fractions, [](const auto& held) { return held.first.slot || held.second; });
}

int View::card_at(std::size_t position, std::size_t count) const {
  // Another count means that `--id` was not heeded, so this is the whole machine.
  const std::vector<int> asked = cards();
  return count == asked.size() ? asked[position] : static_cast<int>(position);
}

std::optional<std::uint64_t> Share::figure(MemoryFigure which) const {
  if (which == MemoryFigure::kTotal) return total;
  if (which == MemoryFigure::kUsed) return used;
  if (which == MemoryFigure::kReserved) return 0;  // The driver's reserve is outside every booking.
  if (!total || !used) return std::nullopt;
  return *total - std::min(*total, *used);
}

std::optional<MemoryFigure> memory_figure(std::string_view name) {
  if (name == "total") return MemoryFigure::kTotal;
  if (name == "reserved") return MemoryFigure::kReserved;
  if (name == "used") return MemoryFigure::kUsed;
  if (name == "free") return MemoryFigure::kFree;
  return std::nullopt;
}

std::string with_figure(std::string_view value, const Share& share, MemoryFigure which, std::string_view missing) {
  const std::size_t digits = std::min(value.find_first_not_of("0123456789"), value.size());
  if (digits == 0) return std::string{value};
  const auto figure = share.figure(which);
  return figure ? fmt::format("{}{}", *figure, value.substr(digits)) : std::string{missing};
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

}  // namespace gpuyard::shim
