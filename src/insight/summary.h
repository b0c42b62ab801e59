#pragma once

#include "model/report.h"

namespace gpuyard {

/// Everything but the link and the command line, which depend on who asks.
JobReport summarize(const Job& job);

/// A job on one node or more. CPU, RAM and I/O are sums, and the GPUs follow each other in the parts' order.
JobReport summarize(std::span<const JobPart> parts);

}  // namespace gpuyard
