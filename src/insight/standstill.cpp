// GPUs that have stopped working for long: a job that hangs, and a notebook or a server that waits for people.

#include <numeric>

#include "base/text.h"
#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

using RowRange = std::pair<std::size_t, std::size_t>;

/// A CUDA context alone takes about this much.
constexpr double kLeastMemoryHeld = (200_MiB).real();

double length_of(const Examination& job, RowRange rows) { return total(job.readings.between(rows.first, rows.second)); }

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

/// When all of a job's working GPUs were idle or spun.
struct Stillness {
  explicit Stillness(const Examination& job);

  Weights still;
  Weights spun;                  // The part of that in which one or more spun.
  std::vector<RowRange> pauses;  // Between two spells of work.
  RowRange first;                // Before any work.
  RowRange last;                 // After all work.
};

Stillness::Stillness(const Examination& job) : still(job.shape.load.known(job.readings.seconds)), spun(still.size()) {
  const Weights known = still;
  const double working_load = job.shape.load.mean(job.shape.steady).value_or(0);
  for (const GpuReadings* gpu : job.shape.working) {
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

Weights part_in(Weights weights, RowRange rows) {
  std::fill(weights.begin(), weights.begin() + static_cast<std::ptrdiff_t>(rows.first), 0.0);
  std::fill(weights.begin() + static_cast<std::ptrdiff_t>(rows.second), weights.end(), 0.0);
  return weights;
}

double seconds_in(const Weights& weights, RowRange rows) {
  return std::accumulate(weights.begin() + static_cast<std::ptrdiff_t>(rows.first),
                         weights.begin() + static_cast<std::ptrdiff_t>(rows.second), 0.0);
}

/// Absent without readings of memory.
std::optional<double> memory_held(const Examination& job, const Weights& when) {
  return highest_of(job.shape.working, &GpuReadings::peak_memory).median(when);
}

bool cpu_works_in(const Examination& job, const Weights& when) {
  constexpr double kWorkingCores = 0.5;
  return job.readings.cores.covers(when) && *job.readings.cores.mean(when) >= kWorkingCores;
}

/// Spot readings that lie far apart can miss the work of a job that waits in every step, for many rows on end.
bool may_be_missed_work(const Examination& job, const Stillness& stillness, const Weights& waiting) {
  constexpr double kShortRowSeconds = 10;
  constexpr double kRowsOfALongSpell = 2;
  Weights work = job.shape.load.known(job.readings.seconds);
  for (std::size_t row = 0; row < work.size(); ++row) work[row] -= stillness.still[row];
  const auto rows = static_cast<double>(rows_in(work));
  if (total(work) <= kShortRowSeconds * rows) return false;
  // CPU use is never a spot reading, so it shows whether anything changed.
  const auto at_rest = job.readings.cores.mean(waiting);
  const auto at_work = job.readings.cores.mean(work);
  if (at_rest && at_work && *at_work >= Examination::kRestingCores) return *at_rest >= *at_work / 2;
  return rows < kRowsOfALongSpell * static_cast<double>(runs_in(work).size());
}

/// The long standstills in which a program kept its memory and did nothing, if they take most of its time.
std::optional<Weights> waits_for_people(const Examination& job, const Stillness& stillness) {
  constexpr double kLongSeconds = 120;
  constexpr double kMuchPressurePercent = 20;
  const Column memory = highest_of(job.shape.working, &GpuReadings::peak_memory);
  Weights idle = memory.where(stillness.still, [](double bytes) { return bytes >= kLeastMemoryHeld; });
  for (std::size_t row = 0; row < idle.size(); ++row) {
    if (stillness.spun[row] > 0) idle[row] = 0;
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
  if (share < 0.5 || cpu_works_in(job, waiting) || (pressure && *pressure >= kMuchPressurePercent)) return std::nullopt;
  return may_be_missed_work(job, stillness, waiting) ? std::nullopt : std::optional{waiting};
}

void add_mostly_idle(Examination& job, const Weights& waiting) {
  constexpr double kSecondsWorthAWarning = 1800;
  const GpuSet& gpus = job.shape.working;
  double longest = 0;
  for (const RowRange& rows : runs_in(waiting)) longest = std::max(longest, length_of(job, rows));
  const double memory = memory_held(job, waiting).value_or(0);
  const double peak = highest_of(gpus, &GpuReadings::peak_memory).peak(job.readings.seconds).value_or(0);
  const auto limit = highest_of(gpus, &GpuReadings::memory_limit).peak(waiting);
  std::string advice = fmt::format("Between uses, let a server unload its model, and end a notebook. {}",
                                   give_gpus_back(job.setting, job.id));
  if (limit && peak < *limit / 2)
    advice =
        fmt::format("It would fit into part of a card: {}. {}", ask_for_fraction(job.setting, peak, limit), advice);
  const Rank rank = total(waiting) >= kSecondsWorthAWarning ? Rank::kWarning : Rank::kNote;
  job.add({"mostly-idle", rank,
           fmt::format("It works in bursts, as a notebook or a server does. {} stood idle for {} of {}, and for {} at "
                       "a stretch, with {} of memory held.",
                       job.named(gpus), seconds_text(total(waiting)),
                       seconds_text(total(job.shape.load.known(job.readings.seconds))), seconds_text(longest),
                       bytes_text(memory)),
           std::move(advice), waiting, gpus, held_gpu_seconds(gpus, waiting)});
}

/// The rows of a job of weeks are longer than a hang needs to be, so the node's own count is the better one.
double seconds_idle_by_node(const Examination& job) {
  std::optional<Duration> shortest;
  for (const JobPart& part : job.parts) {
    for (const JobGpu& gpu : part.job.gpus) {
      if (!gpu.held()) continue;
      shortest =
          std::min(shortest.value_or(Duration::max()), gpu.idle_at(part.job.start + part.job.elapsed).value_or(0s));
    }
  }
  return to_seconds(shortest.value_or(0s));
}

struct Standstill {
  Weights when;
  double seconds = 0;
  bool spins = false;
  double longest_pause = 0;
};

/// The one that the job ends with, if that is clearly longer than any from which it went on.
std::optional<Standstill> last_standstill(const Examination& job, const Stillness& stillness) {
  Standstill found{part_in(stillness.still, stillness.last)};
  found.seconds = total(found.when);
  found.spins = 2 * seconds_in(stillness.spun, stillness.last) > found.seconds;
  constexpr double kLongRowSeconds = 120;
  if (job.running && job.readings.seconds.front() > kLongRowSeconds && seconds_idle_by_node(job) > found.seconds) {
    found.seconds = seconds_idle_by_node(job);
    found.when.back() = job.readings.seconds.back();
  }
  for (const RowRange& rows : stillness.pauses)
    found.longest_pause = std::max(found.longest_pause, seconds_in(stillness.still, rows));
  // Pauses of one kind differ a little in length.
  constexpr double kLeeway = 1.1;
  if (found.seconds <= 0 || found.seconds <= kLeeway * found.longest_pause) return std::nullopt;
  return found;
}

std::string standstill_text(const Examination& job, const Standstill& standstill) {
  const GpuSet& gpus = job.shape.working;
  const Weights& when = standstill.when;
  std::string text = fmt::format("{} {} for the last {}", job.named(gpus),
                                 standstill.spins ? "only spun" : "stood still", seconds_text(standstill.seconds));
  if (standstill.spins) {
    const auto activity = mean_over(gpus, &GpuReadings::sm_activity).median(when);
    text += fmt::format(
        ": load read {:.0f} %, but {}", highest_of(gpus, &GpuReadings::load).mean(when).value_or(0),
        activity ? fmt::format("SM activity was {:.0f} %", *activity)
                 : fmt::format("power was {:.0f} W", highest_of(gpus, &GpuReadings::power).median(when).value_or(0)));
  } else if (const auto memory = memory_held(job, when); memory && *memory >= kLeastMemoryHeld) {
    text += fmt::format(", with {} of memory held", bytes_text(*memory));
  }
  text += standstill.longest_pause > 0
              ? fmt::format(". The longest pause before took {}.", seconds_text(standstill.longest_pause))
              : ". The work before had no pause.";
  if (job.readings.cores.covers(when))
    text += fmt::format(" Meanwhile the job used {}.", cores_text(*job.readings.cores.mean(when), std::nullopt));
  return text;
}

std::string hang_advice(const Examination& job, const Standstill& standstill) {
  const std::string_view peers = standstill.spins && job.readings.gpus.size() > 1
                                     ? "If one rank has died, its peers wait for good: look at each one's log. "
                                     : "";
  if (!job.running) {
    return fmt::format(
        "{}The end of its output shows how far it came. `faulthandler.dump_traceback_later(1200, "
        "exit=True)` in each step prints where it waits, and ends it.",
        peers);
  }
  const bool may_work = !standstill.spins && cpu_works_in(job, standstill.when);
  return fmt::format("{}{}ee where it waits, with `py-spy dump --pid PID`. {}", peers,
                     may_work ? "It may be at work without the GPU: s" : "S", give_gpus_back(job.setting, job.id));
}

}  // namespace

void check_bursts(Examination& job) {
  // A fraction is the right booking for such use.
  if (job.shape.working.empty() || job.has_only_parts()) return;
  if (const auto waiting = waits_for_people(job, Stillness{job})) add_mostly_idle(job, *waiting);
}

void check_last_standstill(Examination& job) {
  constexpr double kSecondsWorthANote = 300;
  const GpuSet& gpus = job.shape.working;
  if (gpus.empty()) return;
  const Stillness stillness{job};
  if (waits_for_people(job, stillness)) return job.withhold_praise();
  const auto standstill = last_standstill(job, stillness);
  if (!standstill || standstill->seconds < (job.running ? kSecondsWorthANote : Examination::kLongSeconds)) return;

  const Weights& when = standstill->when;
  const auto memory = memory_held(job, when);
  const bool has_program = standstill->spins || !memory || *memory >= kLeastMemoryHeld;
  // One that ended by itself after work on the CPU, or with success, did not hang.
  const bool may_have_finished = job.state == JobState::kSucceeded ||
                                 (job.state == JobState::kEnded && !standstill->spins && cpu_works_in(job, when));
  const bool hangs = standstill->seconds >= Examination::kLongSeconds && has_program && !may_have_finished;
  const auto kSameStretch = {"idle-tail", "gpu-busy-waiting", "gpu-imbalance"};
  // A job of unknown outcome that ends with much of its time like this may as well have been done, and these say so.
  const bool is_much = standstill->seconds >= 0.2 * total(job.readings.seconds);
  if ((!hangs || (job.state == JobState::kEnded && is_much)) &&
      std::ranges::any_of(kSameStretch, [&](const char* code) { return job.warns_of(code); }))
    return;
  if (!hangs && job.has_only_parts()) return job.withhold_praise();

  const auto at_stake = standstill->seconds * static_cast<double>(gpus.size());
  job.withhold_praise();
  job.retract(standstill->spins ? "gpu-busy-waiting" : "idle-tail");
  if (!hangs) {
    const bool is_long = standstill->seconds >= Examination::kLongSeconds;
    return job.add({standstill->spins ? "gpu-busy-waiting" : "idle-tail",
                    job.running && is_long ? Rank::kWarning : Rank::kNote, standstill_text(job, *standstill),
                    is_long ? idle_tail_advice(job, when) : "", when, gpus, at_stake});
  }
  job.retract_within(when);
  const Rank rank = job.has_only_parts() || !job.running ? Rank::kWarning : Rank::kCritical;
  job.add({"hung", rank, standstill_text(job, *standstill), hang_advice(job, *standstill), when, gpus, at_stake});
}

}  // namespace gpuyard
