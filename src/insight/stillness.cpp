#include "insight/stillness.h"

#include <numeric>

namespace gpuyard {
namespace {

/// The driver's own housekeeping shows as blips, which end no standstill.
bool is_idle_in(const Examination& job, const GpuReadings& gpu, std::size_t row, double working_load) {
  constexpr double kBlipPercent = 10;
  const double most = std::max(job.thresholds.idle_load_percent, std::min(kBlipPercent, working_load / 8));
  return gpu.load[row] && *gpu.load[row] < most && gpu.peak_load[row].value_or(0) <= kBlipPercent;
}

/// The rows in which a GPU reads as busy, but does far less than it did at work.
Weights spinning_time(const Examination& job, const GpuReadings& gpu) {
  const Thresholds& thresholds = job.thresholds;
  const Weights busy = gpu.load.where(gpu.held, [&](double load) { return load >= thresholds.high_load_percent; });
  // The work may be a small part of a job that has hung for days.
  constexpr double kAtWork = 0.995;
  Weights spinning(busy.size());
  if (gpu.sm_activity.covers(busy)) {
    const double most = std::min(thresholds.idle_sm_percent, *gpu.sm_activity.quantile(busy, kAtWork) / 2);
    spinning = gpu.sm_activity.where(busy, [&](double activity) { return activity < most; });
  } else if (gpu.power.covers(busy)) {
    const double at_work = *gpu.power.quantile(busy, kAtWork);
    const auto limit = gpu.power_limit.median(busy);
    const double most =
        limit ? std::min(0.6 * at_work, 1.5 * thresholds.idle_power_percent * *limit / 100) : 0.4 * at_work;
    spinning = gpu.power.where(busy, [&](double watts) { return watts > 0 && watts < most; });
  }
  // Slowed clocks draw less too.
  for (std::size_t row = 0; row < busy.size(); ++row) {
    if (gpu.heat_throttle[row].value_or(0) > 0 || gpu.brake_throttle[row].value_or(0) > 0) spinning[row] = 0;
  }
  // If it was mostly like that between its spells of work too, then that is its work.
  double worked = 0;
  double spun = 0;
  double spun_before_last_work = 0;
  for (std::size_t row = 0; row < busy.size(); ++row) {
    (spinning[row] > 0 ? spun : worked) += busy[row];
    if (busy[row] > 0 && spinning[row] <= 0) spun_before_last_work = spun;
  }
  return worked > spun_before_last_work ? spinning : Weights(busy.size());
}

}  // namespace

Stillness::Stillness(const Examination& job, GpuSet of_gpus)
    : gpus(std::move(of_gpus)),
      still(mean_over(gpus, &GpuReadings::load).known(job.readings.seconds)),
      spun(still.size()) {
  const Weights known = still;
  const double working_load = job.shape.load.mean(job.shape.steady).value_or(0);
  for (const GpuReadings* gpu : gpus) {
    const Weights spinning = spinning_time(job, *gpu);
    for (std::size_t row = 0; row < still.size(); ++row) {
      if (spinning[row] > 0) spun[row] = known[row];
      if (gpu->load[row] && spinning[row] <= 0 && !is_idle_in(job, *gpu, row, working_load)) still[row] = 0;
    }
  }
  // A row without readings neither ends a standstill nor counts towards it.
  std::optional<std::size_t> after_work;
  for (std::size_t row = 0; row < still.size(); ++row) {
    if (still[row] <= 0) spun[row] = 0;
    if (known[row] <= 0 || still[row] > 0) continue;
    if (!after_work) first = {0, row};
    if (after_work && *after_work < row) pauses.emplace_back(*after_work, row);
    after_work = row + 1;
  }
  if (after_work) last = {*after_work, still.size()};
}

std::optional<double> Stillness::memory_held(const Weights& when) const {
  return highest_of(gpus, &GpuReadings::peak_memory).median(when);
}

double seconds_in(const Weights& weights, RowRange rows) {
  return std::accumulate(weights.begin() + static_cast<std::ptrdiff_t>(rows.first),
                         weights.begin() + static_cast<std::ptrdiff_t>(rows.second), 0.0);
}

}  // namespace gpuyard
