#pragma once

#include "insight/readings.h"
#include "model/thresholds.h"

namespace gpuyard {

/// Which of a job's GPUs worked, and when.
struct Shape {
  Shape(const Readings& readings, const Thresholds& thresholds);

  GpuSet working;
  GpuSet unused;  // A GPU without enough readings is in neither.
  Column load;    // The mean over the working ones.
  // Each row in which the job had a GPU is in one of these four, unless no GPU worked.
  Weights start_up;  // Of every run.
  Weights steady;
  Weights pauses;
  Weights tail;
  std::size_t runs = 1;  // More in a sweep, or in a shell that starts one program after another.
};

}  // namespace gpuyard
