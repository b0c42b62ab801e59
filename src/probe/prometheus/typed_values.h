#pragma once

#include "base/text.h"
#include "base/time.h"
#include "base/units.h"
#include "probe/prometheus/answer.h"

// A series' value and labels as times, sizes and counts, whatever a broken exporter has put there.

namespace gpuyard {

/// In epoch seconds. Any later time is a broken exporter's.
constexpr double kLatestTime = 4e9;

inline WallTime time_of(double epoch) { return WallTime{from_seconds(std::clamp(epoch, 0.0, kLatestTime))}; }
inline Bytes size_of(double bytes) { return {static_cast<std::uint64_t>(std::clamp(bytes, 0.0, 1e18))}; }
inline int count_of(double value) { return static_cast<int>(std::clamp(value, 0.0, 1e9)); }

inline std::optional<WallTime> time_label(const TimeSeries& series, std::string_view name) {
  const auto epoch = to_number<double>(series.label(name));
  return epoch >= 0.0 ? std::optional{time_of(*epoch)} : std::nullopt;
}

inline std::optional<Bytes> size_label(const TimeSeries& series, std::string_view name) {
  const auto count = to_number<std::uint64_t>(series.label(name));
  return count ? std::optional{Bytes{*count}} : std::nullopt;
}

inline int count_label(const TimeSeries& series, std::string_view name) {
  return to_number<int>(series.label(name)).value_or(0);
}

/// The index, and the slot of a MIG instance.
inline std::pair<int, std::optional<int>> gpu_place(const TimeSeries& series) {
  const auto numbers = split(series.label("gpu"), ':');
  if (numbers.empty()) return {};
  return {to_number<int>(numbers[0]).value_or(0), numbers.size() > 1 ? to_number<int>(numbers[1]) : std::nullopt};
}

}  // namespace gpuyard
