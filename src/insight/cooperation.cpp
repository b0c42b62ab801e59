// GPUs that do not pull their weight: unused ones, stragglers, and those that spin while they wait.

#include <map>
#include <set>

#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

/// The figure that says that a GPU is not as busy as it reads.
struct Sign {
  std::string text;
  bool is_clear = true;
};

/// With a context, since a card draws less without one.
std::optional<double> resting_watts(const Examination& job, const GpuReadings& gpu) {
  Weights resting = gpu.load.where(gpu.held, [&](double load) { return load < job.thresholds.idle_load_percent; });
  // A spot reading of no load in the midst of work says nothing of power, which trails it.
  for (std::size_t row = 0; row < resting.size(); ++row) {
    if (job.shape.start_up[row] + job.shape.tail[row] <= 0 ||
        gpu.peak_memory[row].value_or(HUGE_VAL) < (200_MiB).real())
      resting[row] = 0;
  }
  return 2 * rows_in(resting) >= job.thresholds.fewest_samples ? gpu.power.median(resting) : std::nullopt;
}

std::optional<Sign> sign_of_waiting(const Examination& job, const GpuReadings& gpu, const Weights& when) {
  const Thresholds& thresholds = job.thresholds;
  // At a load that a lenient site calls high, little power is no surprise.
  const double high = std::max(thresholds.high_load_percent, Thresholds{}.high_load_percent);
  if (gpu.load.mean(when).value_or(0) < high || gpu.is_part) return std::nullopt;
  const Weights busy = gpu.load.where(when, [&](double load) { return load >= high; });
  if (gpu.sm_activity.covers(busy)) {
    const double activity = gpu.sm_activity.median(busy).value_or(0);
    if (activity >= thresholds.idle_sm_percent) return std::nullopt;
    return Sign{fmt::format("SM activity was {:.0f} %", activity)};
  }
  const double watts = gpu.power.covers(busy) ? gpu.power.median(busy).value_or(0) : 0;
  const auto limit = gpu.power_limit.median(busy);
  const double percent = 100 * watts / limit.value_or(NAN);
  if (watts <= 0 || percent > 1.5 * thresholds.idle_power_percent) return std::nullopt;
  const std::string of_limit = fmt::format("power was {:.0f} of {:.0f} W", watts, limit.value_or(0));
  if (percent <= thresholds.idle_power_percent) return Sign{of_limit};
  if (const auto rest = resting_watts(job, gpu)) {
    if (watts > 1.3 * *rest) return std::nullopt;
    return Sign{fmt::format("power was {:.0f} W, against {:.0f} W at rest", watts, *rest)};
  }
  // Some cards rest at over a third of their limit, and none at much over this. Others do light work there.
  constexpr double kHighestRestingWatts = 140;
  return limit && watts <= kHighestRestingWatts ? std::optional{Sign{of_limit, false}} : std::nullopt;
}

struct Spinners {
  Weights when;
  GpuSet gpus;
  Sign sign{"", false};
};

Spinners find_spinners(const Examination& job, const Weights& when) {
  Spinners spinners{.when = when};
  for (const GpuReadings* gpu : job.shape.working) {
    if (auto sign = sign_of_waiting(job, *gpu, when)) {
      spinners.gpus.push_back(gpu);
      if (!spinners.sign.is_clear) spinners.sign = std::move(*sign);
    }
  }
  return spinners;
}

/// Those that spin for one long stretch of otherwise real work, as after a peer has died.
std::optional<Spinners> find_hang(const Examination& job) {
  constexpr double kLeastSeconds = 600;
  const Weights& steady = job.shape.steady;
  const Column watts = mean_over(job.shape.working, &GpuReadings::power);
  const Column limit = mean_over(job.shape.working, &GpuReadings::power_limit);
  const Column percent{steady.size(),
                       [&](std::size_t row) { return 100 * watts[row].value_or(NAN) / limit[row].value_or(NAN); }};
  const Weights stretch = percent.stretch_below(steady, job.thresholds.idle_power_percent);
  const double share = total(stretch) / total(steady);
  const bool is_long = total(stretch) >= Examination::kLongSeconds || (total(stretch) >= kLeastSeconds && share >= 0.2);
  if (!is_long || share > 0.9) return std::nullopt;
  Spinners spinners = find_spinners(job, stretch);
  return spinners.sign.is_clear ? std::optional{std::move(spinners)} : std::nullopt;
}

