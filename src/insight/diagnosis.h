#pragma once

#include "model/job.h"
#include "model/thresholds.h"

namespace gpuyard {

/// What to tell a job's owner, the most important first. Of the jobs it reads only what `export` writes down: `kind`
/// or `exported_from`, `node`, whether there is an `end`, `allowance.requested`, `oom_kills`, and each GPU's label,
/// `shared` and `is_part()`. Everything else comes from the series.
std::vector<Finding> diagnose(std::span<const JobPart> parts, const Thresholds& thresholds);

/// Empty for a job whose GPUs did no work.
std::vector<Phase> phases_of(std::span<const JobPart> parts, const Thresholds& thresholds);

}  // namespace gpuyard
