#include "formats/logs/wide_rows.h"

#include <algorithm>
#include <set>

namespace gpuyard {

std::optional<WideRows> WideRows::of(const Layout& wide) {
  std::set<int> gpus;
  for (const LogColumn& column : wide.columns) {
    if (column.gpu && column.role < Role::kUseless) gpus.insert(*column.gpu);
  }
  if (gpus.empty()) return std::nullopt;
  const auto is_like = [](const LogColumn& one, const LogColumn& other) {
    return one.role == other.role && one.channel == other.channel && one.scale == other.scale;
  };
  std::vector<LogColumn> narrow;
  for (LogColumn column : wide.columns) {
    // A reading of no GPU in particular is a sum or a mean of them.
    const bool is_of_all =
        !column.gpu && (column.role == Role::kGpu || (column.role >= Role::kReading && info(column.channel).of_gpu));
    const bool is_new = std::ranges::none_of(narrow, [&](const LogColumn& other) { return is_like(column, other); });
    if (column.role < Role::kUseless && !is_of_all && is_new) narrow.push_back(std::move(column));
  }
  narrow.push_back(column_named("gpu"));
  WideRows rows{Layout{narrow, wide.separator, wide.line}};
  narrow.pop_back();
  for (const int gpu : gpus) {
    rows.indices_.push_back(std::to_string(gpu));
    auto& places = rows.places_.emplace_back();
    for (const LogColumn& column : narrow) {
      const auto found = std::ranges::find_if(wide.columns, [&](const LogColumn& other) {
        return is_like(column, other) && other.gpu == (column.gpu ? std::optional{gpu} : std::nullopt);
      });
      places.push_back(found == wide.columns.end()
                           ? std::nullopt
                           : std::optional{static_cast<std::size_t>(found - wide.columns.begin())});
    }
  }
  return rows;
}

std::span<const std::string_view> WideRows::row_of(std::size_t gpu, std::span<const std::string_view> cells) {
  row_.clear();
  for (const std::optional<std::size_t>& place : places_[gpu]) row_.push_back(place ? cells[*place] : "");
  row_.push_back(indices_[gpu]);
  return row_;
}

}  // namespace gpuyard
