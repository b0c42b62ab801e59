#include "insight/shape.h"

namespace gpuyard {
namespace {

// Creating a context and copying a model show as blips of about this load.
constexpr double kBlipPercent = 10;

/// More than the blips of a start.
bool did_real_work(const GpuReadings& gpu, const Thresholds& thresholds) {
  constexpr double kEnoughSeconds = 30;
  constexpr double kEnoughShare = 0.01;
  if (gpu.load.mean(gpu.held).value_or(0) >= thresholds.idle_load_percent) return true;
  // A card that draws most of its power is at work, whatever its load says.
  if (gpu.power.median(gpu.held) > 0.6 * gpu.power_limit.median(gpu.held).value_or(HUGE_VAL)) return true;
  const Weights busy = gpu.load.where(gpu.held, [](double load) { return load > kBlipPercent; });
  const double worked = total(busy) * gpu.load.mean(busy).value_or(0) / 100;
  return rows_in(busy) >= 3 && worked >= std::min(kEnoughSeconds, kEnoughShare * total(gpu.held));
}

bool holds_a_model(const GpuReadings& gpu) { return gpu.peak_memory.peak(gpu.held) >= (1_GiB).real(); }

/// A starved job can run a step so seldom that its mean is about 0.
bool stirs_now_and_then(const GpuReadings& gpu, const Thresholds& thresholds) {
  constexpr std::size_t kFewestStirs = 5;
  return holds_a_model(gpu) &&
         rows_in(gpu.peak_load.where(gpu.held, [&](double load) { return load > thresholds.idle_load_percent; })) >=
             kFewestStirs;
}

/// The first row of work, and the one after its last. From each end it takes the stretch that lies furthest below
/// `low`, so that blips do not end a start-up, and no stretch that holds more than a sliver of the work.
std::pair<std::size_t, std::size_t> find_work(const Column& load, const Weights& held, double low,
                                              const Thresholds& thresholds) {
  constexpr double kSliver = 0.1;
  const std::size_t rows = held.size();
  const double floor = std::min(thresholds.idle_load_percent, load.peak(held).value_or(0) / 4);
  std::vector<double> done{0};
  for (std::size_t row = 0; row < rows; ++row)
    done.push_back(done.back() + (held[row] * std::max(0.0, load[row].value_or(0) - floor)));
  std::size_t earliest_end = rows;
  std::size_t latest_start = 0;
  if (done.back() <= 0) return {latest_start, earliest_end};
  while (done[latest_start + 1] <= kSliver * done.back()) ++latest_start;
  while (done[earliest_end - 1] >= (1 - kSliver) * done.back()) --earliest_end;

  Weights core(rows);
  for (std::size_t row = latest_start; row < earliest_end; ++row) core[row] = held[row];
  const double level = std::min(low, load.mean(core).value_or(0) / 4);
  std::vector<double> surplus{0};
  for (std::size_t row = 0; row < rows; ++row)
    surplus.push_back(surplus.back() + (held[row] * (load[row].value_or(0) - level)));
  const auto at = [&](std::size_t row) { return surplus.begin() + static_cast<std::ptrdiff_t>(row); };
  return {std::min_element(at(0), at(latest_start + 1)) - at(0),
          std::max_element(at(earliest_end), surplus.end()) - at(0)};
}

/// Checkpoints and validation passes: dips with long work between them. Frequent dips are how a starved GPU looks,
/// and a very long one is a finding of its own.
Weights find_pauses(const Column& load, const Weights& span, const Thresholds& thresholds) {
  constexpr double kLongestShare = 0.2;
  constexpr double kAlwaysShortSeconds = 300;
  constexpr double kFewestRowsBetween = 5;
  constexpr double kFewPauses = 4;  // More are pauses only if half a minute of work lies between them.

  const double middle = load.mean(span).value_or(0);
  const double level = load.mean(load.where(span, [&](double value) { return value >= middle; })).value_or(0);
  const double deep = std::min(0.7 * level, level - 25);
  Weights dips = load.where(span, [&](double value) { return value < deep; });
  const double whole = total(span);
  double count = 0;
  for (auto next = dips.begin(); next != dips.end();) {
    const auto first = std::find_if(next, dips.end(), [](double weight) { return weight > 0; });
    next = std::find(first, dips.end(), 0.0);
    count += first == next ? 0 : 1;
    if (total({first, next}) > std::max(kAlwaysShortSeconds, kLongestShare * whole)) std::fill(first, next, 0.0);
  }
  const bool are_rare = static_cast<double>(rows_in(span) - rows_in(dips)) >= kFewestRowsBetween * count &&
                        whole - total(dips) >= count * (count <= kFewPauses ? 5 : 30);
  return are_rare && 100 * total(dips) <= thresholds.pause_share_percent * whole ? dips : Weights(span.size());
}

/// Idle stretches in which the GPUs' memory was given back, so one program had ended and the next began.
std::vector<std::pair<std::size_t, std::size_t>> find_restarts(const GpuSet& gpus, const Column& busiest,
                                                               const Weights& span) {
  const Column memory = highest_of(gpus, &GpuReadings::peak_memory);
  const double emptied = std::min((1_GiB).real(), memory.peak(span).value_or(0) / 10);
  auto gaps = runs_in(busiest.where(span, [](double load) { return load <= kBlipPercent; }));
  std::erase_if(gaps, [&](const auto& gap) {
    for (std::size_t row = gap.first; row < gap.second; ++row) {
      if (memory[row].value_or(HUGE_VAL) < emptied) return false;
    }
    return true;
  });
  // A single one is a step of a script, which is judged as any slow stretch is.
  if (gaps.size() < 2) gaps.clear();
  return gaps;
}

}  // namespace

Shape::Shape(const Readings& readings, const Thresholds& thresholds)
    : start_up(readings.rows()), steady(start_up), pauses(start_up), tail(start_up) {
  for (const GpuReadings& gpu : readings.gpus) {
    if (rows_in(gpu.held) >= thresholds.fewest_samples)
      (did_real_work(gpu, thresholds) ? working : unused).push_back(&gpu);
  }
  if (working.empty() &&
      std::ranges::any_of(unused, [&](const GpuReadings* gpu) { return stirs_now_and_then(*gpu, thresholds); })) {
    std::ranges::copy_if(unused, std::back_inserter(working),
                         [](const GpuReadings* gpu) { return holds_a_model(*gpu); });
    std::erase_if(unused, [](const GpuReadings* gpu) { return holds_a_model(*gpu); });
  }
  if (working.empty()) return;
  load = mean_over(working, &GpuReadings::load);
  const Column busiest = highest_of(working, &GpuReadings::load);
  const Weights held = load.known(readings.seconds);
  auto [first, last] = find_work(busiest, held, kBlipPercent, thresholds);
  // A start has blips, but an end that keeps stirring is work that has slowed to a crawl.
  if (busiest.mean(readings.between(last, readings.rows())) > 1.3 * thresholds.idle_load_percent)
    last = find_work(busiest, held, thresholds.idle_load_percent / 2, thresholds).second;
  start_up = load.known(readings.between(0, first));
  tail = load.known(readings.between(last, readings.rows()));
  steady = load.known(readings.between(first, last));
  for (const auto& [from, to] : find_restarts(working, busiest, steady)) {
    for (std::size_t row = from; row < to; ++row) std::swap(start_up[row], steady[row]);
    ++runs;
  }
  pauses = find_pauses(load, steady, thresholds);
  for (std::size_t row = 0; row < steady.size(); ++row) steady[row] -= pauses[row];
}

}  // namespace gpuyard
