// Why GPU load is low, by what the job's threads and stacks were seen to do.

#include "base/text.h"
#include "insight/causes.h"

namespace gpuyard {
namespace {

// A thread that waits for a core this much is held up by it.
constexpr double kMuchWaiting = 0.25;
// A kind with less of the main threads' time explains no low load.
constexpr double kTellingShare = 0.15;
constexpr std::string_view kFasterStorage =
    "Copy the data to a local disk first, pack small files into large ones, or keep in memory what fits";

class Witness {
 public:
  Witness(const Examination& job, const Clues& clues, const Weights& when, double load)
      : job_(job),
        clues_(clues),
        doings_(job, when),
        load_(load),
        when_idle_(job, while_waiting(job, when)),
        load_when_idle_(job.shape.load.mean(while_waiting(job, when)).value_or(load)) {}

  [[nodiscard]] std::optional<Cause> lack_of_cores() const;
  [[nodiscard]] std::optional<Cause> by_stacks() const;
  [[nodiscard]] std::optional<Cause> by_threads() const;

 private:
  using enum Activity;

  [[nodiscard]] double share(Activity kind) const { return doings_.share(kind); }
  [[nodiscard]] std::string time_text(Activity kind) const { return share_text(share(kind)) + " of the time"; }
  [[nodiscard]] double loader_share() const { return share(kLoader) + share(kLoaderWait) + share(kLoaderStart); }
  [[nodiscard]] int workers_each() const {
    return static_cast<int>(std::lround(doings_.workers.value_or(ThreadStates{}).count() / clues_.gpus));
  }
  [[nodiscard]] std::string workers_text() const;
  [[nodiscard]] bool waits_for_workers() const;
  [[nodiscard]] bool rests_in(Activity kind) const;
  [[nodiscard]] std::string rest_text() const;
  [[nodiscard]] Focus host_focus() const;
  [[nodiscard]] std::optional<Activity> costliest_kind() const;

  [[nodiscard]] Cause neighbours(const std::string& waited) const;
  [[nodiscard]] Cause in_loader() const;
  [[nodiscard]] Cause in_workers(const std::string& waited) const;
  [[nodiscard]] Cause in_busy_workers(const std::string& waited) const;
  [[nodiscard]] Cause in_own_code() const;
  [[nodiscard]] Cause in_syncs() const;
  [[nodiscard]] Cause in_model() const;

