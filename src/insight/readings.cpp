#include "insight/readings.h"

#include "model/gpu.h"

namespace gpuyard {
namespace {

enum class Merge { kSum, kMean, kHighest };

Column merge_columns(std::span<const Column* const> columns, std::size_t rows, Merge how) {
  return {rows, [&](std::size_t row) -> std::optional<double> {
            double merged = 0;
            double count = 0;
            for (const Column* column : columns) {
              const auto value = (*column)[row];
              if (!value) continue;
              merged = how == Merge::kHighest ? std::max(merged, *value) : merged + *value;
              ++count;
            }
            if (count == 0) return std::nullopt;
            if (how == Merge::kHighest) return merged;
            // A node that gave no reading is taken to be like the others.
            return merged / count * (how == Merge::kSum ? static_cast<double>(columns.size()) : 1);
          }};
}

Column merge_gpus(const GpuSet& gpus, Column GpuReadings::* reading, Merge how) {
  std::vector<const Column*> columns;
  for (const GpuReadings* gpu : gpus) columns.push_back(&(gpu->*reading));
  return merge_columns(columns, gpus.empty() ? 0 : gpus.front()->held.size(), how);
}

bool is_possible(Channel channel, double value) {
  const bool is_limit = channel == Channel::kCpuAllocatedCores || channel == Channel::kMemoryLimit ||
                        channel == Channel::kGpuMemoryLimit || channel == Channel::kGpuPowerLimit;
  constexpr double kMost = 1e18;
  return value >= 0 && (value > 0 || !is_limit) && value <= (info(channel).column.ends_with("_percent") ? 100 : kMost);
}

/// One node's rows, at the times of the whole job's.
class PartReader {
 public:
  PartReader(const JobPart& part, Readings& readings) : part_(part), readings_(readings) {
    auto next = part.series.begin();
    for (std::size_t row = 0; row < readings.rows(); ++row) {
      const WallTime middle = readings.starts[row] + from_seconds(readings.seconds[row] / 2);
      while (next != part.series.end() && next->end <= middle) ++next;
      rows_.push_back(next != part.series.end() && next->start <= middle ? &*next : nullptr);
    }
  }

  Column read(Source source, Channel channel, double Stat::* figure = &Stat::mean) {
    std::size_t impossible = 0;
    Column column{rows_.size(), [&](std::size_t row) -> std::optional<double> {
                    const Stat* stat = rows_[row] == nullptr ? nullptr : rows_[row]->cells.find(source, channel);
                    if (stat == nullptr) return std::nullopt;
                    const double value = rounded(stat->*figure, info(channel).decimals);
                    if (is_possible(channel, value)) return value;
                    impossible += value == 0 ? 0 : 1;
                    return std::nullopt;
                  }};
    doubt(impossible, info(channel).column);
    return column;
  }

  GpuReadings read_gpu(Source source) {
    const JobGpu& gpu = part_.job.gpus[raw(source)];
    GpuReadings found{.place = static_cast<int>(readings_.gpus.size()),
                      .node = part_.job.node,
                      .label = gpu_label(gpu.index, gpu.mig_slot),
                      .is_part = gpu.is_part(),
                      .load = read(source, Channel::kGpuUtilization),
                      .peak_load = read(source, Channel::kGpuUtilization, &Stat::max),
                      .peak_memory = read(source, Channel::kGpuMemoryUsed, &Stat::max),
                      .memory_limit = read(source, Channel::kGpuMemoryLimit),
                      .sm_activity = read(source, Channel::kGpuSmActivity),
                      .heat_throttle = read(source, Channel::kThrottledByHeat),
                      .brake_throttle = read(source, Channel::kThrottledByHardware)};
    // A MIG instance has no load of its own.
    if (!found.load.mean(readings_.seconds)) found.load = found.peak_load = std::exchange(found.sm_activity, {});
    found.held = found.load.known(readings_.seconds);
    if (found.is_part) return found;
    // The driver's own reserve is in some figures and not in others.
    constexpr double kLeeway = 1.1;
    doubt(rows_over(found.peak_memory, found.memory_limit, kLeeway), "GPU memory, which is over its limit,");
    if (gpu.shared) return found;
    found.power = read(source, Channel::kGpuPower);
    found.power_limit = read(source, Channel::kGpuPowerLimit);
    doubt_far_over(found.power, found.power_limit, "power, which is far over its limit,");
    found.to_gpu = read(source, Channel::kPcieToGpu);
    found.from_gpu = read(source, Channel::kPcieFromGpu);
    return found;
  }

