#include "node/job_usage.h"

namespace gpuyard {

UsageList latest_usage(std::span<LiveJob* const> jobs) {
  UsageList list;
  for (const LiveJob* live : jobs) {
    const Cells& latest = live->latest();
    JobUsage usage{.id = live->job().id,
                   .cpu_cores = latest.mean(kHost, Channel::kCpuCores),
                   .memory_bytes = latest.mean(kHost, Channel::kMemoryUsed)};
    Stat load;
    for (const Cells::Cell& cell : latest.all()) {
      if (cell.channel == Channel::kGpuUtilization) load.merge(cell.stat);
      usage.card_figures |= cell.channel == Channel::kGpuCardFigures && cell.stat.mean > 0;
      if (cell.channel == Channel::kGpuMemoryUsed)
        usage.gpu_memory_bytes = usage.gpu_memory_bytes.value_or(0) + cell.stat.mean;
    }
    if (load.seconds > 0) usage.gpu_percent = load.mean;
    list.jobs.push_back(std::move(usage));
  }
  return list;
}

}  // namespace gpuyard
