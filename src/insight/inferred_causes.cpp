#include "insight/causes.h"

namespace gpuyard {
namespace {

double longest_standstill(const Examination& job, const Weights& when, const Weights& waiting) {
  constexpr double kLongSeconds = 300;
  const Weights idle = job.shape.load.where(when, [&](double load) { return load < job.thresholds.idle_load_percent; });
  double longest = 0;
  double in_long_ones = 0;
  for (const auto& [first, last] : runs_in(idle)) {
    const double seconds = to_seconds(job.readings.end_of(last - 1) - job.readings.starts[first]);
    longest = std::max(longest, seconds);
    in_long_ones += seconds >= kLongSeconds ? seconds : 0;
  }
  return 2 * in_long_ones > total(waiting) ? longest : 0;
}

std::string used_cores(const Clues& clues) { return cores_text(clues.cores.value_or(0), clues.allocated); }

Cause few_workers(const Clues& clues, double load, bool is_small) {
  return {
      "cpu-bound",
      fmt::format("while it waited the job used {}. Likely its loader's workers are all busy, and are too few",
                  used_cores(clues)),
      fmt::format(
          "Use more workers: `DataLoader(..., num_workers={}, persistent_workers=True)`. Or do less for each item.{}",
          workers_within(clues, load, clues.allocated.value_or(HUGE_VAL)),
          is_small ? fmt::format(" If neither helps, try a larger batch: only {:.0f} % of GPU memory was in use.",
                                 clues.memory_percent.value_or(0))
                   : "")};
}

Cause single_core(const Clues& clues, double load) {
  const std::string_view shared =
      clues.cores > clues.gpus / 2 ? ", about one for each GPU" : ", about one for all of its GPUs";
  return {
      "single-core-bound",
      fmt::format("while it waited the job used {}{}. Likely one thread loads the data, launches small kernels, or "
                  "spins in a wait for the GPU",
                  used_cores(clues), clues.gpus > 1 ? shared : ""),
      fmt::format(
          "Load in parallel: `DataLoader(..., num_workers={}, pin_memory=True)`. If it does already, give each step "
          "more to do, with a larger batch or `torch.compile(model)`.",
          workers_within(clues, load, clues.allocated.value_or(HUGE_VAL)))};
}

Cause transfers(const Clues& clues) {
  return {"transfer-bound",
          fmt::format("PCIe carried {} or more for most of that time, mainly {} the GPU. Likely the copies hold it up",
                      metric_text(clues.pcie.value_or(0), "B/s"), clues.mostly_to_gpu ? "to" : "from"),
          clues.mostly_to_gpu
              ? "Keep on the GPU what fits there, and send images as uint8. Overlap the rest with the work: "
                "`DataLoader(..., pin_memory=True)` and `batch.to(\"cuda\", non_blocking=True)`."
              : "Keep results on the GPU, and fetch them once in many steps: look for `.cpu()` and `.numpy()` inside "
                "the loop."};
}

bool waits_for_io(const Clues& clues) {
  constexpr double kMuchPressurePercent = 20;
  return clues.io_pressure >= kMuchPressurePercent;
}

Cause stall(const Examination& job, const Clues& clues) {
  constexpr double kMuchReading = 5e6;
  const std::string cpu = fmt::format("while it waited the job used {}", used_cores(clues));
  const std::string faster_data =
      "Copy the data to the node's own disk first, and pack small files into large ones. More workers "
      "keep more reads under way: `DataLoader(..., num_workers=8, prefetch_factor=4)`.";
  if (waits_for_io(clues))
    return {"stalled",
            fmt::format("{}, and was blocked on I/O for {:.0f} % of the time", cpu, clues.io_pressure.value_or(0)),
            faster_data};
  if (clues.read_rate >= kMuchReading)
    return {
        "stalled",
        fmt::format("{}, and read {}. Likely it waits for I/O", cpu, metric_text(clues.read_rate.value_or(0), "B/s")),
        faster_data};
  if (clues.standstill > 0 && clues.cores && *clues.cores < Examination::kRestingCores) {
    return {"stalled",
            fmt::format(
                "{}. It stood still for up to {} at a time, so likely it waited for a person or for requests, or hung",
                cpu, seconds_text(clues.standstill)),
            fmt::format("{}If it should have been at work, see where it waits with `strace -f -p PID`.",
                        clues.memory_percent && *clues.memory_percent < 50
                            ? fmt::format("For a notebook or a server, take only a fraction of a GPU: {}. ",
                                          ask_for_fraction(job.setting, *clues.memory, clues.memory_limit))
                            : "Give a notebook's GPU back between uses, and run its long steps as jobs. ")};
  }
  return {
      "stalled",
      fmt::format("{}. {}", cpu,
                  clues.read_rate
                      ? "It read little, so likely it waits for the network, a lock, or files that are slow to open"
                      : "Likely it waits for a disk, the network or a lock; there are no I/O readings to say which"),
      "See where it waits, with `strace -f -T COMMAND`. If that is for data, copy it to the node's own "
      "disk first."};
}

std::string missing_readings(const Clues& clues) {
  if (clues.cores && clues.pcie) return "";
  return fmt::format("there are no {} readings", clues.cores ? "PCIe" : (clues.pcie ? "CPU" : "CPU or PCIe"));
}

Cause small_workload(const Examination& job, const Clues& clues) {
  const double percent = clues.memory_percent.value_or(100);
  const std::string missing = missing_readings(clues);
  return {
      "small-workload",
      fmt::format("the job used only {} of GPU memory ({:.0f} %). Likely the batch or the model is too small{}",
                  bytes_text(clues.memory.value_or(0)), percent,
                  missing.empty() ? "" : fmt::format(", though {} to rule out other causes", missing)),
      fmt::format("Try a batch {} times as large. If it must stay small, take only a fraction of a GPU: {}.",
                  percent > 15 ? 3 : 4, ask_for_fraction(job.setting, clues.memory.value_or(0), clues.memory_limit))};
}

Cause unknown_cause(const Clues& clues) {
  const std::string missing = missing_readings(clues);
  const std::string cpu = clues.cores ? fmt::format("the job used {}, which fits no one cause", used_cores(clues)) : "";
  return {
      "gpu-low",
      cpu + (cpu.empty() || missing.empty() ? "" : ", and ") + (missing.empty() ? "" : missing + " to say why"),
      fmt::format(
          "{}Profile a few steps, with `torch.profiler.profile()` or `nsys profile COMMAND`, and see what fills the "
          "gaps between kernels.",
          clues.cores ? "" : "Watch it with `gpuyard run -- COMMAND`, which also reads the CPU. ")};
}

}  // namespace

Weights while_waiting(const Examination& job, Weights when) {
  for (std::size_t row = 0; row < when.size(); ++row) when[row] *= 1 - (job.shape.load[row].value_or(0) / 100);
  return when;
}

Clues gather_clues(const Examination& job, const Weights& when) {
  const Readings& readings = job.readings;
  const GpuSet& gpus = job.shape.working;
  const Weights waiting = while_waiting(job, when);
  const auto mean = [&](const Column& column) { return column.covers(waiting) ? column.mean(waiting) : std::nullopt; };
  Clues clues{.gpus = static_cast<double>(gpus.size()),
              .cores = mean(readings.cores),
              .allocated = readings.allocated_cores.median(waiting),
              .memory = highest_of(gpus, &GpuReadings::peak_memory).peak(when),
              .memory_limit = highest_of(gpus, &GpuReadings::memory_limit).peak(when),
              .io_pressure = mean(readings.io_pressure),
              .read_rate = mean(readings.read_rate),
              .standstill = longest_standstill(job, when, waiting)};
  clues.of_card = std::ranges::any_of(gpus, [&](const GpuReadings* gpu) { return gpu->has_card_figures(when); });
  if (const auto middle = readings.cores.median(waiting); middle && *middle > 0)
    clues.unevenness =
        (readings.cores.quantile(waiting, 0.75).value_or(0) - readings.cores.quantile(waiting, 0.25).value_or(0)) /
        *middle;
  // A GPU at work has memory in use, so a 0 is a logger's stand-in for no reading.
  if (clues.memory_limit && clues.memory.value_or(0) > 0)
    clues.memory_percent = 100 * *clues.memory / *clues.memory_limit;
  const Column to_gpu = mean_over(gpus, &GpuReadings::to_gpu);
  const Column from_gpu = mean_over(gpus, &GpuReadings::from_gpu);
  const Column both{when.size(), [&](std::size_t row) {
                      return to_gpu[row] || from_gpu[row] ? to_gpu[row].value_or(0) + from_gpu[row].value_or(0) : NAN;
                    }};
  // The driver gives a 20 ms glimpse of PCIe, so single rows say little, and a burst must not count as a stream.
  constexpr double kMostOfTheTime = 0.4;
  if (both.covers(waiting)) clues.pcie = both.quantile(waiting, kMostOfTheTime);
  clues.mostly_to_gpu = to_gpu.mean(waiting).value_or(0) >= from_gpu.mean(waiting).value_or(0);
  return clues;
}

int workers_within(const Clues& clues, double load, double cores) {
  constexpr double kMostUseful = 16;
  const double now = clues.cores.value_or(0) / clues.gpus;
  const double wanted = std::min(now * 100 / std::max(load, 1.0), std::max(kMostUseful, 2 * now));
  return std::max(2, static_cast<int>(std::min(std::ceil(wanted) + 1, std::floor(cores / clues.gpus) - 1)));
}

Cause full_cores(const Examination& job, const Clues& clues, double load) {
  const std::string evidence = fmt::format(
      "while it waited the job used {}. Loading and preprocessing likely cannot keep up", used_cores(clues));
  constexpr std::string_view kDoLess =
      "do less for each item: decode and resize once, beforehand, or augment on the GPU";
  if (job.setting == Setting::kRun || job.setting == Setting::kShell || !job.requested)
    return {"cpu-bound", evidence, fmt::format("There are no more cores to be had, so {}.", kDoLess)};
  // More than four times as many is a guess too far.
  const double has = clues.allocated.value_or(0) / clues.gpus;
  const double wanted =
      std::max(has, clues.cores.value_or(0) / clues.gpus) * std::clamp(90 / std::max(load, 1.0), 1.5, 4.0);
  // Few nodes have more, and a job that asks for more than a node has never starts.
  constexpr double kMostForAGpu = 32;
  constexpr double kMostForANode = 128;
  const double each = std::min(
      {std::max(4.0, 2 * std::round(wanted / 2)), kMostForAGpu, std::floor(kMostForANode * job.nodes / clues.gpus)});
  if (each < std::max(1.25 * has, 2.0))
    return {"cpu-bound", evidence, fmt::format("Few nodes have many more cores to give it, so {}.", kDoLess)};
  const auto more = job.slurm.more_cores(job.per_node(clues.gpus * each));
  if (!more) return {"cpu-bound", evidence, fmt::format("Its node has no more cores to give it, so {}.", kDoLess)};
  return {"cpu-bound", evidence,
          fmt::format("Ask for more{}, {}, and use them: `DataLoader(..., num_workers={})`. Or {}.",
                      job.setting == Setting::kSlurm ? " cores" : "", more->line,
                      std::max(1, static_cast<int>(more->per_node * job.nodes / clues.gpus) - 1), kDoLess)};
}

Cause inferred_cause(const Examination& job, const Clues& clues, double load) {
  const Thresholds& thresholds = job.thresholds;
  const bool is_small = clues.memory_percent && clues.memory_percent < thresholds.small_gpu_memory_percent;
  const bool cores_are_full = clues.allocated && clues.cores >= *clues.allocated * thresholds.busy_cpu_percent / 100;
  // A busy loader also feeds the bus, so only very heavy traffic outweighs full cores.
  if (clues.pcie >= thresholds.high_pcie_bytes_per_second * (cores_are_full ? 2 : 1)) return transfers(clues);
  if (!clues.cores) {
    // With nothing else to go by, memory must be very small to count. No batch is so small that the GPU does nothing.
    return is_small && load > thresholds.idle_load_percent &&
                   clues.memory_percent < 0.4 * thresholds.small_gpu_memory_percent
               ? small_workload(job, clues)
               : unknown_cause(clues);
  }
  if (cores_are_full) return full_cores(job, clues, load);
  const double cores = *clues.cores;
  const double each = cores / clues.gpus;
  // A saturated thread gives a level line at a whole number of cores, plus a little for its helpers.
  const bool is_level = clues.unevenness <= (is_small ? 0.2 : 0.27);
  const bool is_one_each = each >= (is_small ? 0.85 : 0.7) && each <= 1.4 && is_level;
  // Several stalled ranks can add up to one core too, but not so exactly.
  const bool is_one_for_all = cores >= 0.9 && cores <= 1.25 && clues.unevenness <= 0.15;
  if (waits_for_io(clues)) return stall(job, clues);
  if (is_one_each || is_one_for_all) return single_core(clues, load);
  if (each < 0.6 && clues.of_card) {
    return {"gpu-low", "the job's own processes did little, so likely a server outside it did the work",
            "Send that server more requests at once, or let others share it."};
  }
  if (each < 0.6) return stall(job, clues);
  constexpr double kManyCores = 12;
  const bool is_whole = std::abs(each - std::round(each) - 0.05) <= 0.25;
  if (each >= kManyCores || (each > 1.6 && is_level && (is_whole || !is_small)))
    return few_workers(clues, load, is_small);
  if (is_small) return small_workload(job, clues);
  return each < 0.85 || cores <= clues.allocated.value_or(0) / 5 ? stall(job, clues) : unknown_cause(clues);
}

}  // namespace gpuyard
