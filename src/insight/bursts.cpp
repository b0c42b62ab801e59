// A notebook or a server: work in bursts, between standstills in which it waits for people.

#include "insight/stillness.h"

namespace gpuyard {
namespace {

/// Spot readings that lie far apart can miss the work of a job that waits in every step, for many rows on end.
bool may_be_missed_work(const Examination& job, const Stillness& stillness, const Weights& waiting) {
  constexpr double kShortRowSeconds = 10;
  constexpr double kRowsOfALongSpell = 2;
  constexpr double kRareShare = 0.1;
  const Weights known = job.shape.load.known(job.readings.seconds);
  const Column peak = highest_of(stillness.gpus, &GpuReadings::peak_load);
  const Column mean = highest_of(stillness.gpus, &GpuReadings::load);
  Weights work = known;
  double of_many_samples = 0;
  for (std::size_t row = 0; row < work.size(); ++row) {
    work[row] -= stillness.still[row];
    if (peak[row].value_or(0) > 2 * mean[row].value_or(0)) of_many_samples += work[row];
  }
  const auto rows = static_cast<double>(rows_in(work));
  if (total(work) <= kShortRowSeconds * rows) return false;
  // CPU use is never a spot reading, so it shows whether anything changed.
  const auto at_rest = job.readings.cores.mean(waiting);
  const auto at_work = job.readings.cores.mean(work);
  if (at_rest && at_work && *at_work >= Examination::kRestingCores) return *at_rest >= *at_work / 2;
  if (total(work) <= kRareShare * total(known) || 2 * of_many_samples > total(work)) return false;
  return rows < kRowsOfALongSpell * static_cast<double>(runs_in(work).size());
}

}  // namespace

std::optional<Weights> waits_for_people(const Examination& job, const Stillness& stillness) {
  constexpr double kLongSeconds = 120;
  constexpr double kMuchPressurePercent = 20;
  const Column memory = highest_of(job.shape.working, &GpuReadings::peak_memory);
  Weights idle = stillness.still;
  for (std::size_t row = 0; row < idle.size(); ++row) {
    if (stillness.spun[row] > 0 || memory[row].value_or(kLeastMemoryHeld) < kLeastMemoryHeld) idle[row] = 0;
  }
  Weights waiting(idle.size());
  const auto add = [&](RowRange rows) {
    if (seconds_in(idle, rows) < kLongSeconds) return false;
    for (std::size_t row = rows.first; row < rows.second; ++row) waiting[row] = idle[row];
    return true;
  };
  const auto resumed = std::ranges::count_if(stillness.pauses, add);
  const bool waited_first = add(stillness.first);
  // What follows the last work is left out here, since a hang would look the same.
  const double share = total(waiting) / (total(job.shape.load.known(job.readings.seconds)) -
                                         seconds_in(stillness.still, stillness.last));
  const bool waits_now = add(stillness.last);
  if (resumed == 0 && !(waited_first && waits_now)) return std::nullopt;
  const auto pressure = job.readings.io_pressure.mean(waiting);
  if (share < 0.5 || cpu_was_at_work(job, waiting).value_or(false) || (pressure && *pressure >= kMuchPressurePercent))
    return std::nullopt;
  return may_be_missed_work(job, stillness, waiting) ? std::nullopt : std::optional{waiting};
}

void check_bursts(Examination& job) {
  constexpr double kSecondsWorthAWarning = 1800;
  const GpuSet& gpus = job.shape.working;
  // A fraction is the right booking for such use.
  if (gpus.empty() || job.has_only_parts()) return;
  const Stillness stillness{job, gpus};
  const auto waiting = waits_for_people(job, stillness);
  if (!waiting) return;

  double longest = 0;
  for (const RowRange& rows : runs_in(*waiting)) longest = std::max(longest, seconds_in(*waiting, rows));
  const auto memory = stillness.memory_held(*waiting);
  const auto peak = highest_of(gpus, &GpuReadings::peak_memory).peak(job.readings.seconds);
  const auto limit = highest_of(gpus, &GpuReadings::memory_limit).peak(*waiting);
  std::string advice = fmt::format("Between uses, let a server unload its model, and end a notebook. {}",
                                   give_gpus_back(job.setting, job.id));
  if (peak && limit && *peak < *limit / 2)
    advice = fmt::format("It would fit into a fraction of a GPU: {}. {}", ask_for_fraction(job.setting, *peak, limit),
                         advice);
  job.add({"mostly-idle", total(*waiting) >= kSecondsWorthAWarning ? Rank::kWarning : Rank::kNote,
           fmt::format("It works in bursts, as a notebook or a server does. {} stood idle for {} of {}, and for {} at "
                       "a stretch{}.",
                       job.named(gpus), seconds_text(total(*waiting)),
                       seconds_text(total(job.shape.load.known(job.readings.seconds))), seconds_text(longest),
                       memory ? fmt::format(", with {} of memory held", bytes_text(*memory)) : ""),
           std::move(advice), *waiting, gpus, held_gpu_seconds(gpus, *waiting)});
}

}  // namespace gpuyard
