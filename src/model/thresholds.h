#pragma once

#include "base/time.h"

namespace gpuyard {

/// A site's `[findings]`. docs/reference/configuration.md explains each.
struct Thresholds {
  double high_load_percent = 75;
  double low_load_percent = 60;
  double idle_load_percent = 3;
  double idle_share_percent = 25;
  double pause_share_percent = 35;
  double busy_cpu_percent = 80;
  double imbalance_percent = 20;
  double idle_power_percent = 33;
  double idle_sm_percent = 20;
  double small_gpu_memory_percent = 25;
  double full_gpu_memory_percent = 95;
  double throttled_percent = 20;
  double overallocated_percent = 25;
  double high_pcie_bytes_per_second = 3e9;
  std::size_t fewest_samples = 10;
};

}  // namespace gpuyard
