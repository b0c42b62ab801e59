#include "formats/logs/values.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/lines.h"
#include "model/gpu_row.h"

namespace gpuyard {
namespace {

/// The most that each reading can be, with room for hardware to come.
constexpr auto kCeilings = [] {
  std::array<double, kChannels.size()> ceilings{};
  for (const ChannelInfo& known : kChannels) {
    double& ceiling = ceilings.at(slot_of(known.channel)) = 1e15;
    for (const auto& [ending, most] :
         {std::pair{"_percent", 100.0}, {"_celsius", 200.0}, {"_watts", 1e4}, {"_megahertz", 1e5}, {"_cores", 1e5}}) {
      if (known.column.ends_with(ending)) ceiling = most;
    }
  }
  return ceilings;
}();

/// Of several columns that tell of one throttle, any may say that it is on.
void set_throttle(Sample& sample, Channel channel, double percent) {
  std::optional<Stat>& stat = sample[slot_of(channel)];
  if (!stat || stat->mean < percent) stat = {percent, percent, percent, 1};
}

void read_throttle_mask(std::string_view cell, Sample& sample) {
  std::uint64_t mask = 0;
  const bool is_hex = cell.starts_with("0x") || cell.starts_with("0X");
  const auto [end, error] = std::from_chars(cell.begin() + (is_hex ? 2 : 0), cell.end(), mask, is_hex ? 16 : 10);
  if (error != std::errc{} || end != cell.end()) {
    if (is_missing(cell)) return;
    refuse("{} is no set of throttle reasons, such as 0x0000000000000004", quote(cell));
  }
  // NVML's bits. The general hardware one is also set along with the thermal one.
  constexpr unsigned kPowerCap = 0x04;
  constexpr unsigned kSlowdown = 0x08;
  constexpr unsigned kHeat = 0x20 | 0x40;
  constexpr unsigned kPowerBrake = 0x80;
  const auto percent = [mask](unsigned bits) { return (mask & bits) == 0 ? 0 : 100; };
  set_throttle(sample, Channel::kThrottledByPower, percent(kPowerCap));
  set_throttle(sample, Channel::kThrottledByHeat, percent(kHeat));
  set_throttle(sample, Channel::kThrottledByHardware, percent(kPowerBrake | (percent(kHeat) > 0 ? 0 : kSlowdown)));
}

std::optional<double> throttle_percent(std::string_view cell, const LogColumn& column) {
  if (cell == "0" || cell == "Not Active") return 0;
  if (is_missing(cell)) return std::nullopt;
  const std::string word = lower_case(cell);
  if (word == "active" || word == "1") return 100;
  if (word == "not active") return 0;
  // A number above 1 can only be a share of time.
  if (const auto percent = to_number<double>(word); percent >= 0 && percent <= 100) return percent;
  refuse("{} is {}, not Active or Not Active", column.name, quote(cell));
}

}  // namespace

bool is_missing(std::string_view cell) {
  if (cell.empty() || cell == "-" || cell == "N/A" || (cell.starts_with('[') && cell.ends_with(']'))) return true;
  if (is_digit(cell.front())) return false;
  constexpr std::array kWords{"n/a", "na", "#n/a", "null", "none", "not supported", "err!", "--"};
  return std::ranges::count(kWords, lower_case(cell)) > 0;
}

bool is_possible(Channel channel, double value) { return value >= 0 && value <= kCeilings[slot_of(channel)]; }

/// A number with a decimal comma, or with marks between its thousands.
std::optional<double> ValueReader::take_local_number(std::string_view& text, const LogColumn& column, char separator) {
  const std::string_view written = text.substr(0, text.find_last_of("0123456789") + 1);
  std::string digits{written};
  std::erase_if(digits, [](char letter) { return letter == ' ' || letter == '\'' || (letter & 0x80) != 0; });
  if (const std::size_t last = digits.find_last_of(".,"); last != std::string::npos) {
    const char mark = digits[last];
    const bool may_group = digits.size() - last == 4 && !digits.starts_with('0');
    bool groups = digits.find(mark) != last;
    if (may_group && last <= 3 && digits.find_first_of(".,") == last) {
      // Only cores are commonly written with three decimals, and only sizes, rates and clocks reach thousands.
      const bool is_small = column.role < Role::kReading || kCeilings[slot_of(column.channel)] <= 200 ||
                            info(column.channel).column.ends_with("_cores");
      const bool is_decimal_mark = (mark == ',') == (decimal_commas_ || separator == ';');
      if (!is_small && !is_decimal_mark && info(column.channel).decimals > 0)
        refuse("{} is {}, which may have decimals or thousands: write it without a mark for thousands", column.name,
               quote(written));
      groups = !is_small && !is_decimal_mark;
    }
    if (groups && !may_group) return std::nullopt;
    decimal_commas_ |= !groups && mark == ',';
    const char between_thousands = groups == (mark == ',') ? ',' : '.';
    const std::size_t group = digits.rfind(between_thousands);
    if (!groups && group != std::string::npos && last - group != 4) return std::nullopt;
    std::erase(digits, between_thousands);
    std::ranges::replace(digits, ',', '.');
  }
  text.remove_prefix(written.size());
  return to_number<double>(digits);
}

std::optional<double> ValueReader::take_number(std::string_view& text, const LogColumn& column, char separator) {
  // Most are short whole numbers, or have a few decimals, and this is exact for both.
  constexpr std::size_t kExactDigits = 15;
  std::int64_t digits = 0;
  double divisor = 1;
  std::size_t at = 0;
  const std::size_t size = std::min(text.size(), kExactDigits);
  for (; at < size && is_digit(text[at]); ++at) digits = (10 * digits) + text[at] - '0';
  if (at > 0 && at < size && (text[at] == '.' || text[at] == ',')) {
    const char mark = text[at];
    for (++at; at < size && is_digit(text[at]); ++at, divisor *= 10) digits = (10 * digits) + text[at] - '0';
    if (divisor == 1000 && (mark == ',' || separator == ';' || decimal_commas_))
      return take_local_number(text, column, separator);
    decimal_commas_ |= mark == ',';
  }
  if (at > 0 &&
      (at == text.size() || !(is_digit(text.back()) || is_digit(text[at]) || text[at] == ',' || text[at] == '.'))) {
    text.remove_prefix(at);
    return static_cast<double>(digits) / divisor;
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc::invalid_argument) return std::nullopt;
  if (std::any_of(end, text.end(), is_digit)) return take_local_number(text, column, separator);
  text = {end, text.end()};
  return error == std::errc{} ? value : HUGE_VAL;
}

std::optional<double> ValueReader::plain_number(const Layout& layout, std::size_t place, std::string_view cell) {
  if (is_missing(cell)) return std::nullopt;
  std::string_view rest = cell;
  const auto value = take_number(rest, layout.columns[place], layout.separator);
  if (!value || !rest.empty() || !(*value >= 0 && *value < 1e9))
    refuse("{} is {}, not a number of 0 or more", layout.columns[place].name, quote(cell));
  return value;
}

/// The start of a log may be all zeros, which does not show whether its load runs to 1 or to 100.
void ValueReader::check_share(double percent, const LogColumn& column) {
  if (column.scale != 1 || !column.unit.empty() || column.name.ends_with("_percent")) return;
  most_load_ = std::max(most_load_, percent);
  has_part_of_a_percent_ |= percent > 0 && percent < 1;
}

std::optional<double> ValueReader::reading(std::string_view cell, const LogColumn& column, char separator,
                                           std::size_t line) {
  std::string_view unit = cell;
  if (cell.empty() || (!is_digit(cell.front()) && is_missing(cell))) return std::nullopt;
  auto value = take_number(unit, column, separator);
  if (!value) {
    refuse("{} is {}, which is no number: correct it, leave it empty, or skip the column with - in --columns",
           column.name, quote(cell));
  }
  Tally& tally = tallies_[slot_of(column.channel)];
  if (!unit.empty() && unit != tally.unit) {
    const auto scale = unit_scale(column.channel, trim(unit));
    if (!scale)
      refuse("{} is {}, which is not in a unit of that reading: check the columns' order", column.name, quote(cell));
    tally.unit = unit;
    tally.scale = *scale;
  }
  *value *= unit.empty() ? column.scale : tally.scale;
  ++tally.values;
  if (column.is_load() && unit.empty()) check_share(*value, column);
  if (is_possible(column.channel, *value)) return value;
  if (tally.impossible++ == 0) {
    tally.first_line = line;
    tally.first = quote(cell);
    tally.column = column.name;
  }
  return std::nullopt;
}

void ValueReader::read(const Layout& layout, std::span<const std::string_view> cells, std::size_t line,
                       Sample& sample) {
  for (const Channel channel : layout.channels) sample[slot_of(channel)].reset();
  std::optional<double> free_memory;
  std::optional<double> slowdown;
  bool has_extremes = false;
  for (std::size_t place = 0; place < cells.size(); ++place) {
    const LogColumn& column = layout.columns[place];
    if (column.role == Role::kReading) {
      if (const auto value = reading(cells[place], column, layout.separator, line))
        sample[slot_of(column.channel)] = {*value, *value, *value, 1};
    } else if (column.role == Role::kFreeMemory) {
      free_memory = reading(cells[place], column, layout.separator, line);
    } else if (column.role == Role::kThrottleMask) {
      read_throttle_mask(cells[place], sample);
    } else if (column.role == Role::kThrottleFlag) {
      if (const auto percent = throttle_percent(cells[place], column)) set_throttle(sample, column.channel, *percent);
    } else if (column.role == Role::kSlowdownFlag) {
      slowdown = throttle_percent(cells[place], column);
    }
    has_extremes |= column.role == Role::kLowest || column.role == Role::kHighest;
  }
  if (const auto& heat = sample[slot_of(Channel::kThrottledByHeat)]; slowdown)
    set_throttle(sample, Channel::kThrottledByHardware, heat && heat->mean > 0 ? 0 : *slowdown);
  for (std::size_t place = 0; has_extremes && place < cells.size(); ++place) {
    const LogColumn& column = layout.columns[place];
    std::optional<Stat>& stat = sample[slot_of(column.channel)];
    if ((column.role != Role::kLowest && column.role != Role::kHighest) || !stat) continue;
    const double value = reading(cells[place], column, layout.separator, line).value_or(stat->mean);
    stat->min = std::min(stat->min, value);
    stat->max = std::max(stat->max, value);
  }
  std::optional<Stat>& limit = sample[slot_of(Channel::kGpuMemoryLimit)];
  if (const auto& used = sample[slot_of(Channel::kGpuMemoryUsed)]; used && free_memory && !limit) {
    const double total = used->mean + *free_memory;
    limit = {total, total, total, 1};
  }
}

void ValueReader::drop_far_over(Sample& sample, const LogFacts& facts, std::size_t line, bool is_export) {
  const auto check = [&](Channel used, Channel limit, std::optional<double> given) {
    std::optional<Stat>& stat = sample[slot_of(used)];
    if (!given && sample[slot_of(limit)]) given = sample[slot_of(limit)]->mean;
    if (!stat || !is_far_over(stat->mean, given)) return;
    stat.reset();
    Tally& tally = tallies_[slot_of(used)];
    if (tally.far_over++ == 0) tally.first_far_over = line;
  };
  check(Channel::kGpuPower, Channel::kGpuPowerLimit, facts.power_limit_watts);
  if (is_export) return;
  check(Channel::kGpuMemoryUsed, Channel::kGpuMemoryLimit, real(facts.gpu_memory));
  check(Channel::kCpuCores, Channel::kCpuAllocatedCores, facts.cores);
  check(Channel::kMemoryUsed, Channel::kMemoryLimit, real(facts.memory));
}

std::vector<std::pair<std::string, bool>> ValueReader::far_over() const {
  std::vector<std::pair<std::string, bool>> notes;
  for (const ChannelInfo& known : kChannels) {
    const Tally& tally = tallies_[slot_of(known.channel)];
    if (tally.far_over == 0) continue;
    // Some cards' power sensors are known to be wrong, which says nothing of the other columns.
    notes.emplace_back(fmt::format("left out {} of {} for being over twice the limit, first on line {}",
                                   counted(tally.far_over, "impossible value"), known.column, tally.first_far_over),
                       known.channel != Channel::kGpuPower && 2 * tally.far_over > tally.values);
  }
  return notes;
}

std::vector<std::string> ValueReader::strays() const {
  constexpr std::size_t kValuesForEachStray = 20;
  constexpr std::size_t kAlwaysFew = 3;
  std::vector<std::string> notes;
  for (const Tally& tally : tallies_) {
    if (tally.impossible == 0) continue;
    // Every verdict rests on load, and can do without the rest.
    const std::size_t most = &tally == &tallies_[slot_of(Channel::kGpuUtilization)]
                                 ? std::max(tally.values / kValuesForEachStray, std::min(kAlwaysFew, tally.values / 2))
                                 : tally.values / 2;
    if (tally.impossible > most) {
      refuse("line {}: {} is {}, which is impossible, as {} of its {} values are: check the column's name and unit",
             tally.first_line, tally.column, tally.first, tally.impossible, tally.values);
    }
    notes.push_back(fmt::format("left out {} of {}, first {} on line {}", counted(tally.impossible, "impossible value"),
                                tally.column, tally.first, tally.first_line));
  }
  return notes;
}

}  // namespace gpuyard
