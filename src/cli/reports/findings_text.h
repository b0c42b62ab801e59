#pragma once

#include "model/finding.h"

namespace gpuyard {

/// Indented and wrapped for a report. What can be pasted is never broken across lines.
std::string findings_text(std::span<const Finding> findings, std::size_t width);

/// `12 GPU-hours`, `0.4 GPU-hours`
std::string gpu_hours_text(double hours);

}  // namespace gpuyard
