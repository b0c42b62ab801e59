#pragma once

#include <algorithm>

#include "base/text.h"
#include "formats/logs/columns.h"
#include "formats/logs/lines.h"

namespace gpuyard {

/// Tells whether the last cell of a line that lacks its line break is whole, by what its column has held.
class LastCells {
 public:
  void see(std::string_view cell) {
    widest_ = std::max(widest_, cell.size());
    if (!cell.empty() || previous_.empty()) previous_ = cell;
    was_empty_ = cell.empty();
  }

  [[nodiscard]] bool is_whole(std::string_view cell, const LogColumn& column) const {
    const Role role = column.role;
    if (role >= Role::kUseless || (role >= Role::kName && role < Role::kReading) || cell == previous_) return true;
    if (cell.empty()) return was_empty_;
    if (role < Role::kReading || role >= Role::kThrottleMask || !starts_with_digit(cell))
      return (widest_ > 0 && cell.size() >= widest_) || cell.ends_with(']') || cell.ends_with("Active");
    if (!starts_with_digit(previous_)) return false;
    const std::string_view ending = after_whole_part(previous_);
    if (!ending.empty()) return after_whole_part(cell).size() >= ending.size();
    // No digit can follow 0, or a percentage over 10.
    if (info(column.channel).column.ends_with("_percent")) return cell == "0" || to_number<double>(cell) > 10;
    return cell == "0" || cell.size() >= widest_;
  }

 private:
  /// Decimals and the unit.
  static std::string_view after_whole_part(std::string_view cell) {
    return cell.substr(std::min(cell.find_first_not_of("0123456789"), cell.size()));
  }

  std::string previous_;
  std::size_t widest_ = 0;
  bool was_empty_ = false;
};

}  // namespace gpuyard
