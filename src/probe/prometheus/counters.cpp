#include "probe/prometheus/counters.h"

#include <map>

namespace gpuyard {
namespace {

enum class Use { kClock, kCounter, kGauge, kPeak };

struct FigureInfo {
  std::string_view name;
  Use use;
  bool in_reports;
  Channel channel{};
  std::size_t clock = 0;  // Of a counter: the seconds in which it grew.
  double scale = 1;
};

constexpr std::size_t kElapsed = 0;
constexpr std::size_t kMemoryRead = 1;
constexpr std::size_t kHeld = 2;
constexpr std::size_t kLoadRead = 3;
constexpr std::size_t kGpuMemoryRead = 4;
constexpr std::size_t kPowerRead = 34;
constexpr std::size_t kPcieRead = 35;
constexpr std::size_t kSmRead = 36;
constexpr std::string_view kJobPrefix = "gpuyard_job_";

// The places are stored with running jobs, so a new figure belongs in the table of channels, whose figures follow
// these. A peak comes after its channel's counter.
// clang-format off
constexpr auto kOwnFigures = std::to_array<FigureInfo>({
    {"elapsed_seconds_total",                Use::kClock,   true},
    {"memory_sampled_seconds_total",         Use::kClock,   true},
    {"gpu_allocated_seconds_total",          Use::kClock,   true},
    {"gpu_sampled_seconds_total",            Use::kClock,   true},
    {"gpu_memory_sampled_seconds_total",     Use::kClock,   false},
    {"cpu_seconds_total",                    Use::kCounter, true,  Channel::kCpuCores,            kElapsed},
    {"cpu_peak_cores",                       Use::kPeak,    true,  Channel::kCpuCores},
    {"cpu_allocated_cores",                  Use::kGauge,   true,  Channel::kCpuAllocatedCores},
    {"memory_byte_seconds_total",            Use::kCounter, true,  Channel::kMemoryUsed,          kMemoryRead},
    {"memory_peak_bytes",                    Use::kPeak,    true,  Channel::kMemoryUsed},
    {"memory_limit_bytes",                   Use::kGauge,   true,  Channel::kMemoryLimit},
    {"io_read_bytes_total",                  Use::kCounter, true,  Channel::kIoRead,              kElapsed},
    {"io_written_bytes_total",               Use::kCounter, true,  Channel::kIoWritten,           kElapsed},
    {"pressure_seconds_total:cpu",           Use::kCounter, true,  Channel::kCpuPressure,         kElapsed, 100},
    {"pressure_seconds_total:memory",        Use::kCounter, true,  Channel::kMemoryPressure,      kElapsed, 100},
    {"pressure_seconds_total:io",            Use::kCounter, true,  Channel::kIoPressure,          kElapsed, 100},
    {"gpu_busy_seconds_total",               Use::kCounter, true,  Channel::kGpuUtilization,      kLoadRead, 100},
    {"gpu_memory_byte_seconds_total",        Use::kCounter, false, Channel::kGpuMemoryUsed,       kGpuMemoryRead},
    {"gpu_memory_peak_bytes",                Use::kPeak,    true,  Channel::kGpuMemoryUsed},
    {"gpu_memory_limit_bytes",               Use::kGauge,   false, Channel::kGpuMemoryLimit},
    {"gpu_energy_joules_total",              Use::kCounter, true,  Channel::kGpuPower,            kHeld},
    {"gpu_power_limit_watts",                Use::kGauge,   false, Channel::kGpuPowerLimit},
    {"gpu_pcie_to_gpu_bytes_total",          Use::kCounter, true,  Channel::kPcieToGpu,           kPcieRead},
    {"gpu_pcie_from_gpu_bytes_total",        Use::kCounter, true,  Channel::kPcieFromGpu,         kPcieRead},
    {"gpu_nvlink_to_gpu_bytes_total",        Use::kCounter, false, Channel::kNvlinkToGpu,         kPcieRead},
    {"gpu_nvlink_from_gpu_bytes_total",      Use::kCounter, false, Channel::kNvlinkFromGpu,       kPcieRead},
    {"gpu_temperature_celsius",              Use::kGauge,   false, Channel::kGpuTemperature},
    {"gpu_sm_clock_hertz",                   Use::kGauge,   false, Channel::kGpuSmClock,          kElapsed, 1e-6},
    {"gpu_sm_active_seconds_total",          Use::kCounter, true,  Channel::kGpuSmActivity,       kSmRead, 100},
    {"gpu_tensor_active_seconds_total",      Use::kCounter, false, Channel::kGpuTensorActivity,   kSmRead, 100},
    {"gpu_dram_active_seconds_total",        Use::kCounter, false, Channel::kGpuDramActivity,     kSmRead, 100},
    {"gpu_throttled_seconds_total:power",    Use::kCounter, false, Channel::kThrottledByPower,    kPowerRead, 100},
    {"gpu_throttled_seconds_total:heat",     Use::kCounter, false, Channel::kThrottledByHeat,     kPowerRead, 100},
    {"gpu_throttled_seconds_total:hardware", Use::kCounter, false, Channel::kThrottledByHardware, kPowerRead, 100},
    {"gpu_power_sampled_seconds_total",      Use::kClock,   true},
    {"gpu_pcie_sampled_seconds_total",       Use::kClock,   true},
    {"gpu_sm_sampled_seconds_total",         Use::kClock,   true},
    {"gpu_power_sampled_joules_total",       Use::kCounter, true,  Channel::kGpuPower,            kPowerRead},
});
// clang-format on

constexpr std::size_t kFigureCount = [] {
  std::size_t count = kOwnFigures.size();
  for (const ChannelInfo& known : kChannels)
    count += (known.counter.family.empty() ? 0U : 1U) + (introduces_clock(known) ? 1U : 0U);
  return count;
}();

/// Those above, then the counters that the table of channels names, each after its clock.
constexpr auto kFigures = [] {
  std::array<FigureInfo, kFigureCount> figures{};
  std::ranges::copy(kOwnFigures, figures.begin());
  std::size_t next = kOwnFigures.size();
  std::size_t clock = kElapsed;
  for (const ChannelInfo& known : kChannels) {
    const ChannelCounter& counter = known.counter;
    if (counter.family.empty()) continue;
    if (counter.clock.family.empty()) clock = known.of_gpu ? kHeld : kElapsed;
    if (introduces_clock(known)) {
      clock = next++;
      figures.at(clock) = {counter.clock.family.substr(kJobPrefix.size()), Use::kClock, counter.in_reports};
    }
    const double scale = known.column.ends_with("_percent") ? 100 : 1;
    figures.at(next++) = {
        counter.family.substr(kJobPrefix.size()), Use::kCounter, counter.in_reports, known.channel, clock, scale};
  }
  return figures;
}();

constexpr std::size_t place_named(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(kFigures, name, &FigureInfo::name) - kFigures.begin());
}

static_assert(kPowerRead == place_named("gpu_power_sampled_seconds_total"));
constexpr std::size_t kBusy = place_named("gpu_busy_seconds_total");
constexpr std::size_t kGpuMemory = place_named("gpu_memory_byte_seconds_total");
constexpr std::size_t kEnergy = place_named("gpu_energy_joules_total");
constexpr std::size_t kOfCard = place_named("gpu_card_figures_seconds_total");
constexpr std::size_t kContended = place_named("gpu_contended_seconds_total");
constexpr std::size_t kIntrudersLoadRead = place_named("gpu_intruders_sampled_seconds_total");
constexpr std::size_t kIntrudersMemoryRead = place_named("gpu_intruders_memory_sampled_seconds_total");
constexpr std::size_t kIntrudersBusy = place_named("gpu_intruders_busy_seconds_total");
constexpr std::size_t kIntrudersMemory = place_named("gpu_intruders_memory_byte_seconds_total");

/// In seconds. The metrics have six decimals, and VictoriaMetrics keeps twelve digits.
constexpr double kShortestReading = 1e-4;

/// By the family's whole name, with any `:REASON`.
const std::map<std::string, std::size_t, std::less<>>& figure_places() {
  static const auto* const kPlaces = [] {
    auto* places = new std::map<std::string, std::size_t, std::less<>>;  // Threads may outlive the statics.
    for (const FigureInfo& figure : kFigures)
      places->emplace(fmt::format("{}{}", kJobPrefix, figure.name), places->size());
    return places;
  }();
  return *kPlaces;
}

std::size_t slot_of(Source source) { return source == kHost ? 0 : std::size_t{raw(source)} + 1; }
Source source_of(std::size_t slot) { return slot == 0 ? kHost : Source{static_cast<std::uint8_t>(slot - 1)}; }

}  // namespace

