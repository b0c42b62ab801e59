// GPUs that sit idle before the work, or after it.

#include "insight/doings.h"
#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

/// Every job takes a while to start, so seconds count for little however large their share.
std::optional<Rank> rank_of_idleness(const Examination& job, double seconds, double percent) {
  constexpr double kMinute = 60;
  const double much = job.thresholds.idle_share_percent;
  if (job.running && seconds < Examination::kYouthSeconds) return std::nullopt;
  if ((percent >= much && seconds >= 10 * kMinute) || (percent >= 1.3 * much && seconds >= 2 * kMinute))
    return Rank::kWarning;
  if (percent >= 1.6 * much || (percent >= 0.6 * much && seconds >= 120 * kMinute)) return Rank::kNote;
  if ((percent >= much && seconds >= kMinute) || (percent >= much / 2 && seconds >= 30 * kMinute)) return Rank::kAside;
  return std::nullopt;
}

std::string meanwhile(const Examination& job, const Weights& when) {
  if (!job.readings.cores.covers(when)) return "There are no CPU readings to say what it did.";
  constexpr double kRateWorthNaming = 1e6;
  const double rate = job.readings.read_rate.mean(when).value_or(0);
  return fmt::format("Meanwhile the job used {}{}.",
                     cores_text(job.readings.cores.mean(when).value_or(0), std::nullopt),
                     rate >= kRateWorthNaming ? " and read " + metric_text(rate, "B/s") : "") +
         activities_text(job, when);
}

std::string_view in_a_cpu_job(Setting setting) {
  if (setting == Setting::kUnknown) return "in a job without GPUs";
  return setting == Setting::kRun || setting == Setting::kShell
             ? "without a GPU, `gpuyard run --gpus 0 -- COMMAND`"
             : "in a job without GPUs, and chain the two with `sbatch --dependency=afterok:ID SCRIPT`";
}

std::string restart_advice(const Examination& job) {
  if (cpu_was_at_work(job, job.shape.start_up) == false) {
    if (job.setting == Setting::kRun)
      return "It waited between its runs. Give each a `gpuyard run -- COMMAND` of its own.";
    return fmt::format("It likely waited for a person. Hold the GPUs only while a program runs: {}.",
                       job.setting == Setting::kSlurm ? "`sbatch SCRIPT` for each run" : "`gpuyard run -- COMMAND`");
  }
  return "Likely each run loads its libraries and data anew. Do the runs in one process that loads them once, or keep "
         "two going at a time on each GPU, if both fit in its memory.";
}

std::string start_advice(const Examination& job) {
  if (job.shape.runs > 1) return restart_advice(job);
  const std::optional<Activity> mostly = Doings{job, job.shape.start_up}.commonest();
  if (mostly == Activity::kImport)
    return "Import only what it needs, and keep the environment on the node's own disk. `python -X importtime SCRIPT` "
           "times each import.";
  if (mostly == Activity::kCompile)
    return "Keep what is compiled for the next run: set `TORCHINDUCTOR_CACHE_DIR` or `JAX_COMPILATION_CACHE_DIR` to a "
           "folder that lasts.";
  if (cpu_was_at_work(job, job.shape.start_up) == false) {
    return fmt::format(
        "It likely waited for a download, a slow disk or a person. Fetch and unpack the data beforehand, {}.",
        in_a_cpu_job(job.setting));
  }
  return fmt::format("It likely prepared data. Do that once and save the result, {}.", in_a_cpu_job(job.setting));
}

std::string tail_advice(const Examination& job) { return idle_tail_advice(job, job.shape.tail); }

}  // namespace

std::optional<bool> cpu_was_at_work(const Examination& job, const Weights& when) {
  constexpr double kWorkingCores = 0.5;
  return job.readings.cores.covers(when) ? std::optional{job.readings.cores.mean(when) >= kWorkingCores} : std::nullopt;
}

std::string idle_tail_advice(const Examination& job, const Weights& when) {
  const Doings doings{job, when};
  if (doings.share(Activity::kCollective) >= kShareOfSomeRanks)
    return "Some ranks waited for others. Let each end when its work is done, and check that all reach the same "
           "collectives.";
  // A job that went on to succeed was not stuck, even if it only waited, as for an upload.
  const bool was_in_own_code = job.state == JobState::kSucceeded && doings.commonest() == Activity::kOwnCode;
  if (cpu_was_at_work(job, when) == true || was_in_own_code)
    return fmt::format("It likely went on with work that needs no GPU. Do that part {}.", in_a_cpu_job(job.setting));
  return fmt::format("The work had likely ended{}. {}", job.state == JobState::kSucceeded ? "" : " or hung",
                     give_gpus_back(job.setting, job.id));
}

void check_idle_ends(Examination& job) {
  const Shape& shape = job.shape;
  if (job.has_only_parts() || shape.working.empty() || job.has("mostly-idle")) return;
  const double whole = total(shape.load.known(job.readings.seconds));
  const auto check = [&](std::string_view code, const Weights& when, const std::string& which, const auto& advice) {
    const double percent = 100 * total(when) / whole;
    const auto rank = rank_of_idleness(job, total(when), percent);
    if (!rank) return;
    job.add({code, *rank,
             fmt::format("The GPU{} idle {} {}, which is {:.0f} % of the job. {}",
                         shape.working.size() > 1 ? "s were" : " was", which, seconds_text(total(when)), percent,
                         meanwhile(job, when)),
             advice(job), when, shape.working, idle_gpu_seconds(shape.working, when)});
  };
  check("slow-start", shape.start_up,
        shape.runs > 1 ? fmt::format("before each of {} runs, in all for", shape.runs) : "for the first", start_advice);
  check("idle-tail", shape.tail, "for the last", tail_advice);
}

}  // namespace gpuyard
