#pragma once

#include "model/job.h"
#include "probe/prometheus/counters.h"

namespace gpuyard {

/// Adds the row between two scrapes to the part's series. If the node has taken back earlier load in that time, the
/// earlier rows lose it too.
void append_row(const Counters& before, const Counters& scrape, JobPart& part);

}  // namespace gpuyard
