#pragma once

#include <optional>

#include "base/time.h"
#include "probe/nvml/answers.h"
#include "probe/nvml/library.h"
#include "probe/nvml/process_figures.h"

namespace gpuyard::nvml {

/// The device's compute, MPS and graphics processes, each once and by PID, and the load samples since `since`.
/// Nothing if the driver does not say which processes compute.
std::optional<ProcessAnswers> ask_for_processes(const Library& library, Device device, WallTime since,
                                                Answers& answers);

}  // namespace gpuyard::nvml
