#include "formats/logs/time_units.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/logs/times.h"

namespace gpuyard {
namespace {

/// Six minutes in days. As seconds it is faster than any driver answers.
constexpr double kLongestRiseOfDays = 0.004;

class TimeUnitFinder {
 public:
  TimeUnitFinder(const Layout& layout, std::size_t place, const ColumnSurvey& seen, std::size_t line)
      : layout_(layout), place_(place), seen_(seen), line_(line), rise_(seen.rise(0.95)) {}

  [[nodiscard]] std::string_view unit() const {
    if (seen_.first.find(':') <= 3 && std::ranges::count(seen_.first, ':') == 1) return of_two_parts();
    if (!seen_.is_numbers() || seen_.is_times() || seen_.is_epoch()) return "";
    if (is_serial_date(seen_.least) && is_serial_date(seen_.most) && seen_.has_fractions && seen_.rise(0.5) < 0.05) {
      if (rise_ < kLongestRiseOfDays) return "days";
      ask("a spreadsheet's days", "days");
    }
    // A spreadsheet's time of day.
    if (seen_.most < 1 && seen_.least > 0 && rise_ > 0 && rise_ < kLongestRiseOfDays) return "days";
    if (is_clock_digits()) return "hhmmss";
    // The clock says of the first that it has lost its digits, and the second is epoch seconds before 1999.
    const bool is_large = seen_.least >= kFirstEpochSecond;
    if (is_large && (seen_.first.find_first_of("eE") != std::string::npos || (seen_.most < 9e8 && rise_ < 90)))
      return "";
    if (is_large && seen_.rise(0.5) < 90) {
      refuse("line {}: cannot read the time {}. Skip it, and say how far apart the samples are: {} --interval 1s",
             line_, quote(seen_.first), layout_.flag_with_name(place_, "-"));
    }
    return of_count();
  }

 private:
  [[nodiscard]] std::string_view of_count() const {
    const bool is_minutes =
        rise_ <= 3600 && std::abs(std::remainder(rise_, 60)) < 2 && std::abs(std::remainder(rise_, 500)) > 10;
    if (rise_ < 90 || is_minutes) return "s";
    if (rise_ >= 1e7) ask("billionths of a second", "ns");
    if (rise_ >= 9e4) ask("millionths of a second", "us");
    ask("thousandths of a second", "ms");
  }

  /// 090059 is followed by 090100.
  [[nodiscard]] bool is_clock_digits() const {
    const auto is_clock = [](const std::string& text) {
      const int digits = to_number<int>(text).value_or(-1);
      return digits >= 0 && digits < 240000 && digits % 100 < 60 && digits / 100 % 100 < 60 && text.size() >= 5;
    };
    return std::ranges::all_of(seen_.distinct, is_clock) &&
           (layout_.has(Role::kDate) || (seen_.most - seen_.least > 100 && seen_.rise(0.5) < 40));
  }

  /// A spreadsheet shows a time with decimals as minutes and seconds, and saves no more than it shows.
  [[nodiscard]] std::string_view of_two_parts() const {
    if (seen_.first.find_first_of(".,") != std::string::npos || seen_.most_before_colon > 23) return "mm:ss";
    if ((!seen_.first.starts_with("00:0") && !seen_.first.starts_with("0:0")) || layout_.has(Role::kDate)) return "";
    refuse("line {}: the time {} may be minutes and seconds, or hours and minutes: give {}, or {}", line_,
           quote(seen_.first), flag_with("mm:ss"), flag_with("hh:mm"));
  }

  [[noreturn]] void ask(std::string_view what, std::string_view unit) const {
    refuse("line {}: times that start at {} and rise by {:g} have no unit. If they are {}, give {}; if seconds, {}",
           line_, quote(seen_.first), rise_, what, flag_with(unit), flag_with("s"));
  }

  [[nodiscard]] std::string flag_with(std::string_view unit) const { return layout_.flag_with_unit(place_, unit); }

  const Layout& layout_;
  std::size_t place_;
  const ColumnSurvey& seen_;
  std::size_t line_;
  double rise_;  // A high one, since GPUs that are asked in turn answer only a little apart.
};

}  // namespace

std::string_view unit_of_times(const Layout& layout, std::size_t place, const Survey& survey) {
  const std::string& given = layout.columns[place].unit;
  if (!given.empty() && given != "utc") return "";
  return TimeUnitFinder{layout, place, survey.columns[place], survey.first_line}.unit();
}

}  // namespace gpuyard