bool holds_much_memory(const GpuReadings* gpu) {
  return gpu->peak_memory.peak(gpu->held) > gpu->memory_limit.peak(gpu->held).value_or(HUGE_VAL) / 10;
}

/// For a job of several nodes, where asking for fewer GPUs on each would take away those that work.
std::optional<std::string> advice_for_idle_nodes(const Examination& job, const GpuSet& unused) {
  const std::string_view start_all =
      job.setting == Setting::kSlurm
          ? "A batch script runs on the first node alone. Start the program on all with `srun COMMAND`"
          : "Start the program on every node";
  std::set<std::string_view> busy_nodes;
  for (const GpuReadings& gpu : job.readings.gpus) {
    if (std::ranges::count(unused, &gpu) == 0) busy_nodes.insert(gpu.node);
  }
  if (job.misses_nodes())
    return fmt::format("The job's other nodes are not seen here, so look at the whole job before you ask for less.{}",
                       busy_nodes.empty() ? "" : " A program uses more GPUs only if it is written to.");
  // Each component has flags of its own, and often a single node.
  if (job.parts.front().job.component) return std::nullopt;
  if (busy_nodes.empty() || static_cast<double>(busy_nodes.size()) == job.nodes) return std::nullopt;
  return fmt::format("{}, or ask only for the nodes that it uses: {}.", start_all,
                     job.slurm.nodes(static_cast<int>(busy_nodes.size())));
}

std::string ask_for_the_others(const Examination& job, const GpuSet& unused) {
  std::map<std::string_view, int> by_node;
  int busiest = 0;
  for (const GpuReadings& gpu : job.readings.gpus) {
    if (std::ranges::count(unused, &gpu) == 0) busiest = std::max(busiest, ++by_node[gpu.node]);
  }
  const auto idle =
      std::ranges::find(job.parts, unused.front()->node, [](const JobPart& part) { return part.job.node; });
  if (idle != job.parts.end() && idle->job.component) {
    busiest = 0;
    for (const JobPart& part : job.parts) {
      if (part.job.component == idle->job.component) busiest = std::max(busiest, by_node[part.job.node]);
    }
    return fmt::format("{} in place of the flag for GPUs of component {}", SlurmFlags{}.gpus(busiest, busiest),
                       idle->job.component->label());
  }
  const auto used = static_cast<int>(job.readings.gpus.size() - unused.size());
  return ask_for_gpus(job.setting, busiest, job.slurm.gpus(used, busiest));
}

