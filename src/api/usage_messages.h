#pragma once

#include "base/json.h"

namespace gpuyard {

/// The reply is a UsageList.
struct UsageRequest {
  static constexpr std::string_view kOp = "usage";
};

/// What a running job used in its last sample.
struct JobUsage {
  std::string id;
  std::optional<double> cpu_cores;
  std::optional<double> memory_bytes;
  std::optional<double> gpu_percent;       // The mean of its GPUs.
  std::optional<double> gpu_memory_bytes;  // Their sum.
  bool card_figures = false;               // Those two are the whole card's, for one GPU or more.
};

struct UsageList {
  std::vector<JobUsage> jobs;
};

inline void describe(Json& json, JobUsage& usage) {
  json("id", usage.id);
  json("cpu_cores", usage.cpu_cores);
  json("memory_used_bytes", usage.memory_bytes);
  json("gpu_utilization_percent", usage.gpu_percent);
  json("gpu_memory_used_bytes", usage.gpu_memory_bytes);
  json("card_figures", usage.card_figures);
}

inline void describe(Json& json, UsageList& list) { json("jobs", list.jobs); }

}  // namespace gpuyard
