#include "formats/logs/survey.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/logs/times.h"
#include "formats/logs/values.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostGpusInARound = 16;

/// Near enough to tell a unit by: `1,234` is thousands, and `0,5` a half. `cell` becomes what follows the number.
std::optional<double> take_rough_number(std::string_view& cell, char separator) {
  const std::size_t size = cell.find_last_of("0123456789") + 1;
  std::string digits{cell.substr(0, size)};
  if (const std::size_t comma = digits.rfind(','); comma != std::string::npos) {
    const bool groups = separator != ';' && !digits.starts_with('0') &&
                        (digits.size() - comma == 4 || digits.find('.', comma) != std::string::npos);
    std::erase(digits, groups ? ',' : '.');
    std::ranges::replace(digits, ',', '.');
  }
  cell = trim(cell.substr(size));
  const auto number = to_number<double>(digits);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace

void ColumnSurvey::see(std::string_view cell, char separator) {
  if (is_missing(cell)) return;
  const std::size_t hash = std::hash<std::string_view>{}(cell);
  if (std::exchange(latest_hash, hash) != hash && values > 0) ++changes;
  if (hashes.size() < 4 * kMostGpusInARound) hashes.push_back(hash);
  if (values++ == 0) first = cell;
  if (distinct.size() < kMostKept && !distinct.contains(cell)) distinct.emplace(cell.substr(0, 64));
  if (const std::size_t colon = cell.find(':'); colon <= 3)
    most_before_colon = std::max(most_before_colon, to_number<int>(cell.substr(0, colon)).value_or(0));
  if (values <= kMostTimesTried) {
    if (const auto time = time_of_cell(cell); time && time->of_day) ++clocks;
  }
  const auto number = take_rough_number(cell, separator);
  if (!number) return;
  unit = cell;
  if (numbers++ == 0) least = most = latest = *number;
  if (rises.size() < kMostKept && *number > latest) rises.push_back(*number - latest);
  if (rises.size() < kMostKept && *number < latest) ++falls;
  latest = *number;
  least = std::min(least, latest);
  most = std::max(most, latest);
  sum += latest;
  has_fractions |= latest != std::floor(latest);
}

bool ColumnSurvey::is_epoch() const {
  return is_numbers() && epoch_seconds(least) >= 9e8 && epoch_seconds(most) < 4.2e9;
}

bool ColumnSurvey::is_index() const {
  return is_numbers() && unit.empty() && least == 0 && !has_fractions && rise(0.5) == 1 &&
         period() == static_cast<std::size_t>(std::min(most, 99.0)) + 1;
}

std::optional<std::size_t> ColumnSurvey::period() const {
  for (std::size_t rows = 1; rows <= kMostGpusInARound && 2 * rows <= hashes.size(); ++rows) {
    if (std::ranges::equal(std::span{hashes}.subspan(rows), std::span{hashes}.first(hashes.size() - rows)))
      return rows > 1 ? std::optional{rows} : std::nullopt;
  }
  return std::nullopt;
}

double ColumnSurvey::rise(double share) const {
  std::vector<double> sorted = rises;
  std::ranges::sort(sorted);
  return sorted.empty() ? 0 : sorted[static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1))];
}

void Survey::begin(const Layout& announced) {
  // A script may list its GPUs with one query before it logs with another.
  constexpr Channel kLoad = Channel::kGpuUtilization;
  if (rows > 0 && rows <= kMostGpusInARound && !layout->has(kLoad) && announced.has(kLoad)) {
    rows = round_ = 0;
    rounds_by_size_.clear();
  }
  if (rows == 0) {
    layout = announced;
    columns.assign(announced.columns.size(), {});
  }
  is_other_layout_ = !announced.has_names_of(*layout);
}

void Survey::date(const ShownTime& time, std::size_t /*line*/) {
  has_seen_date_ |= time.of_day.has_value();
  end_round();
}

void Survey::add(std::span<const std::string_view> cells, std::size_t line) {
  if (rows++ == 0) first_line = line;
  ++round_;
  has_date_lines |= has_seen_date_;
  for (std::size_t at = 0; !is_other_layout_ && at < cells.size(); ++at) columns[at].see(cells[at], layout->separator);
}

void Survey::end_round() {
  if (round_ > 0) ++rounds_by_size_[std::exchange(round_, 0)];
}

std::optional<std::size_t> Survey::rows_in_a_round() const {
  std::size_t rounds = 0;
  for (const auto& [size, count] : rounds_by_size_) rounds += count;
  for (const auto& [size, count] : rounds_by_size_) {
    // The last round may be cut short, so it can only confirm.
    const std::size_t seen = count + (round_ == size ? 1 : 0);
    if (size <= kMostGpusInARound && seen >= 2 && 4 * count >= 3 * rounds) return size;
  }
  return std::nullopt;
}

}  // namespace gpuyard