void add_unused(Examination& job, const GpuSet& gpus) {
  const Weights& seconds = job.readings.seconds;
  const Weights when = mean_over(gpus, &GpuReadings::load).known(seconds);
  const auto memory = highest_of(gpus, &GpuReadings::peak_memory).peak(when);
  const bool is_all = gpus.size() == job.readings.gpus.size();
  const bool has_context = memory >= (100_MiB).real();
  std::string evidence =
      fmt::format("{} did no work in {}: load averaged {:.1f} %", job.named(gpus), seconds_text(total(when)),
                  mean_over(gpus, &GpuReadings::load).mean(when).value_or(0));
  if (memory)
    evidence +=
        has_context ? fmt::format(", with {} of memory in use", bytes_text(*memory)) : ", with no memory in use";
  if (const auto cores = job.readings.cores.mean(when); cores && is_all)
    evidence += fmt::format(", while the job used {}", cores_text(*cores, std::nullopt));
  evidence += job.is_young() ? ". It may still be starting." : ".";
  const std::string fewer = ask_for_the_others(job, gpus);
  std::string advice;
  if (auto for_nodes = advice_for_idle_nodes(job, gpus)) {
    advice = std::move(*for_nodes);
  } else if (is_all && job.readings.cores.covers(when) && *job.readings.cores.mean(when) < Examination::kRestingCores) {
    advice = fmt::format(
        "The CPU was idle too, so likely this is {}a program that waits or hangs. {} If it needs no GPU, ask for "
        "none: {}.",
        job.setting == Setting::kRun ? "" : "a forgotten shell or notebook, or ", give_gpus_back(job.setting, job.id),
        fewer);
  } else if (is_all && !job.readings.cores.covers(when)) {
    advice = fmt::format(
        "Either nothing ran, or the code runs on the CPU: check that `torch.cuda.is_available()` is "
        "true inside the job. If it needs no GPU, ask for none: {}.",
        fewer);
  } else if (is_all) {
    advice = fmt::format("The code likely runs on the CPU. Check {}. If it needs no GPU, ask for none: {}.",
                         has_context ? "that the model and each batch are moved with `.to(\"cuda\")`"
                                     : "that `torch.cuda.is_available()` is true inside the job",
                         fewer);
  } else {
    advice = fmt::format(
        "A program uses more GPUs only if it is written to. Ask for those that it uses, {}, or start a "
        "process for each: `torchrun --nproc-per-node={} SCRIPT`.",
        fewer, job.per_node(static_cast<double>(job.readings.gpus.size())));
  }
  constexpr double kCriticalSeconds = 3600;
  const double lost = idle_gpu_seconds(gpus, seconds);
  const Rank rank = is_all && lost >= kCriticalSeconds ? Rank::kCritical : Rank::kWarning;
  job.add(
      {"gpu-unused", job.is_young() ? Rank::kNote : rank, std::move(evidence), std::move(advice), when, gpus, lost});
}

/// In nearly every part of the work, and by more than the noise of spot readings.
bool is_steadily_below(const GpuReadings& gpu, const GpuReadings& busiest, const Weights& steady, double least) {
  constexpr int kParts = 6;
  constexpr double kStandardErrors = 3.5;
  const Column gap{steady.size(),
                   [&](std::size_t row) { return busiest.load[row].value_or(NAN) - gpu.load[row].value_or(NAN); }};
  const double mean = gap.mean(steady).value_or(0);
  if (!gap.covers(steady) || mean < least || mean < kStandardErrors * gap.uncertainty(steady)) return false;
  const Weights both = gap.known(steady);
  const double length = total(both) / kParts;
  std::array<double, kParts> sums{};
  double passed = 0;
  for (std::size_t row = 0; row < both.size(); ++row) {
    sums.at(std::min<std::size_t>(kParts - 1, static_cast<std::size_t>(passed / length))) +=
        both[row] * (gap[row].value_or(0) - (least / 3));
    passed += both[row];
  }
  return std::ranges::count_if(sums, [](double sum) { return sum < 0; }) <= 2;
}

/// The long stretch in which the least busy GPU lags, if the rest of the work is even; else all of it.
Weights uneven_work(const Examination& job, const GpuSet& gpus) {
  constexpr double kLeastSeconds = 120;
  const Weights& steady = job.shape.steady;
  const auto [least, most] =
      std::ranges::minmax(gpus, {}, [&](const GpuReadings* gpu) { return gpu->load.mean(steady); });
  const Column lead{steady.size(), [&, &least = least, &most = most](std::size_t row) {
                      return least->load[row].value_or(NAN) - most->load[row].value_or(NAN);
                    }};
  Weights stretch = lead.stretch_below(steady, -job.thresholds.imbalance_percent / 2);
  const double share = total(stretch) / total(steady);
  return total(stretch) >= kLeastSeconds && share >= 1.0 / 3 && share <= 0.8 ? stretch : steady;
}

