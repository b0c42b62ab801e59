#include "formats/logs/columns.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "formats/logs/lines.h"

namespace gpuyard {
namespace {

struct Spelling {
  std::string_view names;  // The preferred one first.
  Role role;
  Channel channel{};
  double scale = 1;
};

constexpr double kMebibyte = (1_MiB).real();

// Beside the names in kChannels. `clocks_throttle_reasons` is the older name of `clocks_event_reasons`.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"time timestamp datetime", Role::kTime},
    {"date", Role::kDate},
    {"duration_seconds", Role::kDuration},
    {"node hostname host", Role::kNode},
    {"gpu index gpu_index gpu_id", Role::kGpu},
    {"gpu_uuid uuid", Role::kUuid},
    {"pci.bus_id gpu_bus_id pci.bus serial gpu_serial", Role::kOtherId},
    {"gpu_name name", Role::kName},
    {"gpu_label", Role::kLabel},
    {"gpu_booking", Role::kShare},
    {"gpu_shared", Role::kShared},
    {"gpu_simulated", Role::kSimulated},
    {"job_kind", Role::kKind},
    {"job_running", Role::kRunning},
    {"job_requested_resources", Role::kRequested},
    {"job_oom_kills", Role::kOomKills},
    {"job_number", Role::kJobId},
    {"job_state", Role::kState},
    {"job_exit_code", Role::kExitCode},
    {"job_signal", Role::kSignal},
    {"job_is_run", Role::kIsRun},
    {"job_node_count", Role::kNodeCount},
    {"gpu_card_memory_bytes", Role::kCardMemory},
    {"job_events", Role::kEvents},
    {"job_wrong_gpus", Role::kWrongGpus},
    {"utilization.gpu sm", Role::kReading, Channel::kGpuUtilization},
    {"memory.used fb", Role::kReading, Channel::kGpuMemoryUsed, kMebibyte},
    {"memory.total", Role::kReading, Channel::kGpuMemoryLimit, kMebibyte},
    {"memory.free", Role::kFreeMemory, Channel::kGpuMemoryLimit, kMebibyte},
    {"power.draw power.draw.average power.draw.instant pwr", Role::kReading, Channel::kGpuPower},
    {"enforced.power.limit power.limit power.default_limit", Role::kReading, Channel::kGpuPowerLimit},
    {"temperature.gpu gtemp temp", Role::kReading, Channel::kGpuTemperature},
    {"clocks.current.sm clocks.sm clocks.current.graphics clocks.gr pclk", Role::kReading, Channel::kGpuSmClock},
    {"rxpci", Role::kReading, Channel::kPcieToGpu, 1e6},
    {"txpci", Role::kReading, Channel::kPcieFromGpu, 1e6},
    {"smutil", Role::kReading, Channel::kGpuSmActivity},
    {"mmaact", Role::kReading, Channel::kGpuTensorActivity},
    {"dram", Role::kReading, Channel::kGpuDramActivity},
    {"pviol", Role::kReading, Channel::kThrottledByPower},
    {"clocks_event_reasons.active", Role::kThrottleMask},
    {"clocks_event_reasons.sw_power_cap", Role::kThrottleFlag, Channel::kThrottledByPower},
    {"clocks_event_reasons.hw_thermal_slowdown clocks_event_reasons.sw_thermal_slowdown tviol", Role::kThrottleFlag,
     Channel::kThrottledByHeat},
    {"clocks_event_reasons.hw_power_brake_slowdown", Role::kThrottleFlag, Channel::kThrottledByHardware},
    {"clocks_event_reasons.hw_slowdown", Role::kSlowdownFlag, Channel::kThrottledByHardware},
});

/// nvidia-smi's other fields and families of fields, which no finding uses.
constexpr std::string_view kUselessFields =
    "utilization_memory utilization_encoder utilization_decoder utilization_jpeg utilization_ofa memory_reserved "
    "temperature_memory temperature_gpu_tlimit power_management power_min_limit power_max_limit module pstate fan "
    "clocks pci pcie ecc encoder retired remapped driver vbios inforom display persistence accounting compute mig gom "
    "count mtemp mem enc dec jpg ofa mclk bar1 ccpm sbecc dbecc gract smocc intutil hmmaat immaat dmmaat fp64 fp32 "
    "fp16 pcirx pcitx nvlrx nvltx";

std::string plain_name(std::string_view name) {
  std::string plain;
  for (const char letter : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      plain += letter;
    } else if (!plain.empty() && !plain.ends_with('_')) {
      plain += '_';
    }
  }
  if (plain.ends_with('_')) plain.pop_back();
  constexpr std::string_view kOlder = "clocks_throttle";
  return plain.starts_with(kOlder) ? "clocks_event" + plain.substr(kOlder.size()) : plain;
}

using Dictionary = std::vector<std::pair<std::string, LogColumn>>;

const Dictionary& dictionary() {
  static const Dictionary known = [] {
    Dictionary all;
    const auto add = [&](const std::string& name, Role role, Channel channel, double scale) {
      all.push_back({plain_name(name), {name, role, channel, scale, all.size()}});
    };
    for (const ChannelInfo& channel : kChannels) {
      for (const auto& [suffix, role] :
           {std::pair{"", Role::kReading}, {"_min", Role::kLowest}, {"_max", Role::kHighest}})
        add(std::string{channel.column} + suffix, role, channel.channel, 1);
    }
    for (const Spelling& spelling : kSpellings) {
      for (const std::string_view name : split(spelling.names, ' '))
        add(std::string{name}, spelling.role, spelling.channel, spelling.scale);
    }
    return all;
  }();
  return known;
}

