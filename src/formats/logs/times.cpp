#include "formats/logs/times.h"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/text.h"
#include "formats/logs/lines.h"

namespace gpuyard {
namespace {

using std::chrono::sys_days;

constexpr sys_days kUnknownDay = 2000y / 1 / 1;

/// Takes the parts of a date or time off the front of a text. It knows only the commonest layouts, and is quick.
struct TimeText {
  std::string_view rest;

  [[nodiscard]] bool at_digit() const { return starts_with_digit(rest); }

  /// -1 if there is none.
  int number(int most_digits) {
    int value = at_digit() ? 0 : -1;
    for (; most_digits > 0 && at_digit(); --most_digits, rest.remove_prefix(1))
      value = (10 * value) + rest.front() - '0';
    return value;
  }

  bool skip(std::string_view any_of) {
    if (rest.empty() || std::ranges::find(any_of, rest.front()) == any_of.end()) return false;
    rest.remove_prefix(1);
    return true;
  }

  Duration fraction() {
    Duration sum{};
    if (!skip(".,")) return sum;
    for (Duration digit = 100ms; at_digit(); digit /= 10) sum += number(1) * digit;
    return sum;
  }

  /// 2026-03-02, 2026/03/02, 20260302 or 02.03.2026. Not 02/03/2026, which countries read differently.
  std::optional<sys_days> date() {
    int year = number(4);
    const bool day_first = year <= 31 && rest.starts_with('.');
    skip("-/.");
    const int month = number(2);
    skip("-/.");
    int day = number(day_first ? 4 : 2);
    if (day_first) std::swap(year, day);
    const auto found = std::chrono::year{year} / month / day;
    return year >= 1970 && found.ok() ? std::optional{sys_days{found}} : std::nullopt;
  }

  std::optional<Duration> time_of_day() {
    const int hour = number(2);
    const int minute = skip(":") ? number(2) : -1;
    const int second = skip(":") ? number(2) : 0;
    if (std::min({hour, minute, second}) < 0 || hour > 23 || minute > 59 || second > 60) return std::nullopt;
    return hour * 1h + minute * 1min + second * 1s + fraction();
  }

