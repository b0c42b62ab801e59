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
  kGpuCardFigures,  // The share of the time for which load and memory are the whole card's.
  kGpuContended,    // The share of the time for which a process without a booking was on the card.
  kGpuIntrudersUtilization,
  kGpuIntrudersMemory,
};

/// How a channel gets to /metrics, and from there to a cluster view: as the sum of its values over time.
struct ChannelCounter {
  std::string_view family;
  std::string_view help;
  // The counter of the time with a reading. Without one, the channel is 0 whenever it has no value.
  std::string_view clock_family;
  std::string_view clock_help;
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
      .help = "Time for which load and memory were the whole card's.",
      .in_reports = true}},
    {Channel::kGpuContended, "gpu_contended_percent", true, 1, false,
     {.family = "gpuyard_job_gpu_contended_seconds_total",
      .help = "Time for which an intruder, a process without a booking, was on it.",
      .in_reports = true}},
    {Channel::kGpuIntrudersUtilization, "gpu_intruders_utilization_percent", true, 2, false,
     {"gpuyard_job_gpu_intruders_busy_seconds_total", "Time in which a kernel of the intruders ran.",
      "gpuyard_job_gpu_intruders_sampled_seconds_total", "Time with a reading of their load."}},
    {Channel::kGpuIntrudersMemory, "gpu_intruders_memory_bytes", true, 0, false,
     {"gpuyard_job_gpu_intruders_memory_byte_seconds_total", "Their GPU memory times the time for which it was held.",
      "gpuyard_job_gpu_intruders_memory_sampled_seconds_total", "Time with a reading of their GPU memory."}},
});
// clang-format on

constexpr const ChannelInfo& info(Channel channel) { return kChannels.at(static_cast<std::size_t>(channel)); }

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