bool is_useless(const std::string& plain) {
  static const auto fields = split(kUselessFields, ' ');
  return plain.empty() || std::ranges::any_of(fields, [&](std::string_view field) {
           return plain.starts_with(field) && (plain.size() == field.size() || plain[field.size()] == '_');
         });
}

bool tell_the_same(const LogColumn& one, const LogColumn& other) {
  return one.role == other.role && one.channel == other.channel && one.role < Role::kThrottleFlag;
}

}  // namespace

std::optional<double> unit_scale(Channel channel, std::string_view unit) {
  const std::string_view column = info(channel).column;
  std::string lower = lower_case(unit);
  std::erase(lower, ' ');
  if (column.ends_with("_per_second") && lower.ends_with("/s")) lower.resize(lower.size() - 2);
  if (column.find("_bytes") != std::string_view::npos) {
    // dmon, and people after it, write MB for the MiB that the driver counts a GPU's memory in.
    if (lower == "mb" && column.starts_with("gpu_memory")) return kMebibyte;
    const auto size = parse_size("1 " + (lower == "bytes" ? "" : lower));
    return size ? std::optional{size->real()} : std::nullopt;
  }
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"%", "_percent"}, {"w", "_watts"}, {"c", "_celsius"}, {"°c", "_celsius"}, {"mhz", "_megahertz"}});
  for (const auto& [symbol, ending] : kUnits) {
    if (lower == symbol && column.ends_with(ending)) return 1;
  }
  return std::nullopt;
}

LogColumn column_named(std::string_view name) {
  const bool has_unit = name.ends_with(']') || name.ends_with(')');
  const std::size_t bracket = has_unit ? std::min(name.find_last_of("[("), name.size()) : name.size();
  const std::string plain = plain_name(name.substr(0, bracket));
  const auto found = std::ranges::find(dictionary(), plain, &Dictionary::value_type::first);
  if (found == dictionary().end()) return {std::string{name}, is_useless(plain) ? Role::kUseless : Role::kUnknown};
  LogColumn column = found->second;
  if (bracket == name.size() || column.role < Role::kReading || column.role > Role::kHighest) return column;
  const std::string_view unit = trim(name.substr(bracket + 1, name.find_first_of("])", bracket) - bracket - 1));
  const auto scale = unit_scale(column.channel, unit);
  if (!scale) refuse("{} is no unit of {}: correct the header", quote(unit), column.name);
  column.scale = *scale;
  return column;
}

Layout::Layout(std::vector<LogColumn> named, char separator_used)
    : columns(std::move(named)), separator(separator_used) {
  for (std::size_t at = 0; at < columns.size(); ++at) {
    LogColumn& column = columns[at];
    for (const LogColumn& other : columns) {
      if (&other == &column || !tell_the_same(column, other)) continue;
      if (other.rank == column.rank)
        refuse("two columns are named {}: name each with --columns, and write - for the one to skip", column.name);
      if (other.rank < column.rank) column.role = Role::kUseless;
    }
    if (column.role < Role::kReading) {
      places_.at(static_cast<std::size_t>(column.role)) = at;
    } else if (column.role == Role::kThrottleMask) {
      channels.insert(channels.end(),
                      {Channel::kThrottledByPower, Channel::kThrottledByHeat, Channel::kThrottledByHardware});
    } else if (column.role < Role::kUseless) {
      channels.push_back(column.channel);
    }
  }
  std::ranges::sort(channels);
  channels.erase(std::ranges::unique(channels).begin(), channels.end());
}

std::optional<Layout> Layout::of_header(std::string_view line, std::size_t fewest) {
  if (line.starts_with('#')) line.remove_prefix(1);
  std::optional<Layout> best;
  std::vector<std::string_view> cells;
  for (const char separator : kSeparators) {
    // Names with spaces in them are not to be taken apart.
    if (separator == ' ' && best && best->columns.size() > 1) break;
    split_cells(line, separator, cells);
    if (cells.size() > kMostLogColumns) refuse("has {} columns; the limit is {}", cells.size(), kMostLogColumns);
    std::vector<LogColumn> named;
    named.reserve(cells.size());
    for (const std::string_view cell : cells) named.push_back(column_named(cell));
    const auto known = static_cast<std::size_t>(
        std::ranges::count_if(named, [](const LogColumn& column) { return column.role < Role::kUseless; }));
    // A sentence may well have `GPU` and `time` in it.
    const auto unknown = static_cast<std::size_t>(std::ranges::count(named, Role::kUnknown, &LogColumn::role));
    if (known < fewest || (separator == ' ' && 3 * unknown > named.size())) continue;
    best.emplace(std::move(named), separator);
    fewest = known + 1;
  }
  return best;
}

std::vector<std::string> Layout::unknown_names() const {
  std::vector<std::string> names;
  for (const LogColumn& column : columns) {
    if (column.role == Role::kUnknown) names.push_back(quote(column.name));
  }
  return names;
}

std::vector<LogColumn> columns_listed(std::string_view list) {
  std::vector<std::string_view> cells;
  split_cells(list, ',', cells);
  if (cells.size() > kMostLogColumns) refuse("--columns names {}; the limit is {}", cells.size(), kMostLogColumns);
  std::vector<LogColumn> named;
  for (const std::string_view cell : cells) {
    if (named.emplace_back(column_named(cell)).role != Role::kUnknown) continue;
    std::vector<std::string_view> known;
    for (const auto& entry : dictionary()) known.emplace_back(entry.second.name);
    refuse("--columns: {} is not known. Did you mean {}? Write - for a column to skip", quote(cell),
           nearest(lower_case(cell), known));
  }
  return named;
}

}  // namespace gpuyard
