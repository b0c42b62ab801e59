#pragma once

#include "model/job.h"

namespace gpuyard {

/// A row per time and GPU, as docs/reference/api.md describes.
std::string series_csv(std::span<const JobPart> parts);

}  // namespace gpuyard
