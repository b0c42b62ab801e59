#pragma once

#include "base/json.h"

namespace gpuyard::top {

using Percents = std::vector<std::optional<float>>;

/// A GPU's recent load and memory use, a slot for each second. The last slot is the second `end`.
struct Trail {
  static constexpr std::int64_t kLongest = 900;

  std::string uuid;
  std::int64_t end = 0;  // Epoch seconds.
  Percents load;
  Percents memory;

  /// Fills those of the seconds `first` to `last` that have no value yet.
  void record(std::int64_t first, std::int64_t last, std::optional<double> load_percent,
              std::optional<double> memory_percent);
  /// Takes what `other` knows of the seconds that have no value yet.
  void fill_from(const Trail& other);
  /// The means of `count` stretches of `step` seconds, the last of which holds `end`. Stretches start at multiples
  /// of `step`, so a graph scrolls without changing its shape.
  [[nodiscard]] Percents means(const Percents& slots, int count, int step) const;
};

std::int64_t epoch_second(WallTime time);
std::optional<double> percent_of(std::optional<double> part, std::optional<double> whole);

void describe(Json& json, Trail& trail);

}  // namespace gpuyard::top