  const Examination& job_;
  const Clues& clues_;
  Doings doings_;
  double load_;
  // The same, with each row counted by how idle the GPUs were in it. These decide, and those above are told.
  Doings when_idle_;
  double load_when_idle_;
};

std::string Witness::workers_text() const {
  const long count = std::lround(doings_.workers.value_or(ThreadStates{}).count());
  return count <= 1 ? "Its one worker was" : fmt::format("Its {} workers were", count);
}

bool Witness::waits_for_workers() const {
  constexpr double kMuchSleep = 0.3;
  if (doings_.activities) return share(kLoaderWait) >= kTellingShare;
  return doings_.workers && doings_.mains && doings_.mains->share(&ThreadStates::asleep) >= kMuchSleep;
}

/// Whether the main threads slept or were blocked for most of that kind's time. A wait for workers or peers is sleep
/// too, and so is a backward pass, which another thread runs.
bool Witness::rests_in(Activity kind) const {
  if (!when_idle_.mains) return false;
  double elsewhere = kind == kModel ? 0 : when_idle_.share(kModel) / 2;
  for (const Activity sleeps : {kLoaderWait, kLoaderStart, kCollective, kCheckpoint})
    elsewhere += when_idle_.share(sleeps);
  double busy = when_idle_.mains->busy_share();
  // A main thread that never runs has handed its work to another.
  if (constexpr double kNever = 0.03; busy < kNever && !when_idle_.workers)
    busy = clues_.cores.value_or(0) / when_idle_.mains->count();
  return 1 - busy - elsewhere >= when_idle_.share(kind) * (kind == kModel ? 0.8 : 0.5);
}

std::string Witness::rest_text() const {
  const ThreadStates mains = doings_.mains.value_or(ThreadStates{});
  return mains.blocked >= mains.asleep ? "blocked on I/O" : "asleep, as on the network, a lock or a timer";
}

/// All that is not a wait for the GPU.
Focus Witness::host_focus() const {
  if (waits_for_workers()) return {{kLoaderWait}, true};
  return {{kOwnCode, kModel, kLoader, kLoaderStart, kCheckpoint, kCompile, kImport}};
}

Cause Witness::neighbours(const std::string& waited) const {
  const std::string remedy =
      job_.setting == Setting::kSlurm
          ? fmt::format(
                "Slurm has given these cores to other jobs too, or does not keep jobs to their own: send this report "
                "to the admin. Until then, {} keeps them off.",
                job_.slurm.line("--exclusive"))
          : "Other programs use the same cores, and `top` shows which. Wait for them, ask their owners to use fewer, "
            "or move to cores that are free, with `taskset -c CORES COMMAND`.";
  return {"cpu-contended",
          fmt::format("{}. The job got {:.1f} cores, and others took {:.1f} of those that it may run on", waited,
                      clues_.cores.value_or(0), doings_.others_cores.value_or(0)),
          remedy, host_focus()};
}

std::optional<Cause> Witness::lack_of_cores() const {
  const bool of_workers = waits_for_workers() && doings_.workers;
  const std::optional<ThreadStates>& threads = of_workers ? doings_.workers : doings_.mains;
  if (!threads || !clues_.cores || threads->share(&ThreadStates::waiting) < kMuchWaiting) return std::nullopt;
  const std::string waited =
      fmt::format("{} waited for a core {} of the time", of_workers ? "the loader's workers" : "its main thread",
                  share_text(threads->share(&ThreadStates::waiting)));
  const double own = *clues_.cores;
  const double others = doings_.others_cores.value_or(0);
  const double free = doings_.free_cores.value_or(0);
  // Under a quota, a job waits though its cores are free, or are used by others without harm to it.
  const bool has_quota = clues_.allocated && *clues_.allocated < 0.9 * (own + others + free);
  const bool could_have_had_more =
      !has_quota || (free < 1 && 100 * own < job_.thresholds.busy_cpu_percent * *clues_.allocated);
  if (could_have_had_more && others >= free && others >= own / 3) return neighbours(waited);
  if (!doings_.others_cores) return std::nullopt;

  const double of_main_threads =
      doings_.mains.value_or(ThreadStates{}).running + doings_.workers.value_or(ThreadStates{}).running;
  const double cores = std::max(1.0, std::round(has_quota ? *clues_.allocated : own + others + free));
  if (own - of_main_threads >= own / 4) {
    const double processes =
        doings_.mains.value_or(ThreadStates{}).count() + doings_.workers.value_or(ThreadStates{}).count();
    return Cause{"too-many-threads",
                 fmt::format("{}. The job's own other threads took {:.1f} of its {:g} cores", waited,
                             own - of_main_threads, cores),
                 fmt::format("Libraries start a thread for every core, in every process. Give them fewer: `export "
                             "OMP_NUM_THREADS={0} MKL_NUM_THREADS={0} OPENBLAS_NUM_THREADS={0}`, and take out any "
                             "higher `torch.set_num_threads`.",
                             std::max(1, static_cast<int>(cores / std::max(2.0, processes)))),
                 host_focus()};
  }
  if (of_workers) return std::nullopt;
  if (!doings_.workers || doings_.workers->running < own / 3) {
    Cause cause = full_cores(job_, clues_, load_);
    cause.evidence = fmt::format("{}. The job used {}", waited, cores_text(own, cores));
    cause.focus = host_focus();
    return cause;
  }
  return Cause{"too-many-threads", fmt::format("{}. {} on the same {:g} cores", waited, workers_text(), cores),
               fmt::format("Leave the loop a core: `DataLoader(..., num_workers={})`.",
                           std::max(1, static_cast<int>(cores / clues_.gpus) - 1)),
               host_focus()};
}

Cause Witness::in_busy_workers(const std::string& waited) const {
  const ThreadStates& workers = *doings_.workers;
  const double used = clues_.cores.value_or(workers.running);
  const double has =
      std::min(clues_.allocated.value_or(HUGE_VAL), doings_.free_cores ? used + *doings_.free_cores : HUGE_VAL);
  const std::string busy =
      fmt::format("{}. {} busy {} of the time", waited, workers_text(), share_text(workers.busy_share()));
  // The loop needs a core only when it has data.
  const int most = static_cast<int>(std::min(std::round(has / clues_.gpus) - (has / clues_.gpus > 4 ? 1 : 0), 64.0));
  const int enough = static_cast<int>(std::ceil(workers_each() * 100 / std::max(load_, 10.0)));
  if (const int wanted = std::min(most, enough);
      wanted > workers_each() && workers.share(&ThreadStates::waiting) < kMuchWaiting) {
    return {"cpu-bound",
            clues_.allocated ? fmt::format("{}, and the job used {}", busy, cores_text(used, clues_.allocated)) : busy,
            fmt::format("Use more workers: `DataLoader(..., num_workers={})`. Or do less for each item.", wanted),
            {{kLoaderWait}, true}};
  }
  if (doings_.others_cores >= std::max(0.5, used / 3) && used + 0.5 < clues_.allocated) return neighbours(busy);
  Cause cause = full_cores(job_, clues_, load_);
  cause.evidence = fmt::format("{}, and there was no core for another", busy);
  cause.focus = {{kLoaderWait}, true};
  return cause;
}

Cause Witness::in_workers(const std::string& waited) const {
  const Focus focus{{kLoaderWait}, true};
  if (!doings_.workers) {
    const double helpers = clues_.cores.value_or(0) - doings_.mains.value_or(ThreadStates{}).running;
    if (helpers >= share(kLoaderWait) * clues_.gpus / 2) {
      return {"cpu-bound", fmt::format("{}, while those used {} cores", waited, core_count_text(helpers)),
              fmt::format("Python runs one thread at a time, so load in more processes: `DataLoader(..., "
                          "num_workers={})`. Or do less for each item.",
                          workers_within(clues_, load_, clues_.allocated.value_or(HUGE_VAL))),
              focus};
    }
    return {"stalled", waited + ", while those mostly waited too",
            "Wait only for what the next step needs. If that is data, keep more reads under way, with more threads or "
            "workers, and copy it to a local disk first.",
            focus};
  }
  const ThreadStates& workers = *doings_.workers;
  if (workers.busy_share() >= 0.5) return in_busy_workers(waited);
  const bool is_blocked = workers.blocked >= workers.asleep;
  return {"stalled",
          fmt::format("{}. {} {} {} of the time{}", waited, workers_text(), is_blocked ? "blocked on I/O" : "asleep",
                      share_text(workers.share(is_blocked ? &ThreadStates::blocked : &ThreadStates::asleep)),
                      is_blocked ? "" : ", as on a network store or a lock"),
          fmt::format("Workers that wait need no core, so more of them keep more reads under way: `DataLoader(..., "
                      "num_workers={})`. {}.{}",
                      std::clamp(static_cast<int>(std::ceil(workers_each() * 125 / std::max(load_, 10.0))),
                                 workers_each() + 1, std::max(32, 2 * workers_each())),
                      kFasterStorage,
                      is_blocked ? "" : " If they wait for a lock on something that they share, give each its own."),
          focus};
}

Cause Witness::in_loader() const {
  if (share(kLoaderStart) >= loader_share() / 3) {
    return {"loader-restarts",
            fmt::format("{} went to ending the loader's workers and starting new ones", time_text(kLoaderStart)),
            "Keep them from one epoch to the next: `DataLoader(..., persistent_workers=True)`. Make each loader once, "
            "outside the loop.",
            {{kLoaderStart}, true}};
  }
  if (share(kLoaderWait) >= share(kLoader))
    return in_workers(fmt::format("the loop waited for {} {}", doings_.workers ? "data" : "its other threads",
                                  time_text(kLoaderWait)));
  const std::string loaded = "the loop loaded its own data for " + time_text(kLoader);
  if (rests_in(kLoader)) {
    return {"stalled",
            fmt::format("{}, mostly {}", loaded, rest_text()),
            fmt::format("Let workers read ahead: `DataLoader(..., num_workers=8)`. {}.", kFasterStorage),
            {{kLoader}}};
  }
  return {"single-core-bound",
          loaded + ", on one core",
          fmt::format("Load in parallel: `DataLoader(..., num_workers={}, pin_memory=True)`.",
                      workers_within(clues_, load_, clues_.allocated.value_or(HUGE_VAL))),
          {{kLoader}}};
}

Cause Witness::in_own_code() const {
  const std::string spent = "the loop was in the job's own code " + time_text(kOwnCode);
  if (rests_in(kOwnCode)) {
    return {"stalled",
            fmt::format("{}, mostly {}", spent, rest_text()),
            "Take that wait out of the loop: do it less often, or hand it to a thread of its own.",
            {{kOwnCode}}};
  }
  constexpr double kSeveralCores = 1.6;
  const double each = (clues_.cores.value_or(0) - doings_.workers.value_or(ThreadStates{}).running) / clues_.gpus;
  return {each > kSeveralCores ? "cpu-bound" : "single-core-bound",
          spent + ", at work on the CPU",
          "Do that work less often, on the GPU, or vectorized in place of Python loops. If it prepares data, move it "
          "into a loader's workers.",
          {{kOwnCode}}};
}

Cause Witness::in_syncs() const {
  return {
      "transfer-bound",
      fmt::format("the loop waited for the GPU's results {}, and then the GPU waited for the loop",
                  time_text(kTransfer)),
      "Let the loop run ahead of the GPU. Keep results there, as in `total += loss.detach()`, and call `.item()` or "
      "`.cpu()` only once in 50 steps. Send batches with `pin_memory=True` and `non_blocking=True`.",
      {{kTransfer}}};
}

Cause Witness::in_model() const {
  if (rests_in(kModel)) {
    return {"stalled",
            fmt::format("the loop was inside the model {}, mostly {}", time_text(kModel), rest_text()),
            clues_.gpus > 1 ? "Likely it waits for the exchange of gradients. Exchange less often: accumulate them "
                              "under `model.no_sync()`."
                            : "Take that wait out of the model: look at its hooks, and at what it loads or logs.",
            {{kModel}}};
  }
  return {"single-core-bound",
          fmt::format("the loop was inside the model {}. One thread cannot launch such small kernels fast enough",
                      time_text(kModel)),
          "Give each kernel more to do, with a larger batch, or launch fewer: `torch.compile(model, "
          "mode=\"reduce-overhead\")`.",
          {{kModel}}};
}

/// The loader's three kinds count as one.
std::optional<Activity> Witness::costliest_kind() const {
  if (!when_idle_.activities) return std::nullopt;
  auto shares = *when_idle_.activities;
  // As far as the GPU's load goes, time in these is its own: CUDA spins in a wait for it, or when its queue is full.
  double busy = load_when_idle_ / 100;
  for (const Activity waits : {kTransfer, kCollective, kModel}) {
    const double explained = std::min(busy, shares.at(raw(waits)));
    shares.at(raw(waits)) -= explained;
    busy -= explained;
  }
  for (const Activity part : {kLoaderWait, kLoaderStart})
    shares.at(raw(kLoader)) += std::exchange(shares.at(raw(part)), 0);
  shares.at(raw(kOther)) = 0;
  const auto* const most = std::ranges::max_element(shares);
  return *most < kTellingShare ? std::nullopt
                               : std::optional{Activity{static_cast<std::uint8_t>(most - shares.begin())}};
}

std::optional<Cause> Witness::by_stacks() const {
  const std::optional<Activity> kind = costliest_kind();
  if (!kind) return std::nullopt;
  // The load that it would have if the loop went on instead of waiting for results.
  const double unhindered = load_ / std::max(0.01, 1 - share(kTransfer));
  constexpr double kNearlyFullPercent = 80;
  switch (*kind) {
    case kLoader:
      return in_loader();
    case kOwnCode:
      return share(kTransfer) >= kTellingShare && unhindered >= kNearlyFullPercent && !rests_in(kOwnCode)
                 ? in_syncs()
                 : in_own_code();
    case kModel:
      return share(kTransfer) >= kTellingShare ? in_syncs() : in_model();
    case kTransfer:
      return Cause{"transfer-bound",
                   "the loop copied data or waited for copies " + time_text(kTransfer),
                   "Keep on the GPU what fits there, and fetch results once in many steps. Overlap the rest with the "
                   "work: `DataLoader(..., pin_memory=True)` and `batch.to(\"cuda\", non_blocking=True)`.",
                   {{kTransfer}}};
    case kCheckpoint:
      return frequent_saves(time_text(kCheckpoint) + " went to saving");
    case kCollective:
      return Cause{"stalled",
                   "its ranks were in collectives " + time_text(kCollective),
                   "Exchange less often: accumulate gradients under `model.no_sync()`, and reduce metrics once in many "
                   "steps. `NCCL_DEBUG=INFO` shows which links it uses.",
                   {{kCollective}}};
    case kCompile:
      return Cause{"single-core-bound",
                   time_text(kCompile) + " went to compiling, again and again",
                   "Keep the inputs' shapes the same, by padding them to a few sizes. `TORCH_LOGS=recompiles` or "
                   "`JAX_LOG_COMPILES=1` says what changed.",
                   {{kCompile}}};
    default:
      return Cause{"single-core-bound",
                   time_text(kImport) + " went to imports",
                   "Do the work in one process that imports once, and keep the environment on the node's own disk.",
                   {{kImport}}};
  }
}

std::optional<Cause> Witness::by_threads() const {
  constexpr double kMuchBlocked = 0.25;
  if (!doings_.mains) return std::nullopt;
  if (doings_.written_while_idle >= kMuchWriting * clues_.gpus && !doings_.activities) {
    return frequent_saves(fmt::format("while it waited the job wrote {}. Likely it saves checkpoints",
                                      metric_text(*doings_.written_while_idle / (1 - (load_ / 100)), "B/s")));
  }
  if (const double blocked = doings_.mains->share(&ThreadStates::blocked); blocked >= kMuchBlocked) {
    return Cause{"stalled", fmt::format("its main thread was blocked on I/O {} of the time", share_text(blocked)),
                 fmt::format("{}. Read ahead, in workers or threads.", kFasterStorage)};
  }
  // Idle workers are not what it waits for. A thread that spins in CUDA may wait for them too.
  const bool are_workers_held_up = doings_.workers && (doings_.workers->busy_share() >= 0.85 ||
                                                       doings_.workers->share(&ThreadStates::blocked) >= 0.5);
  if (!are_workers_held_up) return std::nullopt;
  return in_workers("likely it waited for its workers");
}

}  // namespace

Cause frequent_saves(std::string seen) {
  return {"checkpoint-bound",
          std::move(seen),
          "Save less often: by the clock, such as every 30 minutes, and not by the step. Or save in the background, "
          "with `torch.distributed.checkpoint.async_save`.",
          {{Activity::kCheckpoint}}};
}

std::optional<Cause> observed_cause(const Examination& job, const Clues& clues, const Weights& when, double load) {
  // The card's load may be anybody's, so the job's threads say nothing of it.
  if (clues.of_card && clues.cores < Examination::kRestingCores) return std::nullopt;
  const Witness witness{job, clues, when, load};
  // A lack of cores stretches whatever the stacks show, so it comes first.
  if (auto cause = witness.lack_of_cores()) return cause;
  if (auto cause = witness.by_stacks()) return cause;
  return witness.by_threads();
}

}  // namespace gpuyard