std::vector<std::string_view> Counters::families(Detail detail) {
  std::vector<std::string_view> names;
  for (const auto& [name, place] : figure_places()) {
    if (detail == Detail::kAll || kFigures.at(place).in_reports)
      names.push_back(std::string_view{name}.substr(0, name.find(':')));
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::optional<Counters::Figure> Counters::figure_of(const TimeSeries& series) {
  std::string name{series.family()};
  for (const std::string_view label : {"reason", "resource"}) {
    if (const std::string_view value = series.label(label); !value.empty()) name.append(":").append(value);
  }
  const auto found = figure_places().find(name);
  if (found == figure_places().end()) return std::nullopt;
  return Figure{static_cast<std::uint8_t>(found->second)};
}

void Counters::set(Source source, Figure figure, double value) {
  const std::size_t slot = slot_of(source);
  sources_.resize(std::max(sources_.size(), slot + 1));
  sources_[slot].resize(kFigures.size());
  // A job whose user or partition was learnt late has its figures twice.
  sources_[slot][raw(figure)] = std::max(value, sources_[slot][raw(figure)].value_or(0));
}

std::optional<double> Counters::at(std::size_t slot, std::size_t figure) const {
  return slot < sources_.size() && figure < sources_[slot].size() ? sources_[slot][figure] : std::nullopt;
}

std::optional<double> Counters::get(Source source, std::string_view name) const {
  return at(slot_of(source), place_named(name));
}

Duration Counters::elapsed() const { return from_seconds(at(0, kElapsed).value_or(0)); }

double Counters::growth(const Counters& before, std::size_t slot, std::size_t figure) const {
  return at(slot, figure).value_or(0) - before.at(slot, figure).value_or(0);
}

/// A counter also stands still while there is no reading, and only its own clock tells that from a reading of 0.
/// Scrapes that lack that clock have the load's, or on a MIG instance none but the time for which it was held.
std::size_t Counters::clock_of(const Counters& before, std::size_t slot, std::size_t counter) const {
  const std::size_t own = kFigures.at(counter).clock;
  // The intruders' counters begin with the first intruder, and mean 0 for the time before.
  if ((counter == kIntrudersBusy || counter == kIntrudersMemory) && !before.at(slot, kContended)) return kHeld;
  if (own < kLoadRead || (at(slot, own) && (before.at(slot, own) || !before.at(slot, counter)))) return own;
  return at(slot, kLoadRead) ? kLoadRead : kHeld;
}

std::optional<Stat> Counters::rate(const Counters& before, std::size_t slot, std::size_t counter) const {
  const FigureInfo& figure = kFigures.at(counter);
  // The energy stands in for readings of power only where there are none.
  if (counter == kEnergy && at(slot, kPowerRead)) return std::nullopt;
  const double seconds = growth(before, slot, clock_of(before, slot, counter));
  const double amount = growth(before, slot, counter);
  // A counter steps back when a daemon that crashed resumes from its last save.
  if (seconds < kShortestReading || amount < 0) return std::nullopt;
  double mean = figure.scale * amount / seconds;
  if (info(figure.channel).column.ends_with("_percent")) mean = std::min(mean, 100.0);
  // CPU time that was spent unseen arrives all at once. The next figure is the node's own peak.
  if (figure.channel == Channel::kCpuCores) mean = std::min(mean, at(slot, counter + 1).value_or(mean));
  return Stat{mean, mean, mean, std::min(seconds, to_seconds(elapsed() - before.elapsed()))};
}

/// Whether, since `before`, the node watched the host for most of the time, or had any reading of the GPU.
bool Counters::was_read(const Counters& before, std::size_t slot) const {
  constexpr double kLongestUsualGap = 10;
  if (slot == 0) {
    const double read = growth(before, slot, kMemoryRead);
    return !at(slot, kMemoryRead) || growth(before, slot, kElapsed) - read <= std::max(read, kLongestUsualGap);
  }
  constexpr std::array kReadings{kLoadRead, kGpuMemoryRead, kPowerRead, kPcieRead, kSmRead};
  return std::ranges::any_of(kReadings,
                             [&](std::size_t clock) { return growth(before, slot, clock) >= kShortestReading; });
}

/// A crash also sets counters back, but only by seconds, and makes none of that time an intruder's.
std::vector<Source> Counters::disowned_since(const Counters& before) const {
  std::vector<Source> sources;
  for (std::size_t slot = 1; slot < sources_.size(); ++slot) {
    const auto of_card = before.at(slot, kOfCard);
    const auto now = at(slot, kOfCard);
    if (of_card && now && *now < *of_card / 2 && at(slot, kContended) >= *of_card - kShortestReading)
      sources.push_back(source_of(slot));
  }
  return sources;
}

/// What `disown` does to a node's totals.
void Counters::disown(Source source) {
  std::vector<std::optional<double>>& figures = sources_[slot_of(source)];
  figures.resize(kFigures.size());
  figures[kContended] = std::exchange(figures[kOfCard], 0);
  figures[kIntrudersLoadRead] = figures[kLoadRead];
  figures[kIntrudersBusy] = std::exchange(figures[kBusy], 0);
  figures[kIntrudersMemoryRead] = std::exchange(figures[kGpuMemoryRead], std::nullopt);
  figures[kIntrudersMemory] = figures[kGpuMemory];
  figures[kSmRead].reset();
  for (std::size_t place = 0; place < kFigures.size(); ++place) {
    const FigureInfo& figure = kFigures.at(place);
    if (figure.channel == Channel::kGpuMemoryUsed || figure.clock == kSmRead) figures[place].reset();
  }
}

void Counters::fill(const Counters& before, std::size_t slot, Row& row) const {
  const Source source = source_of(slot);
  const bool is_read = was_read(before, slot);
  for (std::size_t place = 0; place < kFigures.size(); ++place) {
    const FigureInfo& figure = kFigures.at(place);
    const auto value = at(slot, place);
    if (!value) continue;
    // A query gives a gauge for a while after its last reading. A limit needs no reading.
    if (figure.use == Use::kGauge && (is_read || slot == 0 || figure.channel == Channel::kGpuMemoryLimit))
      row.set(source, figure.channel, *value * figure.scale);
    if (figure.use == Use::kPeak && value > before.at(slot, place)) {
      const double mean = row.cells.mean(source, figure.channel).value_or(*value);
      row.cells.merge(source, figure.channel, {mean, mean, *value, 0});
    }
    if (figure.use != Use::kCounter || (!is_read && (slot > 0 || figure.clock == kElapsed))) continue;
    if (const auto stat = rate(before, slot, place)) row.cells.merge(source, figure.channel, *stat);
  }
}

Row Counters::since(Counters before, WallTime job_start) const {
  for (const Source source : disowned_since(before)) before.disown(source);
  Row row{job_start + before.elapsed(), job_start + elapsed()};
  for (std::size_t slot = 0; slot < sources_.size(); ++slot) {
    if (slot == 0 || growth(before, slot, kHeld) >= kShortestReading) fill(before, slot, row);
  }
  return row;
}

}  // namespace gpuyard
