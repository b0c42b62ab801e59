#pragma once

#include "cli/top/canvas.h"
#include "cli/top/picture.h"

namespace gpuyard::top {

enum class Length { kBrief, kFull };

bool is_faulty(const GpuStatus& gpu);
/// `2`, or `2:1` for a MIG instance, in the colour of its state.
Text label_text(const GpuStatus& gpu);
/// Who has or uses the GPU, or what is wrong with it. What needs attention comes first.
Text holders_text(const GpuStatus& gpu, WallTime now, Length length);
Text temperature_text(const GpuStatus& gpu);
Text power_text(const GpuStatus& gpu);
/// The machine's name, and whether its GPUs are simulated.
Text machine_title(const Machine& machine);
/// `3 of 4 GPUs free`, and the driver's version.
Text machine_summary(const Picture& picture, Length length);
/// Why the picture is old or missing, or has no GPUs. Empty if all is well.
Text machine_trouble(const Machine& machine);

}  // namespace gpuyard::top
