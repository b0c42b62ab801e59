#pragma once

#include <map>

#include "base/worker.h"
#include "jobs/memory_meter.h"
#include "model/job.h"
#include "server/event_loop.h"

namespace gpuyard {

/// Walks jobs' page tables off the loop, one job at a time and rarely: a walk costs the daemon, and holds up the
/// job's calls to mmap.
class MemoryWalks {
 public:
  explicit MemoryWalks(EventLoop loop) : loop_(std::move(loop)) {}

  /// After a sample: hands over a finished walk, and starts the next if it can be afforded.
  void serve(const std::map<JobKey, MemoryMeter*>& meters, Instant now);

 private:
  struct Walk {
    JobKey job{};
    std::vector<ProportionalMemory> found;
    Duration cost{};
  };

  void start(JobKey job, std::vector<ProcessId> processes);

  EventLoop loop_;
  Worker worker_;
  bool walking_ = false;
  std::optional<Walk> finished_;
  JobKey last_job_{};
  Instant next_allowed_;
  Instant paid_until_;
};

}  // namespace gpuyard
