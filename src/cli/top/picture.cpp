#include "cli/top/picture.h"

#include "api/messages.h"

namespace gpuyard::top {

const Trail* Picture::trail_of(const GpuStatus& gpu) const {
  const auto found = std::ranges::find(history, gpu.uuid, &Trail::uuid);
  return found == history.end() ? nullptr : &*found;
}

std::optional<double> memory_percent(const GpuStatus& gpu) {
  return percent_of(real(gpu.memory_used), real(gpu.memory_limit));
}

void Machine::take(Picture newer, Duration longest_gap) {
  const std::int64_t now = epoch_second(newer.node.time);
  std::vector<Trail> history;
  for (const GpuStatus& gpu : newer.node.gpus) {
    const Trail* before = picture ? picture->trail_of(gpu) : nullptr;
    Trail trail = before != nullptr ? *before : Trail{.uuid = gpu.uuid};
    trail.end = std::min(trail.end, now);  // The clock may have been set back.
    const bool goes_on = std::chrono::seconds{now - trail.end} <= longest_gap;
    trail.record(goes_on ? trail.end + 1 : now, now, gpu.utilization_percent, memory_percent(gpu));
    if (const Trail* brought = newer.trail_of(gpu)) trail.fill_from(*brought);
    history.push_back(std::move(trail));
  }
  newer.history = std::move(history);
  picture = std::move(newer);
  error.reset();
}

static void describe(Json& json, RunningJob& job) {
  describe(json, static_cast<JobUsage&>(job));
  json("name", job.name);
  json("user", job.user);
  json("elapsed_seconds", job.elapsed);
  json("url", job.url);
  json("cpu_allocated_cores", job.allocated_cores);
  json("memory_limit_bytes", job.memory_limit);
  json("findings", job.findings);
}

void describe(Json& json, Picture& picture) {
  json("node", picture.node);
  json("jobs", picture.jobs);
  json("jobs_problem", picture.jobs_problem);
  json("queue", picture.queue);
  json("history", picture.history);
}

}  // namespace gpuyard::top
