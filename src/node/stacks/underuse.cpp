#include "node/stacks/underuse.h"

namespace gpuyard {
namespace {

/// A GPU that waits for its peers reads as busy.
bool seems_to_spin(const Cells& latest, Source gpu, const Thresholds& thresholds) {
  if (const auto activity = latest.mean(gpu, Channel::kGpuSmActivity)) return *activity < thresholds.idle_sm_percent;
  const auto watts = latest.mean(gpu, Channel::kGpuPower);
  const auto limit = latest.mean(gpu, Channel::kGpuPowerLimit);
  return watts && limit && 100 * *watts <= 1.5 * thresholds.idle_power_percent * *limit;
}

/// Of the job's least busy GPU, with spinning as no load.
std::optional<double> least_load(const Job& job, const Cells& latest, const Thresholds& thresholds) {
  std::optional<double> least;
  for (std::size_t place = 0; place < job.gpus.size(); ++place) {
    const Source gpu{static_cast<std::uint8_t>(place)};
    if (!job.gpus[place].held()) continue;
    auto load = latest.mean(gpu, Channel::kGpuUtilization);
    // A MIG instance has no load.
    if (!load) load = latest.mean(gpu, Channel::kGpuSmActivity);
    if (load) least = std::min(least.value_or(100), seems_to_spin(latest, gpu, thresholds) ? 0 : *load);
  }
  return least;
}

}  // namespace

bool Underuse::update(const Job& job, const Cells& latest, double seconds, const Thresholds& thresholds) {
  constexpr double kRememberedSeconds = 30;
  // Those who are just above the threshold now may end up below it.
  constexpr double kMarginPercent = 5;
  const auto load = least_load(job, latest, thresholds);
  if (!load) return seconds_of_work_ <= 0 && std::ranges::any_of(job.gpus, &JobGpu::held) && job.elapsed < 1min;
  present_load_ += (*load - present_load_) / 2;
  // The start-up is left out, so that a healthy job is let go of as soon as it works.
  if (seconds_of_work_ > 0 || *load >= thresholds.low_load_percent) {
    seconds_of_work_ = std::min(kRememberedSeconds, seconds_of_work_ + seconds);
    if (seconds_of_work_ > 0) recent_load_ += (*load - recent_load_) * std::min(1.0, seconds / seconds_of_work_);
  }
  // A job with frequent dips is sampled between them too, or its shares would be of the dips alone.
  return *load < thresholds.low_load_percent || recent_load_ < thresholds.high_load_percent + kMarginPercent;
}

}  // namespace gpuyard