  /// A job that nothing confines can take more than it was given. In a log from elsewhere, a wrong unit is likelier.
  void doubt_far_over(const Column& used, const Column& limit, std::string_view reading) {
    if (part_.job.exported_from.value_or(part_.job.kind) == JobKind::kFile) doubt(rows_over(used, limit, 2), reading);
  }

 private:
  [[nodiscard]] std::size_t rows_over(const Column& used, const Column& limit, double leeway) const {
    std::size_t count = 0;
    for (std::size_t row = 0; row < rows_.size(); ++row)
      count += used[row] > leeway * limit[row].value_or(HUGE_VAL) ? 1 : 0;
    return count;
  }

  /// A stray value is dropped, but many say that the column is not what its name says.
  void doubt(std::size_t impossible, std::string_view reading) {
    constexpr std::size_t kRowsForEachStray = 20;
    if (impossible * kRowsForEachStray > rows_.size()) readings_.impossible = reading;
  }

  const JobPart& part_;
  Readings& readings_;
  std::vector<const Row*> rows_;
};

}  // namespace

Readings::Readings(std::span<const JobPart> parts) {
  const auto length = [](const JobPart& part) {
    return part.series.empty() ? Duration{} : part.series.back().end - part.series.front().start;
  };
  if (parts.empty()) return;
  for (const Row& row : std::ranges::max_element(parts, {}, length)->series) {
    starts.emplace_back(std::chrono::floor<std::chrono::milliseconds>(row.start));
    seconds.push_back(std::max(0.0, rounded(row.seconds(), 3)));
  }
  std::vector<PartReader> readers;
  readers.reserve(parts.size());
  for (const JobPart& part : parts) {
    PartReader& reader = readers.emplace_back(part, *this);
    for (std::size_t place = 0; place < part.job.gpus.size(); ++place)
      gpus.push_back(reader.read_gpu(Source{static_cast<std::uint8_t>(place)}));
  }
  const auto over_nodes = [&](Channel channel, Merge how, double Stat::* figure = &Stat::mean) {
    std::vector<Column> columns;
    std::vector<const Column*> each;
    columns.reserve(readers.size());
    each.reserve(readers.size());
    for (PartReader& reader : readers) each.push_back(&columns.emplace_back(reader.read(kHost, channel, figure)));
    return merge_columns(each, rows(), how);
  };
  cores = over_nodes(Channel::kCpuCores, Merge::kSum);
  allocated_cores = over_nodes(Channel::kCpuAllocatedCores, Merge::kSum);
  peak_memory = over_nodes(Channel::kMemoryUsed, Merge::kHighest, &Stat::max);
  memory_limit = over_nodes(Channel::kMemoryLimit, Merge::kHighest);
  readers.front().doubt_far_over(cores, allocated_cores, "CPU use, which is far over the cores allocated,");
  readers.front().doubt_far_over(peak_memory, memory_limit, "RAM, which is far over its limit,");
  read_rate = over_nodes(Channel::kIoRead, Merge::kSum);
  io_pressure = over_nodes(Channel::kIoPressure, Merge::kMean);
}

Weights Readings::between(std::size_t first, std::size_t last) const {
  Weights weights(rows());
  for (std::size_t row = first; row < last; ++row) weights[row] = seconds[row];
  return weights;
}

Column mean_over(const GpuSet& gpus, Column GpuReadings::* reading) { return merge_gpus(gpus, reading, Merge::kMean); }

Column highest_of(const GpuSet& gpus, Column GpuReadings::* reading) {
  return merge_gpus(gpus, reading, Merge::kHighest);
}

}  // namespace gpuyard
