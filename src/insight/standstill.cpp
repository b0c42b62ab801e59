// GPUs that worked, and have stopped: whether the job hangs, has finished, or only pauses.

#include "insight/doings.h"
#include "insight/stillness.h"

namespace gpuyard {
namespace {

/// The one that some GPUs end with.
struct Standstill {
  GpuSet gpus;
  Weights when;
  double seconds = 0;
  std::optional<double> memory;
  double longest_pause = 0;
  bool spins = false;
  bool stirs = false;  // It has blips of work.

  /// Pauses of one kind differ a little in length.
  [[nodiscard]] bool is_no_pause() const { return !stirs && seconds > 1.1 * longest_pause; }
  [[nodiscard]] bool is_long() const { return seconds >= Examination::kLongSeconds; }
  /// Nothing suggests that the work will go on.
  [[nodiscard]] bool is_final() const { return is_long() && is_no_pause(); }
};

Standstill last_standstill(const Examination& job, const Stillness& stillness) {
  constexpr double kLongRowSeconds = 120;
  Standstill found{stillness.gpus, stillness.still};
  std::fill_n(found.when.begin(), stillness.last.second == 0 ? found.when.size() : stillness.last.first, 0.0);
  found.seconds = total(found.when);
  found.spins = 2 * seconds_in(stillness.spun, stillness.last) > found.seconds;
  // The rows of a job of weeks are longer than a hang needs to be, so the count from single samples is better.
  const double counted = std::ranges::min(found.gpus, {}, &GpuReadings::seconds_idle)->seconds_idle;
  if (job.readings.seconds[job.readings.rows() / 2] > kLongRowSeconds && counted > found.seconds) {
    found.seconds = counted;
    found.when.back() = job.readings.seconds.back();
  }
  if (job.running && !found.is_long()) {
    const Column load = highest_of(found.gpus, &GpuReadings::load);
    Weights stirring = load.last_stretch_below(load.known(job.readings.seconds), job.thresholds.idle_load_percent,
                                               Examination::kLongSeconds);
    found.stirs = total(stirring) >= Examination::kLongSeconds && 2 * total(stirring) < total(job.readings.seconds);
    if (found.stirs) found.seconds = total(found.when = std::move(stirring));
  }
  for (const RowRange& rows : stillness.pauses)
    found.longest_pause = std::max(found.longest_pause, seconds_in(stillness.still, rows));
  found.memory = stillness.memory_held(found.when);
  return found;
}

/// Of those GPUs that have stopped for good while the others go on.
std::optional<Standstill> standstill_of_some(const Examination& job) {
  GpuSet stopped;
  for (const GpuReadings* gpu : job.shape.working) {
    const Standstill own = last_standstill(job, {job, {gpu}});
    if (own.is_final()) stopped.push_back(gpu);
  }
  if (stopped.empty() || stopped.size() == job.shape.working.size()) return std::nullopt;
  return last_standstill(job, {job, stopped});
}

std::string standstill_text(const Examination& job, const Standstill& standstill) {
  const GpuSet& gpus = standstill.gpus;
  const Weights& when = standstill.when;
  const std::string_view still = standstill.stirs ? "did next to nothing" : "stood still";
  const std::string_view verb = standstill.spins ? "only spun" : still;
  std::string text = fmt::format("{} {} for the last {}", job.named(gpus), verb, seconds_text(standstill.seconds));
  if (standstill.spins) {
    const auto activity = mean_over(gpus, &GpuReadings::sm_activity).median(when);
    text += fmt::format(
        ": load read {:.0f} %, but {}", highest_of(gpus, &GpuReadings::load).mean(when).value_or(0),
        activity ? fmt::format("SM activity was {:.0f} %", *activity)
                 : fmt::format("power was {:.0f} W", highest_of(gpus, &GpuReadings::power).median(when).value_or(0)));
  } else if (standstill.memory && *standstill.memory >= kLeastMemoryHeld) {
    text += fmt::format(", with {} of memory held", bytes_text(*standstill.memory));
  }
  if (gpus.size() < job.shape.working.size()) text += ", while the others went on";
  if (standstill.stirs) return text + ".";
  text += standstill.longest_pause > 0
              ? fmt::format(". The longest pause before took {}.", seconds_text(standstill.longest_pause))
              : ". The work before had no pause.";
  if (job.readings.cores.covers(when))
    text += fmt::format(" Meanwhile the job used {}.", cores_text(*job.readings.cores.mean(when), std::nullopt));
  return text + activities_text(job, when);
}

/// For a job that waits for a part of itself. It ends with a space, unless it is empty.
std::string_view advice_on_waiting(const Examination& job, const Standstill& standstill) {
  const Doings doings{job, standstill.when};
  if (doings.commonest() == Activity::kLoaderWait)
    return "A worker never delivered. Give its reads a timeout, or make the wait fail: `DataLoader(..., "
           "timeout=300)`. ";
  if (doings.share(Activity::kCollective) >= kShareOfSomeRanks)
    return "Every rank must reach the same collectives in the same order: look for one under `if rank == 0`, and for a "
           "rank that has failed. ";
  return standstill.spins && job.readings.gpus.size() > 1
             ? "If one rank has died, its peers wait for ever: look at each one's log. "
             : "";
}

std::string hang_advice(const Examination& job, const Standstill& standstill) {
  if (standstill.gpus.size() < job.shape.working.size())
    return "Look at the log of the process that has that GPU: it may have hung, or be done and not have ended.";
  const std::string_view peers = advice_on_waiting(job, standstill);
  if (!job.running) {
    return fmt::format(
        "{}The end of its output shows how far it came. `faulthandler.dump_traceback_later(1200, "
        "exit=True)` in each step prints where it waits, and ends it.",
        peers);
  }
  const bool may_work = !standstill.spins && cpu_was_at_work(job, standstill.when).value_or(false);
  return fmt::format("{}{}ee where it waits, with `{}`. {}", peers,
                     may_work ? "It may be at work without the GPU: s" : "S",
                     Doings{job, standstill.when}.activities ? "gpuyard profile " + job.id : "strace -f -p PID",
                     give_gpus_back(job.setting, job.id));
}

bool is_a_hang(const Examination& job, const Standstill& standstill) {
  const bool has_program = standstill.spins || standstill.memory.value_or(kLeastMemoryHeld) >= kLeastMemoryHeld;
  // One that ended by itself after work on the CPU, or with success, did not hang.
  const bool went_on = !standstill.spins && cpu_was_at_work(job, standstill.when).value_or(false);
  const bool may_have_finished = job.state == JobState::kSucceeded || (job.state == JobState::kEnded && went_on);
  return standstill.is_final() && has_program && !may_have_finished;
}

bool is_worth_a_word(const Examination& job, const Standstill& standstill) {
  constexpr double kSecondsWorthANote = 300;
  if (!job.running) return standstill.is_final();
  return standstill.is_long() || (standstill.seconds >= kSecondsWorthANote && standstill.is_no_pause());
}

void add_hang(Examination& job, const Standstill& standstill, double at_stake) {
  const bool is_all = standstill.gpus.size() == job.shape.working.size();
  const Rank rank = job.running && is_all && !job.has_only_parts() ? Rank::kCritical : Rank::kWarning;
  job.add({"hung", rank, standstill_text(job, standstill), hang_advice(job, standstill), standstill.when,
           standstill.gpus, at_stake});
  if (Examination::Claim* failure = job.state == JobState::kTimeout ? job.find("failed") : nullptr) {
    failure->evidence += " The likely cause: it hung, so more time would not have helped.";
    failure->advice.clear();
  }
}

}  // namespace

void check_last_standstill(Examination& job) {
  if (job.shape.working.empty()) return;
  const Stillness stillness{job, job.shape.working};
  if (waits_for_people(job, stillness)) return job.withhold_praise();
  Standstill standstill = last_standstill(job, stillness);
  if (!standstill.is_long() && stillness.gpus.size() > 1) standstill = standstill_of_some(job).value_or(standstill);
  if (!is_worth_a_word(job, standstill)) return;
  job.withhold_praise();

  const bool hangs = is_a_hang(job, standstill);
  const auto kSameStretch = {"idle-tail", "gpu-busy-waiting", "gpu-imbalance"};
  const bool is_said = std::ranges::any_of(kSameStretch, [&](const char* code) { return job.warns_of(code); });
  // A job of unknown outcome that ends with much of its time like this may as well have been done.
  const bool is_in_doubt = job.state == JobState::kEnded && standstill.seconds >= 0.2 * total(job.readings.seconds);
  if ((is_said && (!hangs || is_in_doubt)) || (!hangs && job.has_only_parts())) return;

  const double at_stake = standstill.seconds * static_cast<double>(standstill.gpus.size());
  const std::string_view plain_code = standstill.spins ? "gpu-busy-waiting" : "idle-tail";
  job.retract(plain_code);
  if (standstill.is_final()) job.retract_within(standstill.when);
  if (hangs) return add_hang(job, standstill, at_stake);
  job.add({plain_code, job.running && standstill.is_final() ? Rank::kWarning : Rank::kNote,
           standstill_text(job, standstill), standstill.is_final() ? idle_tail_advice(job, standstill.when) : "",
           standstill.when, standstill.gpus, at_stake});
}

}  // namespace gpuyard
