#include "base/time.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr double kLongestSeconds = 100 * 365.25 * 86400;
// Below this, a bare number is more likely a year, a date without dashes or a duration without its unit.
constexpr double kFirstEpoch = 1e8;
constexpr double kLastEpoch = 1e11;

std::optional<double> unit_seconds(std::string_view unit) {
  struct Unit {
    std::string_view spellings;
    double seconds;
  };
  constexpr std::array<Unit, 6> kUnits{{{"ms", 0.001},
                                        {"s sec secs second seconds", 1},
                                        {"m min mins minute minutes", 60},
                                        {"h hr hrs hour hours", 3600},
                                        {"d day days", 86400},
                                        {"w week weeks", 7 * 86400}}};
  for (const Unit& known : kUnits) {
    if (std::ranges::count(split(known.spellings, ' '), unit) > 0) return known.seconds;
  }
  return std::nullopt;
}

std::optional<double> duration_seconds(std::string_view rest) {
  double total = 0;
  while (!(rest = trim(rest)).empty()) {
    const auto amount = take_decimal(rest);
    rest = trim(rest);
    const std::string_view word = rest.substr(0, rest.find_first_of("0123456789. "));
    const auto unit = unit_seconds(word);
    if (!amount || !unit) return std::nullopt;
    total += *amount * *unit;
    rest.remove_prefix(word.size());
  }
  return total >= 0.001 && total <= kLongestSeconds ? std::optional{total} : std::nullopt;
}

/// Slurm's forms, but for a bare number: `MM:SS`, `HH:MM:SS`, `D-HH`, `D-HH:MM` and `D-HH:MM:SS`.
std::optional<double> slurm_seconds(std::string_view text) {
  struct Field {
    double seconds;
    std::uint32_t end;  // A field after the first stays below this.
  };
  constexpr std::array<Field, 4> kFields{{{86400, 0}, {3600, 24}, {60, 60}, {1, 60}}};
  const bool has_days = text.find('-') < text.find(':');
  const auto colons = static_cast<std::size_t>(std::ranges::count(text, ':'));
  if (colons > 2 || (!has_days && colons == 0)) return std::nullopt;
  const std::size_t first = has_days ? 0 : 3 - colons;
  double total = 0;
  for (std::size_t at = first;; ++at) {
    const std::size_t end = text.find(at == 0 ? '-' : ':');
    const auto amount = to_number<std::uint32_t>(text.substr(0, end));
    if (!amount || (at > first && *amount >= kFields.at(at).end)) return std::nullopt;
    total += *amount * kFields.at(at).seconds;
    if (end == std::string_view::npos) break;
    text.remove_prefix(end + 1);
  }
  return total > 0 && total <= kLongestSeconds ? std::optional{total} : std::nullopt;
}

