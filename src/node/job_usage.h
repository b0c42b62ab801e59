#pragma once

#include "api/usage_messages.h"
#include "jobs/live_job.h"

namespace gpuyard {

UsageList latest_usage(std::span<LiveJob* const> jobs);

}  // namespace gpuyard
