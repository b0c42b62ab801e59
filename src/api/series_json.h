#pragma once

#include "model/job.h"

namespace gpuyard {

/// A job's series as columns, the form that charts and data frames want. No parts means that it has expired.
std::string series_json(std::span<const JobPart> parts, std::span<const Phase> phases);

}  // namespace gpuyard
