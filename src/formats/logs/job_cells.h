#pragma once

#include "model/job.h"

namespace gpuyard {

// The lists that findings read of a job, each as one cell of an export. Times are milliseconds since the epoch.

/// `TIME KIND TEXT|…`, of the faults and stops.
std::string events_cell(const Job& job);
/// `LABEL UUID FROM TO SECONDS LOAD MEMORY|…`, with `-` for a figure that is missing.
std::string wrong_gpus_cell(const Job& job);

/// An entry that cannot be read is refused.
void read_events_cell(std::string_view cell, Job& job);
void read_wrong_gpus_cell(std::string_view cell, Job& job);

}  // namespace gpuyard
