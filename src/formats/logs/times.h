#pragma once

#include "base/time.h"

namespace gpuyard {

/// Stands in for the day of a log that names none.
WallTime unknown_day();

/// Reads a log's times. `parse_time` would cost more for each row than all else does.
class LogClock {
 public:
  /// `time` is epoch seconds, a date and time, or a time of day; `date` is a column of its own. Either may be empty.
  WallTime read(std::string_view date, std::string_view time);

  /// What to add to a time that follows `previous`, for the midnight or change of summer time between the two.
  [[nodiscard]] Duration correction(WallTime previous, WallTime time) const;
  [[nodiscard]] bool lacks_date() const { return lacks_date_; }

 private:
  std::optional<WallTime> calendar(std::string_view date, std::string_view time);

  std::optional<Duration> local_offset_;  // At the first time that named no zone.
  bool lacks_date_ = false;
};

}  // namespace gpuyard
