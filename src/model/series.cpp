#include "model/series.h"

#include <algorithm>
#include <cmath>

namespace gpuyard {
namespace {

std::pair<Source, Channel> place_of(const Cells::Cell& cell) { return {cell.source, cell.channel}; }

}  // namespace

double rounded(double value, int decimals) {
  double scale = 1;
  for (int digit = 0; digit < decimals; ++digit) scale *= 10;
  return std::round(value * scale) / scale;
}

void Stat::merge(const Stat& more) {
  const double before = integral();
  seconds += more.seconds;
  // In this form a constant stays exactly itself.
  if (seconds > 0) mean += (more.mean - mean) * (more.seconds / seconds);
  // Rounding can leave it a hair lower, which Prometheus would take for a restart from zero.
  if (integral() < before && more.mean >= 0 && seconds > 0) mean = std::nextafter(before / seconds, HUGE_VAL);
  min = std::min(min, more.min);
  max = std::max(max, more.max);
}

void Cells::merge(Source source, Channel channel, const Stat& stat) {
  const auto at = std::ranges::lower_bound(cells_, std::pair{source, channel}, {}, place_of);
  if (at != cells_.end() && place_of(*at) == std::pair{source, channel}) return at->stat.merge(stat);
  cells_.insert(at, {source, channel, stat});
}

void Cells::merge(const Cells& more) {
  for (const Cell& cell : more.cells_) merge(cell.source, cell.channel, cell.stat);
}

std::optional<Stat> Cells::take(Source source, Channel channel) {
  const auto at = std::ranges::find(cells_, std::pair{source, channel}, place_of);
  if (at == cells_.end()) return std::nullopt;
  const Stat stat = at->stat;
  cells_.erase(at);
  return stat;
}

const Stat* Cells::find(Source source, Channel channel) const {
  const auto at = std::ranges::lower_bound(cells_, std::pair{source, channel}, {}, place_of);
  return at != cells_.end() && place_of(*at) == std::pair{source, channel} ? &at->stat : nullptr;
}

std::optional<double> Cells::mean(Source source, Channel channel) const {
  const Stat* stat = find(source, channel);
  return stat == nullptr ? std::nullopt : std::optional{stat->mean};
}

std::optional<double> Cells::max(Source source, Channel channel) const {
  const Stat* stat = find(source, channel);
  return stat == nullptr ? std::nullopt : std::optional{stat->max};
}

void Row::set(Source source, Channel channel, std::optional<double> value) {
  if (value) cells.merge(source, channel, {.mean = *value, .min = *value, .max = *value, .seconds = seconds()});
}

Series regroup(Series rows, WallTime origin, Duration step) {
  Series merged;
  std::int64_t last_slot = 0;
  for (Row& row : rows) {
    const std::int64_t slot = (row.start + (row.end - row.start) / 2 - origin) / step;
    if (merged.empty() || slot != last_slot) {
      merged.push_back(std::move(row));
    } else {
      merged.back().end = row.end;
      merged.back().cells.merge(row.cells);
    }
    last_slot = slot;
  }
  return merged;
}

}  // namespace gpuyard
