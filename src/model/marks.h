#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace gpuyard {

/// A job's own label for an instant, such as `epoch 3`.
struct Mark {
  WallTime time;
  std::string text;
};

constexpr std::size_t kLongestMark = 100;
constexpr std::size_t kMostMarks = 200;

/// Keeps them in order. A job that marks every step ends up with marks spread over its whole length, and with few that
/// came and went, since each is a series in Prometheus.
void add_mark(std::vector<Mark>& marks, Mark mark);

inline void describe(Json& json, Mark& mark) {
  json("time", mark.time);
  json("text", mark.text);
}

}  // namespace gpuyard
