#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace gpuyard {

/// The numbers are stored: add at the end, and never reorder.
enum class Channel : std::uint8_t {
  kCpuCores,
  kCpuAllocatedCores,
  kMemoryUsed,
  kMemoryLimit,
  kIoRead,
  kIoWritten,
  kGpuUtilization,
  kGpuMemoryUsed,
  kGpuMemoryLimit,
  kGpuPower,
  kGpuPowerLimit,
  kPcieToGpu,
  kPcieFromGpu,
  kNvlinkToGpu,
  kNvlinkFromGpu,
  kGpuTemperature,
  kGpuSmClock,
  kGpuSmActivity,
  kGpuTensorActivity,
  kGpuDramActivity,
  kThrottledByPower,
  kThrottledByHeat,
  kThrottledByHardware,
  kCpuPressure,
  kMemoryPressure,
  kIoPressure,
  // A job has these from the first sample in which they apply.
  kGpuCardFigures,  // The share of the time for which load and memory are the whole GPU's.
  kGpuContended,    // The share of the time for which a process without a booking was on the card.
  kGpuIntrudersUtilization,
  kGpuIntrudersMemory,
  // Mean numbers of threads. The main threads are those of the processes on GPUs.
  kMainThreadsRunning,
  kMainThreadsWaiting,
  kMainThreadsBlocked,
  kMainThreadsAsleep,
  kWorkersRunning,
  kWorkersWaiting,
  kWorkersBlocked,
  kWorkersAsleep,
  kIoWrittenWhileIdle,
  // Of the cores that its threads may run on, and only while those wait for one.
  kCpuOthersCores,
  kCpuFreeCores,
  // Shares of its main Python threads' time, while stacks are sampled. They are in the order of Activity.
  kTimeInOwnCode,
  kTimeInModel,
  kTimeInLoader,
  kTimeInLoaderWait,
  kTimeInLoaderStart,
  kTimeInTransfer,
  kTimeInCollective,
  kTimeInCheckpoint,
  kTimeInCompile,
  kTimeInImport,
  kTimeInOther,
  kGpuRankHostWork,  // The same for one of several GPUs: the share outside the model, transfers and collectives.
};

/// The counter of the time with a reading. Channels that are always read together share one, and follow each other.
struct ChannelClock {
  std::string_view family;
  std::string_view help;
};

/// How a channel gets to /metrics, and from there to a cluster view: as the sum of its values over time.
struct ChannelCounter {
  std::string_view family;
  std::string_view help;
  ChannelClock clock;       // Without one, the channel is 0 whenever it has no value.
  bool in_reports = false;  // A view's report needs it, and not only its charts.
};

/// A new channel is a row of `kChannels` and a call of `Row::set`. The history, CSV, JSON, logs, metrics and the
/// cluster view all go by this table.
struct ChannelInfo {
  Channel channel;
  std::string_view column;  // Its name in CSV and JSON.
  bool of_gpu;
  int decimals;  // Enough for what is measured.
  bool shows_extremes = false;
  ChannelCounter counter;  // Empty where the families have rules of their own, in metrics/job_families.cpp.
};

constexpr ChannelClock kMainThreadsClock{"gpuyard_job_main_threads_sampled_seconds_total",
                                         "Time with a reading of its main threads."};
constexpr ChannelClock kWorkersClock{"gpuyard_job_workers_sampled_seconds_total",
                                     "Time with a reading of its workers."};
constexpr ChannelClock kCoresClock{
    "gpuyard_job_cpu_others_sampled_seconds_total",
    "Time with a reading of who uses its cores, which is taken while its threads wait for them."};
constexpr ChannelClock kStacksClock{"gpuyard_job_stacks_sampled_seconds_total",
                                    "Time in which its stacks were sampled."};

