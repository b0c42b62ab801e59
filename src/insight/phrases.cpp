#include "insight/phrases.h"

#include "base/text.h"

namespace gpuyard {
namespace {

std::string booking_line(Setting setting, std::string_view flags) {
  return setting == Setting::kShell ? fmt::format("`gpuyard activate {}`, or the like in Python", flags)
                                    : fmt::format("`gpuyard run {} -- COMMAND`", flags);
}

}  // namespace

long whole_gibibytes(double bytes) { return std::max(1L, std::lround(std::ceil(bytes / (1_GiB).real()))); }

std::string seconds_text(double seconds) { return duration_text(from_seconds(seconds)); }

std::string bytes_text(double bytes) { return size_text(Bytes{static_cast<std::uint64_t>(bytes)}); }

std::string cores_text(double used, std::optional<double> allocated) {
  if (!allocated) return core_count_text(used) + " cores";
  return fmt::format("{} of {:g} core{}", core_count_text(used), *allocated, allocated == 1 ? "" : "s");
}

std::string plain_text(std::string_view text) {
  std::string plain = printable(text);
  std::ranges::replace(plain, '`', '\'');
  return plain;
}

std::string ask_for_gpus(Setting setting, int gpus, const std::string& of_slurm) {
  const std::string of_ours = booking_line(setting, fmt::format("--gpus {}", gpus));
  if (setting == Setting::kUnknown) return of_ours + " or the like in your scheduler";
  return setting == Setting::kSlurm ? of_slurm : of_ours;
}

std::string ask_for_fraction(Setting setting, double bytes, std::optional<double> most) {
  constexpr double kHeadroom = 1.5;
  const long size = whole_gibibytes(bytes * kHeadroom);
  if (most && static_cast<double>(size) * (1_GiB).real() > *most)
    return "a whole card, " + ask_for_gpus(setting, 1, "`#SBATCH --gres=gpu:1` in place of `--gres=shard`");
  if (setting == Setting::kSlurm)
    return fmt::format("a MIG instance or a shard of {} GiB, if the cluster has them", size);
  return booking_line(setting,
                      fmt::format("{}--gpu-memory {}GiB", setting == Setting::kShell ? "--gpus 1 " : "", size));
}

std::string give_gpus_back(Setting setting, std::string_view job_id) {
  const bool runs = !job_id.empty();
  if (setting == Setting::kRun) {
    return runs ? "To give the GPUs back, end the command, with Ctrl-C or `kill PID`."
                : "Let the command end with the work, and set a limit in case it does not: `gpuyard run --time "
                  "DURATION -- COMMAND`.";
  }
  if (setting == Setting::kShell) {
    return runs ? fmt::format("To give the GPUs back, end the program, and then run `gpuyard release {}`.", job_id)
                : "Give the GPUs back when the work is done, with `gpuyard deactivate` or Python's `job.release()`, or "
                  "let `gpuyard run -- COMMAND` do so.";
  }
  if (setting == Setting::kSlurm) {
    return runs ? fmt::format("To give the GPUs back, end the job: `scancel {}`.", job_id)
                : "Let the script end with the work, and leave an interactive job when you are done.";
  }
  return "Give the GPUs back when the work is done.";
}

}  // namespace gpuyard
