// What is wrong with a card whatever its load: full memory, and clocks that are held down.

#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

Column fill_of(const GpuReadings& gpu) {
  return {gpu.held.size(), [&](std::size_t row) {
            return 100 * gpu.peak_memory[row].value_or(NAN) / gpu.memory_limit[row].value_or(NAN);
          }};
}

/// Whether it came to its peak only towards the last that it held anything, as a leak does, or a job that died of it.
bool filled_late(const Column& fill, const Weights& seconds, double peak) {
  constexpr double kRisePercent = 8;
  const Weights in_use = fill.where(seconds, [&](double percent) { return percent > peak / 5; });
  Weights before = in_use;
  double left = 0.75 * total(in_use);
  for (double& weight : before) {
    left -= weight;
    if (left < 0) weight = 0;
  }
  return fill.peak(before).value_or(peak) < peak - kRisePercent;
}

}  // namespace

void check_gpu_memory(Examination& job) {
  const Weights& seconds = job.readings.seconds;
  const double full = job.thresholds.full_gpu_memory_percent;
  GpuSet gpus;
  const GpuReadings* fullest = nullptr;
  double peak = 0;
  for (const GpuReadings& gpu : job.readings.gpus) {
    const double own = fill_of(gpu).peak(seconds).value_or(0);
    // The memory of a GPU that does no work is a framework's reserve.
    if (own < full || std::ranges::count(job.shape.unused, &gpu) > 0) continue;
    gpus.push_back(&gpu);
    if (own <= peak) continue;
    peak = own;
    fullest = &gpu;
  }
  if (fullest == nullptr || job.has("mostly-idle")) return;
  const Column fill = fill_of(*fullest);
  Weights when = fill.where(seconds, [&](double percent) { return percent >= full; });
  const double bytes = fullest->peak_memory.peak(when).value_or(0);
  const std::string figure = fmt::format("{} reached {} of {} ({:.0f} %)", job.named({fullest}), bytes_text(bytes),
                                         bytes_text(100 * bytes / peak), peak);
  constexpr std::string_view kCode = "gpu-memory-full";
  if (fullest->is_part) {
    return job.add(
        {kCode, peak > 100 ? Rank::kNote : Rank::kAside,
         figure + (peak > 100 ? ", which is more than the job booked." : ", which is all that the job may use."),
         fmt::format("If it needs more, book more: {}.", ask_for_fraction(job.setting, bytes, fullest->card_memory)),
         std::move(when), gpus});
  }
  if (!job.is_young() && filled_late(fill, seconds, peak)) {
    return job.add(
        {kCode, Rank::kWarning,
         fmt::format("{}, and grew to that late in the job. {}", figure,
                     job.running                     ? "It is likely to run out."
                     : job.state == JobState::kEnded ? "If it failed, it likely ran out."
                                                     : "A longer run would likely run out."),
         "Use a smaller batch with gradient accumulation, or mixed precision. If memory grows from step to step, "
         "look for tensors that are kept, as in a sum of losses without `loss.item()`.",
         std::move(when), gpus});
  }
  job.add({kCode, Rank::kNote, fmt::format("{}, and was that full for {}.", figure, seconds_text(total(when))),
           "A larger batch or a longer input may not fit. JAX, TensorFlow and vLLM reserve most of a GPU's memory at "
           "the start, "
           "and then this says nothing.",
           std::move(when), gpus});
}

void check_throttling(Examination& job) {
  GpuSet gpus;
  Weights when(job.readings.rows());
  double worst = 0;
  bool by_heat = false;
  double gpu_seconds = 0;
  // A slowed GPU's own steady work, and not a pause that the others make.
  const Weights& steady = job.shape.steady;
  for (const GpuReadings* gpu : job.shape.working) {
    const double heat = gpu->heat_throttle.mean(steady).value_or(0);
    const double brake = gpu->brake_throttle.mean(steady).value_or(0);
    const double percent = std::max(heat, brake);
    // A running job's verdict is about now too, however long it ran well before.
    const bool is_slowed_now =
        job.running && total(steady) * percent / 100 >= Examination::kLongSeconds &&
        std::max(gpu->heat_throttle[steady.size() - 1], gpu->brake_throttle[steady.size() - 1]).value_or(0) > 50;
    if (percent < job.thresholds.throttled_percent && !is_slowed_now) continue;
    gpus.push_back(gpu);
    gpu_seconds += held_gpu_seconds({gpu}, steady) * percent / 100;
    for (std::size_t row = 0; row < when.size(); ++row) {
      if (gpu->heat_throttle[row] > 0 || gpu->brake_throttle[row] > 0) when[row] = steady[row];
    }
    if (percent > worst) by_heat = heat >= brake;
    worst = std::max(worst, percent);
  }
  if (gpus.empty()) return;
  job.add({"gpu-throttled", Rank::kWarning,
           fmt::format("The clocks of {} were held down by {} for {}{:.0f} % of the work.", job.named(gpus),
                       by_heat ? "heat" : "a hardware brake", gpus.size() > 1 ? "up to " : "", worst),
           fmt::format("This is not your code. Send this report to the admin, who should check the {}; "
                       "`nvidia-smi -q -d PERFORMANCE,TEMPERATURE` shows it.",
                       by_heat ? "cooling" : "power supply and cooling"),
           std::move(when), gpus, gpu_seconds});
}

}  // namespace gpuyard
