#pragma once

#include <deque>

#include "base/time.h"

namespace gpuyard::sim {

/// The kernels of one stream. Each starts when it is launched or when the one before it ends, whichever is later.
class WorkQueue {
 public:
  /// A real driver's load covers between a sixth of a second and a second.
  static constexpr Duration kLoadWindow = 200ms;

  /// `now` must never go back.
  void launch(Instant now, Duration length);

  /// When all that has been launched will be done.
  [[nodiscard]] Instant drained() const { return stretches_.empty() ? Instant{} : stretches_.back().end; }
  /// For how long kernels have run so far.
  [[nodiscard]] Duration busy_time(Instant now) const;
  /// The share of the last kLoadWindow in which a kernel ran.
  [[nodiscard]] double load_percent(Instant now) const;

 private:
  /// Kernels that run back to back.
  struct Stretch {
    Instant start;
    Instant end;
  };

  std::deque<Stretch> stretches_;
  Duration launched_{};
};

}  // namespace gpuyard::sim