  std::optional<Duration> zone() {
    skip(" ");
    if (skip("Zz")) return 0s;
    if (rest == "UTC" || rest == "GMT") {
      rest = {};
      return 0s;
    }
    const int sign = rest.starts_with('-') ? -1 : 1;
    if (!skip("+-")) return std::nullopt;
    const int hours = std::max(0, number(2));
    skip(":");
    return sign * (hours * 1h + std::max(0, number(2)) * 1min);
  }
};

Duration zone_offset(WallTime time) {
  const auto seconds = static_cast<std::time_t>(to_epoch(time));
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  return parts.tm_gmtoff * 1s;
}

/// The offset in force when clocks here showed `shown`.
Duration offset_when_shown(WallTime shown) { return zone_offset(shown - zone_offset(shown)); }

std::optional<double> count_in(std::string_view text) {
  auto count = to_number<double>(text);
  if (!count && std::ranges::count(text, ',') == 1) {
    std::string pointed{text};
    std::ranges::replace(pointed, ',', '.');
    count = to_number<double>(pointed);
  }
  if (!count || !(*count >= 0 && *count < 1e20)) return std::nullopt;
  if (*count > kFirstEpochSecond && text.size() < 14 && text.find_first_of("eE") != std::string_view::npos)
    refuse("the time {} has lost its last digits, as in a spreadsheet: use the original log", quote(text));
  return count;
}

/// 20260302090000 would be a day in the 27th century if it were thousandths of a second.
bool is_packed_date(std::string_view text) {
  return text.starts_with("20") && (text.size() == 12 || text.size() == 14 || text.size() == 17) &&
         std::ranges::all_of(text, is_digit);
}

}  // namespace

WallTime unknown_day() { return WallTime{kUnknownDay} - offset_when_shown(kUnknownDay); }

std::optional<TimeUnit> time_unit_named(std::string_view name) {
  using enum TimeUnit::Form;
  constexpr auto kUnits = std::to_array<TimeUnit>({{"s sec secs second seconds", kCount},
                                                   {"ms msec millis milliseconds", kCount, 1e-3},
                                                   {"us usec microseconds", kCount, 1e-6},
                                                   {"ns nanoseconds", kCount, 1e-9},
                                                   {"min mins minutes", kCount, 60},
                                                   {"h hours", kCount, 3600},
                                                   {"days", kDays, 86400},
                                                   {"mm:ss", kMinutesSeconds},
                                                   {"hh:mm", kAny},
                                                   {"hhmmss", kClockDigits},
                                                   {"utc", kUtc}});
  for (const TimeUnit& unit : kUnits) {
    const auto spellings = split(unit.name, ' ');
    if (std::ranges::count(spellings, lower_case(name)) > 0) return TimeUnit{spellings[0], unit.form, unit.seconds};
  }
  return std::nullopt;
}

LogClock::LogClock(TimeUnit unit, std::optional<DateOrder> order) : unit_(unit) {
  if (order) {
    orders_.set(static_cast<std::size_t>(*order));
  } else {
    orders_.set();
  }
}

/// Wherever CST is, CDT is an hour ahead of it.
std::optional<Duration> LogClock::zone_of(const ShownTime& shown) {
  if (first_zone_word_.empty()) {
    first_zone_word_ = shown.zone_word;
    first_zone_ = shown.zone;
  }
  const Duration change = summer_time_change(first_zone_word_, shown.zone_word);
  if (change == 0s) return shown.zone;
  return first_zone_.value_or(local_offset_.value_or(0s)) + change;
}

WallTime LogClock::in_zone(WallTime shown, std::optional<Duration> zone) {
  if (zone || unit_.form == TimeUnit::Form::kUtc) return shown - zone.value_or(0s);
  if (!local_offset_) {
    local_offset_ = offset_when_shown(shown);
    first_local_ = shown;
  }
  return shown - *local_offset_;
}

WallTime LogClock::undated(Duration since_midnight) {
  lacks_date_ = true;
  return in_zone(kUnknownDay + since_midnight, std::nullopt);
}

std::optional<WallTime> LogClock::counted_time(std::string_view text) {
  using enum TimeUnit::Form;
  if (unit_.form == kMinutesSeconds) {
    const std::size_t colon = text.find(':');
    const auto minutes = to_number<std::uint16_t>(text.substr(0, colon));
    const auto seconds = count_in(text.substr(colon + 1));
    if (!minutes || !seconds || *seconds > 60 || colon == std::string_view::npos) return std::nullopt;
    wraps_after_ = 1h;
    return undated(*minutes * 1min + from_seconds(*seconds));
  }
  const auto count = is_packed_date(text) ? std::nullopt : count_in(text);
  if (!count) return std::nullopt;
  if (unit_.form == kClockDigits && *count < 240000) {
    wraps_after_ = 24h;
    const int whole = static_cast<int>(*count);
    return undated(whole / 10000 * 1h + whole / 100 % 100 * 1min + from_seconds(std::fmod(*count, 100)));
  }
  const double seconds = *count * unit_.seconds;
  if (unit_.form == kDays && is_serial_date(*count))
    return in_zone(sys_days{1899y / 12 / 30} + std::llround(1000 * seconds) * 1ms, std::nullopt);
  if (seconds >= kFirstEpochSecond) return WallTime{from_seconds(epoch_seconds(seconds))};
  if (unit_.form == kDays && *count < 1) wraps_after_ = 24h;
  lacks_date_ = true;
  static const WallTime origin = unknown_day();
  return origin + from_seconds(seconds);
}

std::optional<WallTime> LogClock::plain_calendar(std::string_view date, std::string_view time) {
  TimeText text{date.empty() ? time : date};
  const bool has_date = !date.empty() || time.find(':') > 2;
  const auto day = has_date ? text.date() : kUnknownDay;
  if (!date.empty() && text.rest.empty()) text.rest = time;
  text.skip("Tt _");
  const auto of_day = text.rest.empty() ? 0s : text.time_of_day();
  const auto zone = text.zone();
  if (!day || !of_day || !text.rest.empty()) return std::nullopt;
  if (!has_date) {
    lacks_date_ = true;
    wraps_after_ = 24h;
  }
  return in_zone(*day + *of_day, zone);
}

WallTime LogClock::read(std::string_view date, std::string_view time, std::size_t line) {
  if (!date.empty() && !time.empty() && (time.find(':') > 2 && unit_.form != TimeUnit::Form::kClockDigits))
    date = {};  // The time has its own.
  auto found = date.empty() ? counted_time(time) : std::nullopt;
  if (!found && !first_day_) found = plain_calendar(date, time);
  if (found) return *found;
  const std::string whole{trim(fmt::format("{} {}", date, time))};
  if (const auto shown = time_of_cell(whole)) return read(*shown, line);
  refuse(
      "cannot read the time {}: write 2026-03-02T09:00:00Z or epoch seconds, or skip the column in --columns "
      "with - and give --interval",
      quote(whole));
}

WallTime LogClock::read(const ShownTime& shown, std::size_t line) {
  lacks_year_ |= shown.lacks_year;
  wraps_after_ = shown.date ? std::nullopt : std::optional<Duration>{24h};
  if (shown.date) latest_day_ = day_of(*shown.date, line);
  lacks_date_ |= !first_day_;
  return in_zone((first_day_ ? latest_day_ : kUnknownDay) + shown.of_day.value_or(0s), zone_of(shown));
}

sys_days LogClock::day_of(const ShownDate& date, std::size_t line) {
  if (!first_day_) {
    first_date_ = latest_date_ = date;
    first_line_ = line;
  } else if (date == latest_date_) {
    return latest_day_;
  }
  // From 03/02 to 03/03 is a day in one order and a month in the other.
  decltype(orders_) next_day;
  for (std::size_t order = 0; order < date.size(); ++order) {
    if (!date.at(order) || !first_date_.at(order)) orders_.reset(order);
    if (!orders_[order]) continue;
    const auto step = *date.at(order) - *latest_date_.at(order);
    next_day[order] = step >= 0h && step <= 48h;
  }
  if (next_day.any()) orders_ = next_day;
  if (orders_.none()) refuse("the date does not fit the order of day and month in those before it, or in --dates");
  latest_date_ = date;
  std::optional<std::chrono::days> elapsed;
  for (std::size_t order = 0; order < date.size(); ++order) {
    if (!orders_[order]) continue;
    if (!first_day_) first_day_ = date.at(order);
    const auto since_first = *date.at(order) - *first_date_.at(order);
    if (std::exchange(elapsed, since_first).value_or(since_first) != since_first) refuse_open_order();
  }
  return *first_day_ + *elapsed;
}

void LogClock::refuse_open_order() const {
  std::vector<std::string> choices;
  for (std::size_t order = 0; order < first_date_.size(); ++order) {
    if (!orders_[order]) continue;
    const std::chrono::year_month_day day{*first_date_.at(order)};
    choices.push_back(fmt::format("--dates {} for {}-{:02}-{:02}", kDateOrderNames.at(order), int{day.year()},
                                  unsigned{day.month()}, unsigned{day.day()}));
  }
  refuse("line {}: the date may have the day or the month first: give {}", first_line_, join(choices, ", or "));
}

Duration LogClock::final_shift() const {
  std::optional<sys_days> day;
  for (std::size_t order = 0; first_day_ && order < first_date_.size(); ++order) {
    if (!orders_[order]) continue;
    if (day && day != first_date_.at(order)) refuse_open_order();
    day = first_date_.at(order);
  }
  if (day == first_day_) return 0s;
  const Duration shift = *day - *first_day_;
  return local_offset_ ? shift + *local_offset_ - offset_when_shown(first_local_ + shift) : shift;
}

Duration LogClock::correction(WallTime previous, WallTime time) const {
  const Duration step = time - previous;
  // A clock of 12 hours that says neither AM nor PM goes from 12:59 to 01:00.
  if (wraps_after_ == 24h && local_offset_ && step > -12h && step < -11h &&
      (time + *local_offset_).time_since_epoch() % 12h / 1h == 1)
    return 12h;
  if (wraps_after_ && step < -*wraps_after_ / 12) return *wraps_after_;
  if (!local_offset_) return 0s;
  // The log may come from another zone, so an hour that repeats is not checked against ours.
  const bool is_night = (time + *local_offset_).time_since_epoch() % 24h < 4h;
  if (step > -1h && step < -55min && is_night) return 1h;
  if (step >= 1h && step < 65min && zone_offset(time) - zone_offset(previous) == 1h) return -1h;
  return 0s;
}

}  // namespace gpuyard
