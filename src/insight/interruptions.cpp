// What holds up GPUs that are otherwise well fed, and shows only in stacks: one slow rank, and saving.

#include "insight/causes.h"

namespace gpuyard {

void check_stragglers(Examination& job) {
  constexpr double kLeadPercent = 25;
  const Shape& shape = job.shape;
  if (job.has("gpu-imbalance") || job.has("mostly-idle") || job.warns_of("gpu-contended") || job.has_only_parts() ||
      2 * rows_in(shape.steady) < job.thresholds.fewest_samples)
    return;
  const double load = shape.load.mean(shape.steady).value_or(100);
  if (load >= job.thresholds.high_load_percent && !job.has("gpu-busy-waiting")) return;
  GpuSet ranks = shape.working;
  std::erase_if(ranks, [&](const GpuReadings* gpu) { return !gpu->host_work.covers(shape.steady); });
  if (ranks.size() < 2) return;
  const auto host_work = [&](const GpuReadings* gpu) { return gpu->host_work.mean(shape.steady).value_or(0); };
  const double least = host_work(std::ranges::min(ranks, {}, host_work));
  GpuSet slow;
  GpuSet others;
  for (const GpuReadings* gpu : ranks) (host_work(gpu) >= least + kLeadPercent ? slow : others).push_back(gpu);
  // Where most are at it, one that is spared is no straggler.
  if (slow.empty() || slow.size() > others.size()) return;
  job.retract("gpu-busy-waiting");
  job.add(
      {"gpu-imbalance",
       load < job.thresholds.low_load_percent || load >= job.thresholds.high_load_percent ? Rank::kWarning
                                                                                          : Rank::kNote,
       fmt::format("GPU load averaged {:.0f} % over {} of work. The process on {} spent {:.0f} % of that time outside "
                   "the step, against {:.0f} % on {}, so the others waited for it.",
                   load, seconds_text(total(shape.steady)), job.named(slow),
                   mean_over(slow, &GpuReadings::host_work).mean(shape.steady).value_or(0),
                   mean_over(others, &GpuReadings::host_work).mean(shape.steady).value_or(0), job.named(others)),
       "Look at what that rank does beyond the others: logging, checkpoints, evaluation, longer inputs, or slower "
       "data. Do it less often, or share it among the ranks.",
       shape.steady, slow, idle_gpu_seconds(shape.working, shape.steady)});
}

/// Pauses are left out of the steady work, so a job can lose a third of its time to them and have a high load.
void check_checkpoints(Examination& job) {
  constexpr std::size_t kFewestPauses = 3;
  constexpr double kShareWorthANote = 0.15;
  const Shape& shape = job.shape;
  if (job.has_only_parts() || job.has("mostly-idle") || job.has("gpu-imbalance") ||
      runs_in(shape.pauses).size() < kFewestPauses)
    return;
  Weights work = shape.steady;
  for (std::size_t row = 0; row < work.size(); ++row) work[row] += shape.pauses[row];
  const Doings in_pauses{job, shape.pauses};
  const double paused = total(shape.pauses) / total(work);
  const double idle = idle_gpu_seconds(shape.working, shape.pauses) / held_gpu_seconds(shape.working, work);
  const bool writes = !in_pauses.activities && in_pauses.written_while_idle >= kMuchWriting;
  const double lost = writes ? idle : std::min(idle, paused * in_pauses.share(Activity::kCheckpoint));
  if (lost < kShareWorthANote) return;
  const Cause cause = frequent_saves(
      writes ? fmt::format("The job wrote {} in them, so likely it saved checkpoints",
                           metric_text(*in_pauses.written_while_idle, "B/s"))
             : fmt::format("{} of that went to saving", share_text(in_pauses.share(Activity::kCheckpoint))));
  job.add({cause.code, 100 * lost >= 0.8 * job.thresholds.idle_share_percent ? Rank::kWarning : Rank::kNote,
           fmt::format("The work had {} pauses, which took {} of its {}. {}.", runs_in(shape.pauses).size(),
                       share_text(paused), seconds_text(total(work)), cause.evidence),
           cause.advice, shape.pauses, shape.working, idle_gpu_seconds(shape.working, shape.pauses), cause.focus});
}

}  // namespace gpuyard
