#pragma once

#include "model/finding.h"

namespace gpuyard {

/// The tasks of an array, summed up. docs/reference/api.md explains the fields.
struct ArraySummary {
  struct Task {
    std::string label;  // Such as `123_4`.
    Duration elapsed{};
  };

  /// What several tasks have in common, in the words of one of them.
  struct Shared {
    Finding finding;
    std::size_t tasks = 0;
    std::string example;
  };

  std::size_t tasks = 0;
  std::size_t running = 0;
  Task shortest;
  Task longest;
  Duration median_elapsed{};
  std::optional<double> cpu_seconds;
  std::optional<double> allocated_core_seconds;
  std::optional<Bytes> peak_memory;
  double gpu_seconds = 0;
  std::optional<double> mean_utilization_percent;
  std::optional<Bytes> peak_gpu_memory;
  std::optional<double> energy_joules;
  bool simulated = false;
  std::vector<Shared> findings;
};

}  // namespace gpuyard