void check_balance(Examination& job, GpuSet gpus, const Spinners& spinners) {
  std::erase_if(gpus, [&](const GpuReadings* gpu) { return gpu->is_part || !gpu->load.covers(job.shape.steady); });
  if (gpus.size() < 2) return;
  const Weights steady = uneven_work(job, gpus);
  const auto load_of = [&](const GpuReadings* gpu) { return gpu->load.mean(steady).value_or(0); };
  const GpuReadings* busiest = std::ranges::max(gpus, {}, load_of);
  // When even the busiest is starved, that is the finding.
  if (load_of(busiest) < job.thresholds.low_load_percent) return;
  GpuSet behind;
  GpuSet ahead;
  for (const GpuReadings* gpu : gpus)
    (is_steadily_below(*gpu, *busiest, steady, job.thresholds.imbalance_percent) ? behind : ahead).push_back(gpu);
  if (behind.empty()) return;
  std::ranges::sort(behind, {}, &GpuReadings::place);
  const double low = mean_over(behind, &GpuReadings::load).mean(steady).value_or(0);
  const double high = mean_over(ahead, &GpuReadings::load).mean(steady).value_or(0);
  std::string evidence = fmt::format("{} averaged {:.0f} % load over {} of work, against {:.0f} % on {}.",
                                     job.named(behind), low, seconds_text(total(steady)), high, job.named(ahead));
  const bool one_leads = ahead.size() == 1 && behind.size() > 1 && spinners.gpus.empty();
  if (!spinners.gpus.empty()) {
    evidence += fmt::format(" The busy ones likely only waited for the rest: their {}.", spinners.sign.text);
  } else if (!one_leads) {
    evidence +=
        " A GPU that waits for its peers reads as busy, so the least busy is likely the one that holds them up.";
  }
  job.add({"gpu-imbalance", Rank::kWarning, std::move(evidence),
           one_leads
               ? fmt::format("One GPU likely does work for all, as under DataParallel. Use DistributedDataParallel, "
                             "with a process for each: `torchrun --nproc-per-node={} SCRIPT`.",
                             job.per_node(static_cast<double>(gpus.size())))
               : "Look at what that rank does beyond the others: logging, checkpoints, evaluation, longer inputs, or "
                 "slower data. If it has failed, its peers wait for ever: see its log, and `NCCL_DEBUG=INFO`.",
           steady, behind,
           held_gpu_seconds(spinners.gpus, steady) + (held_gpu_seconds(behind, steady) * (high - low) / 100)});
}

void add_busy_waiting(Examination& job, const Spinners& spinners) {
  const Weights& when = spinners.when;
  job.add({"gpu-busy-waiting", spinners.sign.is_clear ? Rank::kWarning : Rank::kNote,
           fmt::format("{} read {:.0f} % load for {}, but {}. Load only says that kernels ran, and likely they waited.",
                       job.named(spinners.gpus), mean_over(spinners.gpus, &GpuReadings::load).mean(when).value_or(0),
                       seconds_text(total(when)), spinners.sign.text),
           job.shape.working.size() > 1
               ? "They likely wait for each other. Check that the job still advances; `NCCL_DEBUG=INFO` shows which "
                 "links it uses. "
                 "A larger batch for each GPU, or gradient accumulation, exchanges less often."
               : "Its kernels are likely tiny, or wait for memory. Try a larger batch and `torch.compile(model)`; "
                 "`nsys profile COMMAND` shows the kernels.",
           when, spinners.gpus, held_gpu_seconds(spinners.gpus, when)});
}

}  // namespace

void check_cooperation(Examination& job) {
  const Spinners spinners = find_spinners(job, job.shape.steady);
  GpuSet team = job.shape.working;
  GpuSet unused;
  for (const GpuReadings* gpu : job.shape.unused) {
    // One that holds its share of the model while the others spin is what they wait for.
    if (!gpu->is_part) (spinners.sign.is_clear && holds_much_memory(gpu) ? team : unused).push_back(gpu);
  }
  if (!unused.empty() && !job.warns_of("wrong-gpu")) add_unused(job, unused);
  if (job.has("gpu-throttled") || job.warns_of("gpu-contended") || job.has("mostly-idle") ||
      2 * rows_in(job.shape.steady) < job.thresholds.fewest_samples)
    return;
  std::ranges::sort(team, {}, &GpuReadings::place);
  check_balance(job, team, spinners);
  if (job.has("gpu-imbalance")) return;
  if (const Spinners waiting = find_hang(job).value_or(spinners); !waiting.gpus.empty()) add_busy_waiting(job, waiting);
}

}  // namespace gpuyard
