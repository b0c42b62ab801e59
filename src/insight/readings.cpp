#include "insight/readings.h"

#include "model/report.h"

#include <bitset>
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
    for (const Row& row : part.series) {
      for (const Cells::Cell& cell : row.cells.all()) channels_.set(raw(cell.channel));
    }
  }

  [[nodiscard]] bool has(Channel channel) const { return channels_[raw(channel)]; }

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
    doubt(impossible, info(channel).column, channel == Channel::kGpuUtilization ? kStrayLoads : kStrayOthers);
    return column;
  }

  GpuReadings read_gpu(Source source) {
    const JobGpu& gpu = part_.job.gpus[raw(source)];
    GpuReadings found{.place = static_cast<int>(readings_.gpus.size()),
                      .node = part_.job.node,
                      .label = gpu_label(gpu.index, gpu.mig_slot),
                      .is_part = gpu.is_part(),
                      .card_memory = real(gpu.usable_memory),
                      .load = read(source, Channel::kGpuUtilization),
                      .peak_load = read(source, Channel::kGpuUtilization, &Stat::max),
                      .peak_memory = read(source, Channel::kGpuMemoryUsed, &Stat::max),
                      .memory_limit = read(source, Channel::kGpuMemoryLimit),
                      .sm_activity = read(source, Channel::kGpuSmActivity),
                      .heat_throttle = read(source, Channel::kThrottledByHeat),
                      .brake_throttle = read(source, Channel::kThrottledByHardware),
                      .of_card = read(source, Channel::kGpuCardFigures),
                      .contended = read(source, Channel::kGpuContended),
                      .intruders_load = read(source, Channel::kGpuIntrudersUtilization),
                      .intruders_memory = read(source, Channel::kGpuIntrudersMemory),
                      .host_work = read(source, Channel::kGpuRankHostWork)};
    find_booked_rows(source, found);
    // A MIG instance has no load of its own.
    found.load_is_activity = !found.load.mean(readings_.seconds) && found.sm_activity.mean(readings_.seconds);
    if (found.load_is_activity) found.load = found.peak_load = std::exchange(found.sm_activity, {});
    if (const WallTime last = part_.job.start + part_.job.elapsed;
        !gpu.holds.empty() && gpu.holds.back().to.value_or(last) >= last)
      found.seconds_idle = to_seconds(gpu.idle_at(last).value_or(0s));
    // What has an intruder's work in it is not the job's.
    const auto is_contended = [&](std::size_t row) { return found.contended[row].value_or(0) > kMostOfARow; };
    const auto is_mixed = [&](std::size_t row) {
      return is_contended(row) && found.of_card[row].value_or(0) > kMostOfARow;
    };
    for (Column* column : {&found.load, &found.peak_load, &found.peak_memory, &found.sm_activity})
      column->drop(is_mixed);
    found.held = found.load.known(readings_.seconds);
    if (found.is_part) return found;
    // The driver's own reserve is in some figures and not in others.
    constexpr double kLeeway = 1.1;
    const std::size_t over = found.peak_memory.drop([&](std::size_t row) {
      return found.peak_memory[row].value_or(0) > kLeeway * found.memory_limit[row].value_or(HUGE_VAL);
    });
    doubt(over, "GPU memory, which is over its limit,", kStrayOthers);
    const bool had_intruder = found.contended.peak(readings_.seconds).value_or(0) > 0;
    if (gpu.mig_slot || (gpu.shared && !had_intruder)) return found;
    found.power = read(source, Channel::kGpuPower);
    found.power_limit = read(source, Channel::kGpuPowerLimit);
    found.to_gpu = read(source, Channel::kPcieToGpu);
    found.from_gpu = read(source, Channel::kPcieFromGpu);
    const auto has_others_work = [&](std::size_t row) { return is_contended(row) && found.intruders_load[row] != 0.0; };
    for (Column* column : {&found.power, &found.to_gpu, &found.from_gpu}) column->drop(has_others_work);
    return found;
  }

 private:
  // The shares of a column's rows that may be impossible. Every verdict rests on load, and can do without the rest.
  static constexpr double kStrayLoads = 0.05;
  static constexpr double kStrayOthers = 0.5;
  static constexpr double kMostOfARow = 50;

  /// A row has a GPU's memory limit for as long as the job has the GPU, whether or not that answers.
  void find_booked_rows(Source source, GpuReadings& gpu) const {
    gpu.booked.resize(rows_.size());
    gpu.fell_silent = true;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      if (rows_[row] == nullptr) continue;
      const auto cells = std::ranges::count(rows_[row]->cells.all(), source, &Cells::Cell::source);
      if (cells == 0) continue;
      gpu.booked[row] = readings_.seconds[row];
      gpu.fell_silent = cells == 1 && gpu.memory_limit[row];
    }
  }

  /// A stray value is dropped, but many say that the column is not what its name says.
  void doubt(std::size_t impossible, std::string_view reading, double most) {
    if (static_cast<double>(impossible) > most * static_cast<double>(rows_.size())) readings_.impossible = reading;
  }

  const JobPart& part_;
  Readings& readings_;
  std::vector<const Row*> rows_;
  std::bitset<kChannels.size()> channels_;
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
    if (std::ranges::none_of(readers, [&](const PartReader& reader) { return reader.has(channel); })) return Column{};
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
  read_rate = over_nodes(Channel::kIoRead, Merge::kSum);
  io_pressure = over_nodes(Channel::kIoPressure, Merge::kMean);
  using enum Channel;
  const auto sum = [&](Channel channel) { return over_nodes(channel, Merge::kSum); };
  main_threads = {sum(kMainThreadsRunning), sum(kMainThreadsWaiting), sum(kMainThreadsBlocked),
                  sum(kMainThreadsAsleep)};
  workers = {sum(kWorkersRunning), sum(kWorkersWaiting), sum(kWorkersBlocked), sum(kWorkersAsleep)};
  written_while_idle = sum(kIoWrittenWhileIdle);
  others_cores = sum(kCpuOthersCores);
  free_cores = sum(kCpuFreeCores);
  for (const auto& [kind, name] : names(Activity{}))
    activities.at(raw(kind)) = over_nodes(channel_of(kind), Merge::kMean);
}

bool GpuReadings::has_card_figures(const Weights& when) const {
  const Weights read = load.known(when);
  double seconds = 0;
  for (std::size_t row = 0; row < read.size(); ++row) seconds += read[row] * of_card[row].value_or(0) / 100;
  return seconds > 0 && seconds >= kCardFiguresWorthAMark * total(read);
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
