#pragma once

#include <optional>
#include <vector>

#include "model/gpu.h"
#include "model/pid_translation.h"
#include "nvml_abi.h"

namespace gpuyard::nvml {

/// A process as the driver's lists have it.
struct ListedProcess {
  Pid pid{};
  bool computes = false;
  std::optional<Bytes> memory;
  bool is_mps_client = false;
  bool is_mps_server = false;
  bool is_foreign = false;  // No process of this PID namespace goes with the PID.
};

/// What the driver said of one GPU's processes, before any of it is believed.
struct ProcessAnswers {
  std::vector<ListedProcess> listed;                  // Each once.
  std::optional<std::vector<ProcessSample>> samples;  // Absent if the driver gives none.
};

/// Fills in the processes and the blind spots of `reading`, which must have the GPU's own load and memory already.
/// A process gets only the figures that are known to be its own.
void set_processes(const ProcessAnswers& answers, const PidTranslation& translation, GpuReading& reading);

}  // namespace gpuyard::nvml
