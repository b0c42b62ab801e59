#pragma once

#include <optional>

#include "model/gpu.h"
#include "probe/nvml/library.h"

namespace gpuyard::nvml {

/// Means over the time between two samples.
struct GpmActivity {
  std::optional<double> graphics_percent;
  std::optional<double> sm_percent;
  std::optional<double> tensor_percent;
  std::optional<double> dram_percent;
  Traffic pcie;
  Traffic nvlink;
};

bool has_gpm(const Library& library, Device card);

/// The GPM counters of a card or of one of its GPU instances. Only one thread may ever use it: sharing sample buffers
/// has crashed kernels.
class GpmMeter {
 public:
  GpmMeter(const Library& library, std::optional<int> gpu_instance);
  GpmMeter(const GpmMeter&) = delete;
  GpmMeter& operator=(const GpmMeter&) = delete;
  ~GpmMeter();

  /// Since the last call, so the first gives nothing. Calls too close together for the driver repeat the last answer.
  const GpmActivity& read(Device card);

 private:
  [[nodiscard]] GpmActivity compare_samples() const;

  const Library& library_;
  std::optional<int> gpu_instance_;
  GpmSample earlier_ = nullptr;
  GpmSample later_ = nullptr;
  std::optional<Instant> sampled_;
  GpmActivity activity_;
};

}  // namespace gpuyard::nvml
