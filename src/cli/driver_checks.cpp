#include "cli/driver_checks.h"

#include "base/text.h"

namespace gpuyard {

void check_driver(const NodeStatus& node, bool on_slurm, Checks& checks) {
  if (node.gpus.empty()) {
    checks.push_back({on_slurm ? Check::Verdict::kAdvice : Check::Verdict::kFault, "driver",
                      "only CPU and memory are watched: " + node.driver.problem.value_or("the driver lists no GPU")});
    return;
  }
  checks.push_back({Check::Verdict::kFine, "driver",
                    fmt::format("{}{}, {}", node.driver.version.value_or("unknown version"),
                                node.driver.simulated ? " (simulated)" : "", counted(node.gpus.size(), "GPU"))});
  for (const GpuStatus& gpu : node.gpus) {
    if (gpu.problem)
      checks.push_back(
          {Check::Verdict::kFault, "driver",
           fmt::format("GPU {} is {}: {}", gpu_label(gpu.index, gpu.mig_slot), name_of(gpu.state), *gpu.problem)});
  }
}

}  // namespace gpuyard
