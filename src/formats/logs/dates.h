#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace gpuyard {

/// Which part of 03/02/26 is which.
enum class DateOrder : std::uint8_t { kMonthFirst, kDayFirst, kYearFirst };

constexpr std::array<std::string_view, 3> kDateOrderNames{"month-first", "day-first", "year-first"};

/// The day that a date is in each order, if any. Most dates are the same in all.
using ShownDate = std::array<std::optional<std::chrono::sys_days>, kDateOrderNames.size()>;

/// A date, a time of day or both, as people and `date` write them.
struct ShownTime {
  std::optional<ShownDate> date;
  std::optional<Duration> of_day;
  std::optional<Duration> zone;
  std::string zone_word;  // Whatever follows the time of day, in lower case.
  bool lacks_year = false;
  std::size_t other_numbers = 0;  // In the text around it.
  std::size_t other_words = 0;
};

/// How far clocks are put forward when their zone's name changes, as from `cst` to `cdt`. 0 for any other two words.
Duration summer_time_change(std::string_view from, std::string_view to);

/// A text that is a time and no more.
std::optional<ShownTime> time_of_cell(std::string_view text);

/// A date with its time may have anything around it, as in a banner. Epoch seconds, or half of one, stand alone.
std::optional<ShownTime> time_of_date_line(std::string_view text);

}  // namespace gpuyard
