// Cores and RAM, against what the job asked for.

#include "base/text.h"
#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

constexpr double kHeadroom = 1.2;

/// What a GPU job asks for should rise with its load, so only one that is well fed has too much.
bool has_settled_needs(const Examination& job) {
  // One that did not get to its end may not have reached its peak.
  if (!job.requested || job.is_young() || is_failure(job.state)) return false;
  // Every node is given the same, and another may need it. Components are not, so their sums say nothing.
  if (job.misses_nodes() || job.parts.front().job.component) return false;
  return job.readings.gpus.empty() ||
         (!job.has_warning() && !job.has("gpu-busy-waiting") && !job.has_only_parts() &&
          job.shape.load.mean(job.shape.steady).value_or(0) >= job.thresholds.high_load_percent);
}

void add_spare_cores(Examination& job, Rank rank, double used, double needed, double allocated) {
  const auto gpus = static_cast<double>(job.readings.gpus.size());
  const bool is_serial = gpus == 0 && needed < 1.5 * job.nodes;
  const bool is_at_rest = needed < Examination::kRestingCores * job.nodes;
  const int enough = is_serial ? 1 : job.per_node(std::max(needed * kHeadroom, 2 * gpus));
  const auto fewer = enough * job.nodes < allocated ? job.slurm.fewer_cores(enough) : std::nullopt;
  if (!fewer) return;
  const std::string threads =
      job.setting == Setting::kSlurm ? "$SLURM_CPUS_PER_TASK" : fmt::format("{:.0f}", allocated / job.nodes);
  job.add({"cpu-overallocated", rank,
           fmt::format("The job used {} on average, and seldom more than {}.{}", cores_text(used, allocated),
                       core_count_text(std::max(needed, 0.01)),
                       is_serial ? (is_at_rest ? " It likely waits for a disk, the network or a person."
                                               : " It likely runs on one thread.")
                                 : ""),
           fmt::format("Ask for fewer, and it will start sooner: {}.{}", fewer->line,
                       gpus == 0 && !is_at_rest
                           ? fmt::format(" Or tell the program how many it has: `export OMP_NUM_THREADS={}`.", threads)
                           : "")});
}

}  // namespace

void check_out_of_memory(Examination& job) {
  if (job.oom_kills == 0) return;
  const auto limit = job.readings.memory_limit.peak(job.readings.seconds);
  constexpr double kMore = 1.5;
  const auto more = limit && job.requested ? job.slurm.ram(*limit * kMore) : std::nullopt;
  job.add({"out-of-memory", Rank::kCritical,
           fmt::format("The kernel killed {} for lack of RAM{}.",
                       job.oom_kills == 1 ? "a process" : fmt::format("{} processes", job.oom_kills),
                       limit ? ", with a limit of " + bytes_text(*limit) : ""),
           fmt::format("{}se fewer loader workers, each of which holds batches of its own.",
                       more ? fmt::format("Ask for more, {}; how much it needed is not known. Or u", *more)
                            : "Hold less data at once, or u")});
}

void check_cores(Examination& job) {
  const Readings& readings = job.readings;
  const Thresholds& thresholds = job.thresholds;
  const auto used = readings.cores.mean(readings.seconds);
  const auto allocated = readings.allocated_cores.median(readings.seconds);
  if (!used || !allocated || !readings.cores.covers(readings.seconds) || !has_settled_needs(job)) return;
  // A parallel phase needs its cores, even if the rest is serial.
  const double needed = readings.cores.quantile(readings.seconds, 0.9).value_or(0);
  const double percent = 100 * needed / *allocated;
  const double spare = (*allocated - needed) / job.nodes;
  const double little = thresholds.overallocated_percent;
  if (readings.gpus.empty()) {
    // Cores are all that such a job has.
    if (percent <= 2 * little && spare >= 1.5)
      add_spare_cores(job, percent <= little * 1.1 ? Rank::kWarning : Rank::kNote, *used, needed, *allocated);
  } else if (percent <= little && spare >= 6) {
    add_spare_cores(job, spare >= (percent <= little / 2 ? 12 : 24) ? Rank::kNote : Rank::kAside, *used, needed,
                    *allocated);
  }
}

void check_ram(Examination& job) {
  const Readings& readings = job.readings;
  const auto peak = readings.peak_memory.peak(readings.seconds);
  const auto limit = readings.memory_limit.peak(readings.seconds);
  // A job that still runs may not have reached its peak.
  if (!peak || !limit || job.running || job.oom_kills > 0 || !has_settled_needs(job)) return;
  const double percent = 100 * *peak / *limit;
  const double little = job.thresholds.overallocated_percent;
  if (percent > little || *limit - *peak < (8_GiB).real()) return;
  // Fewer cores then give less RAM too, and both changes together would leave too little.
  if (job.has("cpu-overallocated") && job.slurm.ram_follows_cores()) return;
  const auto less = job.slurm.ram((*peak * kHeadroom) + (1_GiB).real());
  if (!less) return;
  job.add(
      {"memory-overallocated", percent <= little / 2 && *limit - *peak >= (32_GiB).real() ? Rank::kNote : Rank::kAside,
       fmt::format("RAM peaked at {} of the {} asked for ({:.0f} %).", bytes_text(*peak), bytes_text(*limit), percent),
       fmt::format(
           "Ask for less, and it will start sooner: {}. That leaves little for the file cache, so keep more if the "
           "job reads the same data again and again.",
           *less)});
}

}  // namespace gpuyard
