#pragma once

#include "insight/examination.h"

namespace gpuyard {

/// The first row, and the one after the last.
using RowRange = std::pair<std::size_t, std::size_t>;

/// A CUDA context alone takes about this much.
constexpr double kLeastMemoryHeld = (200_MiB).real();

/// When all of some GPUs were idle or spun.
struct Stillness {
  Stillness(const Examination& job, GpuSet of_gpus);

  /// Absent without readings of memory.
  [[nodiscard]] std::optional<double> memory_held(const Weights& when) const;

  GpuSet gpus;
  Weights still;
  Weights spun;                  // The part of that in which one or more spun.
  std::vector<RowRange> pauses;  // Between two spells of work.
  RowRange first;                // Before any work.
  RowRange last;                 // After all work.
};

double seconds_in(const Weights& weights, RowRange rows);

/// The long standstills in which a program kept its memory and did nothing, if they take most of its time.
std::optional<Weights> waits_for_people(const Examination& job, const Stillness& stillness);

}  // namespace gpuyard
