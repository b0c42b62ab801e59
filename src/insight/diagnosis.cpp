#include "insight/diagnosis.h"

#include "base/text.h"
#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

/// Why the readings allow no judgement; empty if they do.
std::string lack_of_readings(const Examination& job) {
  const Readings& readings = job.readings;
  if (!readings.impossible.empty())
    return fmt::format("Many readings of {} are impossible, so none is trusted.", readings.impossible);
  if (const auto untrusted = job.events_of(kUntrustedEvent); !untrusted.empty())
    return "Most values of one column are impossible, so no column is trusted.";
  if (readings.rows() == 0 && !job.events_of(kNotMeasuredEvent).empty()) return "It was not measured.";
  const std::size_t fewest = job.thresholds.fewest_samples;
  if (readings.rows() < fewest) {
    return fmt::format("It has {}{}, and a diagnosis needs {}.", counted(readings.rows(), "sample"),
                       job.running ? " so far" : "", fewest);
  }
  if (readings.gpus.empty())
    return rows_in(readings.cores.known(readings.seconds)) < fewest ? "It has too few readings of CPU use." : "";
  return job.shape.working.empty() && job.shape.unused.empty() ? "It has too few readings of GPU load." : "";
}

/// On all its nodes, on all its GPUs, for most of its time, and up to now.
bool is_seen_whole(const Examination& job) {
  constexpr double kMost = 2.0 / 3;
  constexpr Duration kLately = 5min;
  const Readings& readings = job.readings;
  if (job.misses_nodes() || !job.events_of(kNotMeasuredEvent).empty()) return false;
  // A log's gaps lie between its jobs.
  const WallTime last = readings.end_of(readings.rows() - 1);
  if (job.setting != Setting::kUnknown && total(readings.seconds) < kMost * to_seconds(last - readings.starts.front()))
    return false;
  return std::ranges::all_of(readings.gpus, [&](const GpuReadings& gpu) {
    if (total(gpu.booked) <= 0 || total(gpu.held) < kMost * total(gpu.booked)) return false;
    return !job.running || gpu.booked.back() <= 0 ||
           last - readings.end_of(runs_in(gpu.held).back().second - 1) < kLately;
  });
}

void check_health(Examination& job) {
  const Shape& shape = job.shape;
  const Readings& readings = job.readings;
  const auto kNotesAgainst = {"failed",    "gpu-busy-waiting", "gpu-contended",
                              "wrong-gpu", "mostly-idle",      "checkpoint-bound"};
  if (job.has_warning() || !job.may_praise() || !is_seen_whole(job) ||
      std::ranges::any_of(kNotesAgainst, [&](const char* code) { return job.has(code); }))
    return;
  const std::string_view caveat =
      job.state == JobState::kEnded && job.setting == Setting::kSlurm ? kUnknownOutcome : "";
  if (readings.gpus.empty()) {
    const auto used = readings.cores.median(readings.seconds);
    const auto allocated = readings.allocated_cores.median(readings.seconds);
    if (!used || !allocated || 100 * *used < job.thresholds.busy_cpu_percent * *allocated) return;
    return job.add({"healthy", Rank::kGood,
                    fmt::format("The job used {} for most of the time.{}", cores_text(*used, allocated), caveat), ""});
  }
  const double load = shape.load.mean(shape.steady).value_or(0);
  if (load < job.thresholds.high_load_percent || 2 * rows_in(shape.steady) < job.thresholds.fewest_samples) return;
  // A dip before any steady work is the rest of the start-up.
  Weights pauses = shape.pauses;
  std::fill_n(pauses.begin(), runs_in(shape.steady).front().first, 0.0);
  const double paused = 100 * total(pauses) / (total(pauses) + total(shape.steady));
  job.add({"healthy", Rank::kGood,
           fmt::format(
               "GPU load averaged {:.0f} % over {} of work{}.{}", load, seconds_text(total(shape.steady)),
               paused < 1
                   ? ""
                   : fmt::format("; pauses, likely for checkpoints or validation, took {:.0f} % of the time", paused),
               caveat),
           "", shape.steady, shape.working});
}

}  // namespace

std::vector<Finding> diagnose(std::span<const JobPart> parts, const Thresholds& thresholds) {
  Examination job{parts, thresholds};
  // These need no more than a sample.
  for (const auto check : {check_outcome, check_out_of_memory, check_contention, check_wrong_gpus}) check(job);
  if (std::string lack = lack_of_readings(job); !lack.empty()) {
    if (!job.has("out-of-memory")) job.add({"too-short", Rank::kNote, std::move(lack), ""});
    return job.findings();
  }
  for (const auto check :
       {check_bursts, check_gpu_memory, check_throttling, check_cooperation, check_stragglers, check_checkpoints,
        check_idle_ends, check_starvation, check_last_standstill, check_cores, check_ram, check_health})
    check(job);
  return job.findings();
}

std::vector<Phase> phases_of(std::span<const JobPart> parts, const Thresholds& thresholds) {
  const Examination job{parts, thresholds};
  const Shape& shape = job.shape;
  std::vector<Phase> phases;
  if (!lack_of_readings(job).empty()) return phases;
  // A running job's newest idleness may well end.
  const bool has_tail = !job.running || total(shape.tail) >= Examination::kYouthSeconds;
  const auto kinds = {std::pair{&shape.start_up, Phase::Kind::kStartUp},
                      {&shape.steady, Phase::Kind::kWork},
                      {&shape.pauses, Phase::Kind::kPause},
                      {&shape.tail, has_tail ? Phase::Kind::kIdleTail : Phase::Kind::kPause}};
  for (std::size_t row = 0; row < job.readings.rows(); ++row) {
    for (const auto& [weights, kind] : kinds) {
      if ((*weights)[row] <= 0) continue;
      if (phases.empty() || phases.back().kind != kind) phases.push_back({kind, job.readings.starts[row]});
      phases.back().to = job.readings.end_of(row);
    }
  }
  return phases;
}

}  // namespace gpuyard
