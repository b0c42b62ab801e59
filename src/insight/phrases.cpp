#include "insight/phrases.h"

namespace gpuyard {
namespace {

long whole_gibibytes(double bytes) { return std::max(1L, std::lround(std::ceil(bytes / (1_GiB).real()))); }

}  // namespace

std::string seconds_text(double seconds) { return duration_text(from_seconds(seconds)); }

std::string bytes_text(double bytes) { return size_text(Bytes{static_cast<std::uint64_t>(bytes)}); }

std::string cores_text(double used, std::optional<double> allocated) {
  if (!allocated) return fmt::format("{:.1f} cores", used);
  return fmt::format("{:.1f} of {:g} core{}", used, *allocated, allocated == 1 ? "" : "s");
}

std::string ask_for_gpus(JobKind kind, int gpus) {
  const std::string of_slurm = fmt::format("`#SBATCH --gres={}`", gpus == 0 ? "none" : fmt::format("gpu:{}", gpus));
  const std::string of_ours = fmt::format("`gpuyard run --gpus {} -- COMMAND`", gpus);
  if (kind == JobKind::kFile) return fmt::format("{} or {}", of_slurm, of_ours);
  return kind == JobKind::kSlurm ? of_slurm : of_ours;
}

std::string ask_for_fraction(JobKind kind, double bytes) {
  constexpr double kHeadroom = 1.5;
  const long size = whole_gibibytes(bytes * kHeadroom);
  if (kind == JobKind::kSlurm) return fmt::format("a MIG instance or a shard of {} GiB, if the cluster has them", size);
  return fmt::format("`gpuyard run --gpu-memory {}GiB -- COMMAND`", size);
}

std::string ask_for_cores(int cores, bool may_have_tasks) {
  return fmt::format("`#SBATCH --cpus-per-task={}`{}", cores,
                     may_have_tasks ? " (divide that among a node's tasks)" : "");
}

std::string ask_for_ram(double bytes) { return fmt::format("`#SBATCH --mem={}G`", whole_gibibytes(bytes)); }

std::string_view give_gpus_back(JobKind kind) {
  return kind == JobKind::kEnvironment
             ? "Give the GPUs back with `gpuyard deactivate`, or let `gpuyard run -- COMMAND` do so at the command's "
               "end."
             : "Let the script end with the work, and end an interactive job with `scancel ID`.";
}

}  // namespace gpuyard