/// `text` is in upper case.
std::optional<WallTime> calendar_time(const std::string& text) {
  for (const char* layout :
       {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    std::tm parts{.tm_isdst = -1};
    const char* end = ::strptime(text.c_str(), layout, &parts);
    if (end == nullptr) continue;
    using namespace std::chrono;
    if (parts.tm_year < 70 || !(year{parts.tm_year + 1900} / (parts.tm_mon + 1) / parts.tm_mday).ok()) break;
    std::string_view rest = end;
    const Duration fraction = from_seconds(rest.starts_with('.') ? take_decimal(rest).value_or(0) : 0);
    if (rest.empty()) return WallTime{seconds{std::mktime(&parts)}} + fraction;
    std::tm zone{};
    end = ::strptime(&text[text.size() - rest.size()], "%z", &zone);
    if (end == nullptr || *end != '\0') break;
    return WallTime{seconds{::timegm(&parts) - zone.tm_gmtoff}} + fraction;
  }
  return std::nullopt;
}

std::time_t whole_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::tm local_parts(WallTime time) {
  const std::time_t seconds = whole_seconds(time);
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  return parts;
}

WallTime local_midnight(WallTime now, int days_back) {
  const std::tm today = local_parts(now);
  std::tm parts{.tm_mday = today.tm_mday - days_back, .tm_mon = today.tm_mon, .tm_year = today.tm_year, .tm_isdst = -1};
  return WallTime{std::chrono::seconds{std::mktime(&parts)}};
}

/// How many days ahead `today`, `tomorrow` or the next `friday` is. A weekday is never today.
std::optional<int> days_ahead(std::string_view word, WallTime now) {
  constexpr auto kWeekdays =
      std::to_array<std::string_view>({"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"});
  if (word == "today") return 0;
  if (word == "tomorrow") return 1;
  for (int ahead = 1; ahead <= 7 && word.size() >= 3; ++ahead) {
    if (kWeekdays.at(static_cast<std::size_t>(local_parts(now).tm_wday + ahead) % 7).starts_with(word)) return ahead;
  }
  return std::nullopt;
}

/// `09:00` or `09:00:30`, so many days from today.
std::optional<WallTime> time_of_day(const std::string& text, WallTime now, int days) {
  for (const char* layout : {"%H:%M:%S", "%H:%M"}) {
    const std::tm today = local_parts(now);
    std::tm parts{};
    const char* end = ::strptime(text.c_str(), layout, &parts);
    if (end == nullptr || *end != '\0') continue;
    parts.tm_mday = today.tm_mday + days;
    parts.tm_mon = today.tm_mon;
    parts.tm_year = today.tm_year;
    parts.tm_isdst = -1;
    return WallTime{std::chrono::seconds{std::mktime(&parts)}};
  }
  return std::nullopt;
}

std::string utc_text(WallTime time) {
  using namespace std::chrono;
  const auto day = floor<days>(time);
  const year_month_day date{day};
  const hh_mm_ss clock{floor<seconds>(time - day)};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (const auto seconds = duration_seconds(lower_case(text))) return from_seconds(*seconds);
  if (const auto seconds = slurm_seconds(trim(text))) return from_seconds(*seconds);
  return fail(Fault::kInvalid, "cannot read the duration {}: write a number above 0 and a unit, such as 30s, 2h or 7d",
              quote(text));
}

Result<WallTime> parse_time(std::string_view text, WallTime now) {
  if (const auto time = calendar_time(upper_case(trim(text)))) return *time;
  const std::string lower = lower_case(trim(text));
  if (lower == "now") return now;
  if (lower == "today") return local_midnight(now, 0);
  if (lower == "yesterday") return local_midnight(now, 1);
  if (const auto epoch = to_number<double>(lower);
      epoch && (*epoch == 0 || (*epoch >= kFirstEpoch && *epoch < kLastEpoch))) {
    return WallTime{from_seconds(*epoch)};
  }
  std::string_view span = lower;
  if (span.ends_with(" ago")) span.remove_suffix(4);
  if (const auto seconds = duration_seconds(span)) return now - from_seconds(*seconds);
  return fail(Fault::kInvalid,
              "cannot read the time {}: write 2h (ago), 2026-03-02, 2026-03-02T09:00:00Z or epoch seconds",
              quote(text));
}

Result<WallTime> parse_future_time(std::string_view text, WallTime now) {
  const std::string lower = lower_case(trim(text));
  // The minute that the clock shows now is not meant for tomorrow.
  if (const auto today = time_of_day(lower, now, 0))
    return *today > now - 1min ? *today : time_of_day(lower, now, 1).value_or(*today);
  const std::size_t space = std::min(lower.find(' '), lower.size());
  if (const auto days = days_ahead(std::string_view{lower}.substr(0, space), now)) {
    if (const auto time = time_of_day(space == lower.size() ? "00:00" : lower.substr(space), now, *days)) return *time;
  }
  std::string_view span = lower;
  if (span.starts_with('+')) span.remove_prefix(1);
  if (span.starts_with("in ")) span.remove_prefix(3);
  if (const auto seconds = duration_seconds(span)) return now + from_seconds(*seconds);
  if (const auto time = parse_time(text, now)) return *time;
  return fail(Fault::kInvalid, "cannot read the time {}: write now, +2h, 18:00, 'tomorrow 09:00' or '2027-01-04 09:00'",
              quote(text));
}

std::string duration_text(Duration span) {
  const double exact = std::max(0.0, to_seconds(span));
  if (exact < 9.95) return fmt::format("{:.{}f} s", exact, exact < 0.095 ? 3 : 1);
  const auto seconds = std::chrono::round<std::chrono::seconds>(span).count();
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{}m {:02}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{}h {:02}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d {:02}h", seconds / 86400, seconds / 3600 % 24);
}

std::string rfc3339(WallTime time) { return utc_text(time) + "Z"; }

std::string rfc3339_milliseconds(WallTime time) {
  return fmt::format("{}.{:03}Z", utc_text(time), time.time_since_epoch() % 1s / 1ms);
}

std::string local_time_text(WallTime time) {
  const std::tm parts = local_parts(time);
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     parts.tm_hour, parts.tm_min);
}

}  // namespace gpuyard