// clang-format off
constexpr auto kChannels = std::to_array<ChannelInfo>({
    {Channel::kCpuCores,            "cpu_cores",                         false, 3, true},
    {Channel::kCpuAllocatedCores,   "cpu_allocated_cores",               false, 2},
    {Channel::kMemoryUsed,          "memory_used_bytes",                 false, 0, true},
    {Channel::kMemoryLimit,         "memory_limit_bytes",                false, 0},
    {Channel::kIoRead,              "io_read_bytes_per_second",          false, 0},
    {Channel::kIoWritten,           "io_written_bytes_per_second",       false, 0},
    {Channel::kGpuUtilization,      "gpu_utilization_percent",           true,  2, true},
    {Channel::kGpuMemoryUsed,       "gpu_memory_used_bytes",             true,  0, true},
    {Channel::kGpuMemoryLimit,      "gpu_memory_limit_bytes",            true,  0},
    {Channel::kGpuPower,            "gpu_power_watts",                   true,  1, true},
    {Channel::kGpuPowerLimit,       "gpu_power_limit_watts",             true,  1},
    {Channel::kPcieToGpu,           "pcie_to_gpu_bytes_per_second",      true,  0, true},
    {Channel::kPcieFromGpu,         "pcie_from_gpu_bytes_per_second",    true,  0, true},
    {Channel::kNvlinkToGpu,         "nvlink_to_gpu_bytes_per_second",    true,  0},
    {Channel::kNvlinkFromGpu,       "nvlink_from_gpu_bytes_per_second",  true,  0},
    {Channel::kGpuTemperature,      "gpu_temperature_celsius",           true,  1},
    {Channel::kGpuSmClock,          "gpu_sm_clock_megahertz",            true,  0},
    {Channel::kGpuSmActivity,       "gpu_sm_activity_percent",           true,  1},
    {Channel::kGpuTensorActivity,   "gpu_tensor_activity_percent",       true,  1},
    {Channel::kGpuDramActivity,     "gpu_dram_activity_percent",         true,  1},
    {Channel::kThrottledByPower,    "gpu_throttled_power_percent",       true,  1},
    {Channel::kThrottledByHeat,     "gpu_throttled_heat_percent",        true,  1},
    {Channel::kThrottledByHardware, "gpu_throttled_hardware_percent",    true,  1},
    {Channel::kCpuPressure,         "cpu_pressure_percent",              false, 1},
    {Channel::kMemoryPressure,      "memory_pressure_percent",           false, 1},
    {Channel::kIoPressure,          "io_pressure_percent",               false, 1},
    {Channel::kGpuCardFigures, "gpu_card_figures_percent", true, 1, false,
     {.family = "gpuyard_job_gpu_card_figures_seconds_total",
      .help = "Time for which load and memory were the whole GPU's.",
      .in_reports = true}},
    {Channel::kGpuContended, "gpu_contended_percent", true, 1, false,
     {.family = "gpuyard_job_gpu_contended_seconds_total",
      .help = "Time for which an intruder, a process without a booking, was on it.",
      .in_reports = true}},
    {Channel::kGpuIntrudersUtilization, "gpu_intruders_utilization_percent", true, 2, false,
     {"gpuyard_job_gpu_intruders_busy_seconds_total", "Time in which a kernel of the intruders ran.",
      {"gpuyard_job_gpu_intruders_sampled_seconds_total", "Time with a reading of their load."}}},
    {Channel::kGpuIntrudersMemory, "gpu_intruders_memory_bytes", true, 0, false,
     {"gpuyard_job_gpu_intruders_memory_byte_seconds_total", "Their GPU memory times the time for which it was held.",
      {"gpuyard_job_gpu_intruders_memory_sampled_seconds_total", "Time with a reading of their GPU memory."}}},
    {Channel::kMainThreadsRunning, "main_threads_running", false, 3, false,
     {"gpuyard_job_main_threads_running_seconds_total",
      "Time for which the main threads of its processes on GPUs ran, summed.", kMainThreadsClock, true}},
    {Channel::kMainThreadsWaiting, "main_threads_waiting_for_core", false, 3, false,
     {"gpuyard_job_main_threads_waiting_for_core_seconds_total",
      "Time for which the main threads of its processes on GPUs waited for a core, summed.", kMainThreadsClock, true}},
    {Channel::kMainThreadsBlocked, "main_threads_blocked_on_io", false, 3, false,
     {"gpuyard_job_main_threads_blocked_on_io_seconds_total",
      "Time for which the main threads of its processes on GPUs were blocked on I/O, summed.", kMainThreadsClock, true}},
    {Channel::kMainThreadsAsleep, "main_threads_asleep", false, 3, false,
     {"gpuyard_job_main_threads_asleep_seconds_total",
      "Time for which the main threads of its processes on GPUs slept, summed.", kMainThreadsClock, true}},
    {Channel::kWorkersRunning, "workers_running", false, 3, false,
     {"gpuyard_job_workers_running_seconds_total",
      "Time for which their workers' main threads ran, summed.", kWorkersClock, true}},
    {Channel::kWorkersWaiting, "workers_waiting_for_core", false, 3, false,
     {"gpuyard_job_workers_waiting_for_core_seconds_total",
      "Time for which their workers' main threads waited for a core, summed.", kWorkersClock, true}},
    {Channel::kWorkersBlocked, "workers_blocked_on_io", false, 3, false,
     {"gpuyard_job_workers_blocked_on_io_seconds_total",
      "Time for which their workers' main threads were blocked on I/O, summed.", kWorkersClock, true}},
    {Channel::kWorkersAsleep, "workers_asleep", false, 3, false,
     {"gpuyard_job_workers_asleep_seconds_total",
      "Time for which their workers' main threads slept, summed.", kWorkersClock, true}},
    {Channel::kIoWrittenWhileIdle, "io_written_while_idle_bytes_per_second", false, 0, false,
     {"gpuyard_job_io_written_while_idle_bytes_total",
      "Bytes that its processes on GPUs wrote, times the share of each sample in which the GPUs were idle.", {}, true}},
    {Channel::kCpuOthersCores, "cpu_others_cores", false, 2, false,
     {"gpuyard_job_cpu_others_seconds_total", "CPU time of other jobs on its cores.", kCoresClock, true}},
    {Channel::kCpuFreeCores, "cpu_free_cores", false, 2, false,
     {"gpuyard_job_cpu_free_seconds_total", "Idle time of its cores.", kCoresClock, true}},
    {Channel::kTimeInOwnCode, "time_in_own_code_percent", false, 1, false,
     {"gpuyard_job_time_in_own_code_seconds_total",
      "Time that its main Python threads spent on the user's own code.", kStacksClock, true}},
    {Channel::kTimeInModel, "time_in_model_percent", false, 1, false,
     {"gpuyard_job_time_in_model_seconds_total",
      "Time that its main Python threads spent on a framework's forward pass, backward pass or optimizer.", kStacksClock, true}},
    {Channel::kTimeInLoader, "time_in_loader_percent", false, 1, false,
     {"gpuyard_job_time_in_loader_seconds_total",
      "Time that its main Python threads spent on loading data themselves.", kStacksClock, true}},
    {Channel::kTimeInLoaderWait, "time_in_loader_wait_percent", false, 1, false,
     {"gpuyard_job_time_in_loader_wait_seconds_total",
      "Time that its main Python threads spent on waiting for workers.", kStacksClock, true}},
    {Channel::kTimeInLoaderStart, "time_in_loader_start_percent", false, 1, false,
     {"gpuyard_job_time_in_loader_start_seconds_total",
      "Time that its main Python threads spent on starting and stopping workers.", kStacksClock, true}},
    {Channel::kTimeInTransfer, "time_in_transfer_percent", false, 1, false,
     {"gpuyard_job_time_in_transfer_seconds_total",
      "Time that its main Python threads spent on copies, and waiting for the GPU.", kStacksClock, true}},
    {Channel::kTimeInCollective, "time_in_collective_percent", false, 1, false,
     {"gpuyard_job_time_in_collective_seconds_total",
      "Time that its main Python threads spent on collectives.", kStacksClock, true}},
    {Channel::kTimeInCheckpoint, "time_in_checkpoint_percent", false, 1, false,
     {"gpuyard_job_time_in_checkpoint_seconds_total",
      "Time that its main Python threads spent on saving.", kStacksClock, true}},
    {Channel::kTimeInCompile, "time_in_compile_percent", false, 1, false,
     {"gpuyard_job_time_in_compile_seconds_total",
      "Time that its main Python threads spent on compiling.", kStacksClock, true}},
    {Channel::kTimeInImport, "time_in_import_percent", false, 1, false,
     {"gpuyard_job_time_in_import_seconds_total",
      "Time that its main Python threads spent on imports.", kStacksClock, true}},
    {Channel::kTimeInOther, "time_in_other_percent", false, 1, false,
     {"gpuyard_job_time_in_other_seconds_total",
      "Time that its main Python threads spent on anything else.", kStacksClock, true}},
    {Channel::kGpuRankHostWork, "gpu_rank_host_work_percent", true, 1, false,
     {"gpuyard_job_gpu_rank_host_work_seconds_total",
      "Time that its process's main thread spent outside the model, transfers and collectives.",
      {"gpuyard_job_gpu_rank_sampled_seconds_total", "Time in which that thread's stack was sampled."}, true}},
});
// clang-format on

