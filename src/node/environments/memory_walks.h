#pragma once

#include <map>

#include "jobs/memory_meter.h"
#include "model/job.h"
#include "node/host.h"
#include "server/background.h"

namespace gpuyard {

/// Walks jobs' page tables off the loop, one job at a time and rarely: a walk costs the daemon, and holds up the
/// job's calls to mmap.
class MemoryWalks {
 public:
  explicit MemoryWalks(const Host& host) : host_(host), thread_(host.loop()) {}

  /// After a sample: hands over a finished walk, and starts the next if it can be afforded.
  void serve(const std::map<JobKey, MemoryMeter*>& meters, Instant now);

 private:
  struct Walk {
    JobKey job{};
    std::vector<ProportionalMemory> found;
    Duration cost{};
  };

  void start(JobKey job, std::vector<ProcessId> processes);

  const Host& host_;
  Background thread_;
  bool walking_ = false;
  std::optional<Walk> finished_;
  JobKey last_job_{};
  Instant next_allowed_;
  Instant paid_until_;
};

}  // namespace gpuyard
