#include "formats/logs/times.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "formats/logs/lines.h"

namespace gpuyard {
namespace {

using std::chrono::sys_days;

constexpr sys_days kUnknownDay = 2000y / 1 / 1;

/// Takes the parts of a date or time off the front of a text.
struct TimeText {
  std::string_view rest;

  [[nodiscard]] bool at_digit() const { return !rest.empty() && rest.front() >= '0' && rest.front() <= '9'; }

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

/// In seconds, or by its size in thousandths, millionths or billionths of one.
std::optional<WallTime> epoch_time(std::string_view text) {
  constexpr double kLastSecond = 1e11;
  auto count = to_number<double>(text);
  if (!count && std::ranges::count(text, ',') == 1) {
    std::string pointed{text};
    std::ranges::replace(pointed, ',', '.');
    count = to_number<double>(pointed);
  }
  if (!count || !(*count >= 0 && *count < 1e9 * kLastSecond)) return std::nullopt;
  if (*count > 1e8 && text.size() < 14 && text.find_first_of("eE") != std::string_view::npos)
    refuse("the time {} has lost its last digits, as in a spreadsheet: use the original log", quote(text));
  while (*count >= kLastSecond) *count /= 1000;
  return WallTime{from_seconds(*count)};
}

}  // namespace

WallTime unknown_day() { return WallTime{kUnknownDay} - offset_when_shown(kUnknownDay); }

std::optional<WallTime> LogClock::calendar(std::string_view date, std::string_view time) {
  TimeText text{date.empty() ? time : date};
  lacks_date_ = date.empty() && time.find(':') <= 2;
  const auto day = lacks_date_ ? kUnknownDay : text.date();
  if (!date.empty() && text.rest.empty()) text.rest = time;
  text.skip("Tt _");
  const auto of_day = text.rest.empty() ? 0s : text.time_of_day();
  const auto zone = text.zone();
  if (!day || !of_day || !text.rest.empty()) return std::nullopt;
  const WallTime shown = *day + *of_day;
  if (!zone && !local_offset_) local_offset_ = offset_when_shown(shown);
  return shown - (zone ? *zone : *local_offset_);
}

WallTime LogClock::read(std::string_view date, std::string_view time) {
  if (!date.empty() && !time.empty() && time.find(':') > 2) date = {};  // The time has its own.
  auto found = date.empty() ? epoch_time(time) : std::nullopt;
  if (!found) found = calendar(date, time);
  if (found) return *found;
  const std::string whole{trim(fmt::format("{} {}", date, time))};
  if (whole.find('/') <= 2)
    refuse("the date in {} may have the day or the month first: write the year first, as in 2026-03-02", quote(whole));
  refuse("cannot read the time {}: write 2026-03-02T09:00:00Z, 2026/03/02 09:00:00 or epoch seconds", quote(whole));
}

Duration LogClock::correction(WallTime previous, WallTime time) const {
  if (!local_offset_) return 0s;
  const Duration step = time - previous;
  if (lacks_date_ && step < -2h) return 24h;
  // The log may come from another zone, so an hour that repeats is not checked against ours.
  const bool is_night = (time + *local_offset_).time_since_epoch() % 24h < 4h;
  if (step > -1h && step < -55min && is_night) return 1h;
  if (step >= 1h && step < 65min && zone_offset(time) - zone_offset(previous) == 1h) return -1h;
  return 0s;
}

}  // namespace gpuyard
