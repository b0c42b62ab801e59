#pragma once

#include <span>

#include "model/process.h"

namespace gpuyard {

/// The one line that says that these processes keep a job's booking, and how to end them. There must be some.
std::string leftovers_text(std::string_view job_id, std::span<const Process> processes);

}  // namespace gpuyard
