#pragma once

#include "model/report.h"

namespace gpuyard {

/// A GPU's total of load or memory, or null if that would mislead.
/// Where the driver does not tell processes apart, a fraction is measured only while the GPU is idle, as before the job
/// has opened it. Those zeros are true, but say nothing of the job as a whole.
const Stat* telling_total(const Job& job, Source source, Channel channel);

/// The time that its counters cover: up to where the daemon lost sight of it for good.
Duration measured_time(const Job& job);

/// Everything but the link and the command line, which depend on who asks.
JobReport summarize(const Job& job);

/// A job on one node or more. CPU, RAM and I/O are sums, and the GPUs follow each other in the parts' order.
JobReport summarize(std::span<const JobPart> parts);

}  // namespace gpuyard
