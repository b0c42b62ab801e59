#pragma once

#include "node/booking/run_times.h"
#include "node/submissions/starters.h"

namespace gpuyard {

/// Adds to a survey of the GPUs all that the queue and the reservations mean for it: what is kept and for whom, and who
/// waits, with an estimate of each start.
void add_queue(NodeStatus& node, const WaitingRoom& room, const Starters& starters, const Schedule& schedule,
               const RunTimes& run_times);

}  // namespace gpuyard