constexpr const ChannelInfo& info(Channel channel) { return kChannels.at(static_cast<std::size_t>(channel)); }

/// Whether it is the first channel with its clock.
constexpr bool introduces_clock(const ChannelInfo& known) {
  const auto place = static_cast<std::size_t>(known.channel);
  const std::string_view clock = known.counter.clock.family;
  return !clock.empty() && kChannels.at(place - 1).counter.clock.family != clock;
}

double rounded(double value, int decimals);

/// One reading over a stretch of time, however many samples went into it.
struct Stat {
  double mean = 0;
  double min = 0;
  double max = 0;
  double seconds = 0;  // How much of the stretch had a reading.

  /// Never falls when readings of zero or more are merged in, so it can serve as a counter.
  [[nodiscard]] double integral() const { return mean * seconds; }
  void merge(const Stat& more);
  bool operator==(const Stat&) const = default;
};

/// A GPU's place in its job's list, or kHost.
enum class Source : std::uint8_t {};
constexpr Source kHost{255};

/// A reading that is missing has no cell.
class Cells {
 public:
  struct Cell {
    Source source{};
    Channel channel{};
    Stat stat;
    bool operator==(const Cell&) const = default;
  };

  void merge(Source source, Channel channel, const Stat& stat);
  void merge(const Cells& more);
  /// Removes the cell, and gives what it held.
  std::optional<Stat> take(Source source, Channel channel);
  [[nodiscard]] const Stat* find(Source source, Channel channel) const;
  [[nodiscard]] std::optional<double> mean(Source source, Channel channel) const;
  [[nodiscard]] std::optional<double> max(Source source, Channel channel) const;
  [[nodiscard]] std::span<const Cell> all() const { return cells_; }
  bool operator==(const Cells&) const = default;

 private:
  std::vector<Cell> cells_;  // By source, then channel.
};

/// One sample, or several that were merged.
struct Row {
  WallTime start;
  WallTime end;
  Cells cells;

  [[nodiscard]] double seconds() const { return to_seconds(end - start); }
  /// A value that held for the whole row.
  void set(Source source, Channel channel, std::optional<double> value);
  bool operator==(const Row&) const = default;
};

/// In order of time. Between one row's end and a later start, nothing was sampled.
using Series = std::vector<Row>;

/// Merges the rows whose middles fall into the same `step` counted from `origin`. Means and extremes stay true.
Series regroup(Series rows, WallTime origin, Duration step);

}  // namespace gpuyard
