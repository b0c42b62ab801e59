#pragma once

#include "insight/examination.h"

namespace gpuyard {

/// Where in the user's code the job was, in the stretch that a finding is about.
OwnersPart find_places(const Examination& job, const Examination::Claim& claim);

}  // namespace gpuyard
