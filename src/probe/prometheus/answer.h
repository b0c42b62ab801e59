#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpuyard {

/// One series of an answer. An instant query gives it one point.
struct TimeSeries {
  struct Point {
    double time = 0;
    double value = 0;
  };

  std::vector<std::pair<std::string, std::string>> labels;
  std::vector<Point> points;  // Never empty, and all finite.

  /// Empty if there is no such label, which is the same to Prometheus.
  [[nodiscard]] std::string_view label(std::string_view name) const {
    const auto found = std::ranges::find(labels, name, &decltype(labels)::value_type::first);
    return found == labels.end() ? std::string_view{} : found->second;
  }
  [[nodiscard]] std::string_view family() const { return label("__name__"); }
  [[nodiscard]] double value() const { return points.back().value; }
};

using TakeSeries = std::function<void(const TimeSeries&)>;

/// Reads an answer of the query API without building its tree. After an error, what `take` was given is not the whole
/// truth. The fault is kRefused if a smaller query may work, and kInvalid if the text is no such answer.
Result<> read_answer(std::string_view text, const TakeSeries& take);

}  // namespace gpuyard
