// Finds the stretch in which GPU load is low, and has its cause named.

#include "insight/causes.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

struct Slowness {
  Weights when;
  Rank rank = Rank::kWarning;
  bool is_all_the_work = true;
};

/// A running job that has been slow for long, and for longer than in any pause, however well it did before.
std::optional<Slowness> find_present_slowness(const Examination& job) {
  const Shape& shape = job.shape;
  const Weights known = shape.load.known(job.readings.seconds);
  Weights stretch = shape.load.last_stretch_below(known, job.thresholds.low_load_percent, Examination::kYouthSeconds);
  Weights before = shape.steady;
  Weights pauses = shape.pauses;
  for (std::size_t row = 0; row < stretch.size(); ++row) {
    if (stretch[row] > 0) before[row] = pauses[row] = 0;
    // A standstill is a finding of its own.
    if (shape.tail[row] > 0) stretch[row] = 0;
  }
  double least = Examination::kLongSeconds;
  for (const auto& [first, last] : runs_in(pauses))
    least = std::max(least, 1.1 * total(job.readings.between(first, last)));
  if (total(stretch) < least || shape.load.mean(before).value_or(0) < job.thresholds.high_load_percent)
    return std::nullopt;
  return Slowness{std::move(stretch), Rank::kWarning, false};
}

std::optional<Slowness> find_slowness(const Examination& job) {
  const Shape& shape = job.shape;
  const Thresholds& thresholds = job.thresholds;
  const double work = total(shape.steady);
  const double load = shape.load.mean(shape.steady).value_or(100);
  const auto is_surely_low = [&](const Weights& when) {
    return shape.load.mean(when).value_or(100) + (2 * shape.load.uncertainty(when)) < thresholds.low_load_percent;
  };
  Weights stretch = shape.load.stretch_below(shape.steady, thresholds.low_load_percent);
  Weights rest = shape.steady;
  for (std::size_t row = 0; row < rest.size(); ++row) rest[row] -= stretch[row];
  constexpr double kLeastShare = 0.2;
  constexpr double kLeastSeconds = 120;
  if (total(stretch) >= std::max(kLeastShare * work, kLeastSeconds) && total(rest) >= kLeastShare / 2 * work &&
      is_surely_low(stretch) && shape.load.mean(rest) >= thresholds.high_load_percent) {
    // A last evaluation is slow too, and costs little.
    const double lost =
        (shape.load.mean(rest).value_or(0) - shape.load.mean(stretch).value_or(0)) * total(stretch) / work;
    const Rank lesser = load >= thresholds.high_load_percent ? Rank::kAside : Rank::kNote;
    return Slowness{std::move(stretch), lost >= thresholds.idle_share_percent ? Rank::kWarning : lesser, false};
  }
  if (load >= thresholds.high_load_percent) return std::nullopt;
  // A few seconds after a long start are likely a warm-up.
  constexpr double kWarmUpSeconds = 60;
  const bool is_warm_up = work < kWarmUpSeconds && work < total(shape.start_up);
  return Slowness{shape.steady, is_surely_low(shape.steady) && !is_warm_up ? Rank::kWarning : Rank::kNote};
}

}  // namespace

void check_starvation(Examination& job) {
  const Shape& shape = job.shape;
  // An intruder holds the job's load down, whatever the job does.
  if (job.has_only_parts() || job.has("gpu-imbalance") || job.has("gpu-busy-waiting") || job.has("mostly-idle") ||
      job.warns_of("gpu-contended") || 2 * rows_in(shape.steady) < job.thresholds.fewest_samples)
    return;
  auto slow = job.running ? find_present_slowness(job) : std::nullopt;
  if (!slow) slow = find_slowness(job);
  if (!slow) return;
  const double load = shape.load.mean(slow->when).value_or(0);
  const Clues clues = gather_clues(job, slow->when);
  const Cause cause = observed_cause(job, clues, slow->when, load).value_or(inferred_cause(job, clues, load));
  if (job.has("checkpoint-bound") && cause.code == "checkpoint-bound") return;
  // Long saves make the load uneven, but leave no doubt of their cost.
  constexpr double kShareOfSureSaves = 0.3;
  if (slow->is_all_the_work && Doings{job, slow->when}.share(Activity::kCheckpoint) >= kShareOfSureSaves)
    slow->rank = Rank::kWarning;
  job.add({cause.code, slow->rank,
           fmt::format("GPU load averaged {:.0f} % over {} {}, and {}.", load, seconds_text(total(slow->when)),
                       slow->is_all_the_work ? "of work" : "of otherwise fast work", cause.evidence),
           cause.advice, slow->when, shape.working, idle_gpu_seconds(shape.working, slow->when), cause.focus});
}

}  // namespace gpuyard
