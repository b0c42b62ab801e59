#include "cli/top/trail.h"

namespace gpuyard::top {
namespace {

/// The slot that is `back` seconds before the last.
std::optional<float> slot_before(const Percents& slots, std::int64_t back) {
  return back >= 0 && back < std::ssize(slots) ? *(slots.rbegin() + back) : std::nullopt;
}

void advance_slots(Percents& slots, std::int64_t seconds) {
  slots.insert(slots.end(), std::min(seconds, Trail::kLongest), std::nullopt);
  if (std::ssize(slots) > Trail::kLongest) slots.erase(slots.begin(), slots.end() - Trail::kLongest);
}

void fill_slot(Percents& slots, std::int64_t back, std::optional<double> percent) {
  if (!percent || slot_before(slots, back)) return;
  if (back >= std::ssize(slots)) slots.insert(slots.begin(), back + 1 - std::ssize(slots), std::nullopt);
  *(slots.rbegin() + back) = static_cast<float>(std::clamp(std::round(*percent * 10) / 10, 0.0, 100.0));
}

}  // namespace

void Trail::record(std::int64_t first, std::int64_t last, std::optional<double> load_percent,
                   std::optional<double> memory_percent) {
  if (last > end) {
    for (Percents* slots : {&load, &memory}) {
      if (!slots->empty()) advance_slots(*slots, last - end);
    }
    end = last;
  }
  for (std::int64_t second = std::max(first, end - kLongest + 1); second <= last; ++second) {
    fill_slot(load, end - second, load_percent);
    fill_slot(memory, end - second, memory_percent);
  }
}

void Trail::fill_from(const Trail& other) {
  for (std::int64_t back = 0; back < std::max(std::ssize(other.load), std::ssize(other.memory)); ++back)
    record(other.end - back, other.end - back, slot_before(other.load, back), slot_before(other.memory, back));
}

Percents Trail::means(const Percents& slots, int count, int step) const {
  Percents result;
  for (std::int64_t stretch = end / step - count + 1; stretch <= end / step; ++stretch) {
    float sum = 0;
    float known = 0;
    for (std::int64_t second = stretch * step; second < (stretch + 1) * step; ++second) {
      const auto value = slot_before(slots, end - second);
      sum += value.value_or(0);
      known += value ? 1 : 0;
    }
    result.push_back(known > 0 ? std::optional{sum / known} : std::nullopt);
  }
  return result;
}

std::int64_t epoch_second(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

std::optional<double> percent_of(std::optional<double> part, std::optional<double> whole) {
  return part && whole > 0 ? std::optional{100 * *part / *whole} : std::nullopt;
}

void describe(Json& json, Trail& trail) {
  WallTime end{std::chrono::seconds{trail.end}};
  json("uuid", trail.uuid);
  json("end", end);
  json("utilization_percent", trail.load);
  json("memory_percent", trail.memory);
  trail.end = epoch_second(end);
}

}  // namespace gpuyard::top
