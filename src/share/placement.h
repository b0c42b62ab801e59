#pragma once

#include <set>
#include <span>

#include "model/demand.h"
#include "model/node_status.h"

namespace gpuyard {

struct Asker {
  Uid uid{};
  std::string user;
  Quota quota;
  bool may_crowd_others = false;  // `[limits] over_subscribe`
  std::string job_id;             // The environment that grows, unless it is a new one.
  std::string slurm_job;          // The one around the asker, whose own hold on its GPUs is no obstacle.
};

enum class Obstacle {
  kNone,
  kBusy,   // The only one for which others must wait behind it.
  kQuota,  // Until the asker gives something up.
  kFault,  // Until a GPU works again.
  kNever,
};

struct Placement {
  Obstacle obstacle = Obstacle::kNone;
  std::vector<std::size_t> gpus;  // Places in the list: those chosen, or if kBusy, all that could serve.
  std::string reason;
};

/// Chooses all the GPUs or none. `kept` are the places of those that somebody ahead is waiting for.
Placement place(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker,
                const std::set<std::size_t>& kept = {});

/// Whether the asker's environment can keep its GPUs with another fraction of each. If so, `gpus` shows that done.
Placement rebook(std::vector<GpuStatus>& gpus, std::optional<Bytes> fraction, const Asker& asker,
                 const std::set<std::size_t>& kept = {});

/// `2 GPUs`, `4.0 GiB of 1 GPU`
std::string demand_text(const Demand& demand);

/// Says why, and who has each GPU.
Error refusal(const NodeStatus& node, const Demand& demand, const Placement& placement);

/// Whether the GPU is the one that `name` names, or an instance of it.
bool is_named(const GpuStatus& gpu, std::string_view name);

}  // namespace gpuyard
