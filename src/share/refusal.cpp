#include "share/refusal.h"

#include "base/text.h"
#include "share/gpu_text.h"

namespace gpuyard {
namespace {

std::string_view remedy_for(const Placement& placement) {
  if (placement.over_quota) return "Ask for less, with --gpus or --gpu-memory.";
  switch (placement.obstacle) {
    case Obstacle::kBusy:
    case Obstacle::kReserved:
      return "`run` and `activate` can wait in the queue, with --wait.";
    case Obstacle::kQuota:
      return "End another booking of yours first, or use --wait.";
    case Obstacle::kFault:
      return "Tell the admin.";
    default:
      return "Ask for less, or for other GPUs.";
  }
}

std::string standing_for(const Demand& demand, const GpuStatus& gpu, WallTime now) {
  if (demand.among && !named_by_any(gpu, *demand.among)) return "it is not among your Slurm job's GPUs";
  if (!demand.visible.empty() && !named_by_any(gpu, demand.visible))
    return "it is not in your CUDA_VISIBLE_DEVICES; unset that to choose among all GPUs";
  return standing_text(gpu, now, "\n    and ");
}

}  // namespace

std::string demand_text(const Demand& demand) {
  if (!demand.fraction) return counted(demand.gpus, "GPU");
  return fmt::format("{} of {}", asked_size_text(*demand.fraction),
                     demand.gpus == 1 ? "a GPU" : fmt::format("each of {} GPUs", demand.gpus));
}

Error refusal(const NodeStatus& node, const Demand& demand, const Placement& placement) {
  if (node.gpus.empty()) {
    return fail(Fault::kRefused, "cannot book {}: {}. To watch only CPU and memory, use --gpus 0", demand_text(demand),
                node.driver.problem.value_or("the driver lists no GPU on this machine"));
  }
  std::string message = fmt::format("cannot book {} on {}: {}. {}", demand_text(demand), node.node, placement.reason,
                                    remedy_for(placement));
  const bool by_kind =
      demand.gpu_type || demand.min_memory || (demand.fraction && placement.obstacle == Obstacle::kNever);
  for (const GpuStatus& gpu : node.gpus) {
    std::vector<std::string> traits;
    if (by_kind) traits.push_back(printable(gpu.name));
    if (by_kind && gpu.memory_limit) traits.push_back(size_text(*gpu.memory_limit));
    if (gpu.simulated) traits.emplace_back("simulated");
    message += fmt::format("\n  GPU {}{}: {}", gpu_label(gpu.index, gpu.mig_slot),
                           traits.empty() ? "" : " (" + join(traits, ", ") + ")", standing_for(demand, gpu, node.time));
  }
  return {Fault::kRefused, message};
}

}  // namespace gpuyard
