#pragma once

#include <bitset>
#include <string>

#include "formats/logs/dates.h"

namespace gpuyard {

/// Stands in for the day of a log that names none.
WallTime unknown_day();

/// How a column writes its times, where they do not show that themselves.
struct TimeUnit {
  enum class Form : std::uint8_t { kAny, kCount, kDays, kMinutesSeconds, kClockDigits, kUtc };

  std::string_view name;
  Form form = Form::kAny;
  double seconds = 1;  // In one of what is counted.
};

/// The unit of this name, such as `ms`, `days` or `mm:ss`.
std::optional<TimeUnit> time_unit_named(std::string_view name);

/// A spreadsheet's numbers for the days from 2000 to 2100.
constexpr bool is_serial_date(double number) { return number >= 36526 && number < 73051; }

/// Seconds since the epoch, from a count of those or, by its size, of their thousandths, millionths or billionths.
constexpr double epoch_seconds(double count) {
  while (count >= 1e11) count /= 1000;
  return count;
}

/// Counts of seconds under this began with the log or the machine.
constexpr double kFirstEpochSecond = 1e8;

/// Reads a log's times. `parse_time` would cost more for each row than all else does.
class LogClock {
 public:
  LogClock(TimeUnit unit, std::optional<DateOrder> order);

  /// `time` is a number, a date and time, or a time of day; `date` is a column of its own. Either may be empty.
  WallTime read(std::string_view date, std::string_view time, std::size_t line);
  WallTime read(const ShownTime& shown, std::size_t line);

  /// What to add to a time that follows `previous`, for the midnight or change of summer time between the two.
  [[nodiscard]] Duration correction(WallTime previous, WallTime time) const;
  /// What to add to every time, now that the last date has shown whether the day or the month is first. Refuses if
  /// none has.
  [[nodiscard]] Duration final_shift() const;
  [[nodiscard]] bool lacks_date() const { return lacks_date_; }
  [[nodiscard]] bool lacks_year() const { return lacks_year_; }

 private:
  std::optional<WallTime> counted_time(std::string_view text);
  std::optional<WallTime> plain_calendar(std::string_view date, std::string_view time);
  std::chrono::sys_days day_of(const ShownDate& date, std::size_t line);
  std::optional<Duration> zone_of(const ShownTime& shown);
  WallTime in_zone(WallTime shown, std::optional<Duration> zone);
  WallTime undated(Duration since_midnight);
  [[noreturn]] void refuse_open_order() const;

  TimeUnit unit_;
  std::optional<Duration> local_offset_;  // At the first time that named no zone.
  WallTime first_local_;
  std::string first_zone_word_;
  std::optional<Duration> first_zone_;
  std::optional<Duration> wraps_after_;
  bool lacks_date_ = false;
  bool lacks_year_ = false;

  // Days are counted from the first date, which is read in the first order that fits it.
  std::bitset<kDateOrderNames.size()> orders_;  // Those that every date so far fits.
  std::optional<std::chrono::sys_days> first_day_;
  std::size_t first_line_ = 0;
  ShownDate first_date_;
  ShownDate latest_date_;
  std::chrono::sys_days latest_day_;
};

}  // namespace gpuyard
