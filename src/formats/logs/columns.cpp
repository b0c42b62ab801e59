#include "formats/logs/columns.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "formats/logs/lines.h"
#include "formats/logs/times.h"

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
    // DCGM's: the short names of `dcgmi dmon`, the tags, and the fields without their DCGM_FI_.
    {"entity entity_id entityid", Role::kGpu},
    {"dev_uuid dev_gpu_uuid", Role::kUuid},
    {"dvnam dev_name dev_gpu_name modelname", Role::kName},
    {"gputl dev_gpu_util dev_gpu_util_ratio", Role::kReading, Channel::kGpuUtilization},
    {"gract gr_engine_active prof_gr_engine_active prof_gr_engine_util_ratio", Role::kReading, Channel::kGpuUtilization,
     100},
    {"smact sm_active prof_sm_active prof_sm_util_ratio", Role::kReading, Channel::kGpuSmActivity, 100},
    {"tenso tensor_active prof_pipe_tensor_active prof_tensor_util_ratio", Role::kReading, Channel::kGpuTensorActivity,
     100},
    {"drama dram_active prof_dram_active prof_dram_util_ratio", Role::kReading, Channel::kGpuDramActivity, 100},
    {"fbusd fb_used dev_fb_used", Role::kReading, Channel::kGpuMemoryUsed, kMebibyte},
    {"fbttl fb_total dev_fb_total", Role::kReading, Channel::kGpuMemoryLimit, kMebibyte},
    {"fbfre fb_free dev_fb_free", Role::kFreeMemory, Channel::kGpuMemoryLimit, kMebibyte},
    {"dev_power_usage dev_board_power_watts powinst dev_power_usage_instant dev_board_power_raw_watts", Role::kReading,
     Channel::kGpuPower},
    {"eplmt dev_enforced_power_limit dev_board_power_limit_enforced_watts pmlmt power_management_limit "
     "dev_power_mgmt_limit dev_board_power_limit_requested_watts",
     Role::kReading, Channel::kGpuPowerLimit},
    {"tmptr dev_gpu_temp dev_gpu_temp_celsius", Role::kReading, Channel::kGpuTemperature},
    {"smclk dev_sm_clock", Role::kReading, Channel::kGpuSmClock},
    {"pcie_rx_bytes prof_pcie_rx_bytes", Role::kReading, Channel::kPcieToGpu},
    {"pcie_tx_bytes prof_pcie_tx_bytes", Role::kReading, Channel::kPcieFromGpu},
    {"nvlink_rx_bytes prof_nvlink_rx_bytes", Role::kReading, Channel::kNvlinkToGpu},
    {"nvlink_tx_bytes prof_nvlink_tx_bytes", Role::kReading, Channel::kNvlinkFromGpu},
    {"dvcctr current_clock_throttle_reasons current_clocks_event_reasons dev_clock_throttle_reasons "
     "dev_clocks_event_reasons",
     Role::kThrottleMask},
});

/// nvidia-smi's and DCGM's other fields and families of fields, which no finding uses.
constexpr std::string_view kUselessFields =
    "utilization_memory utilization_encoder utilization_decoder utilization_jpeg utilization_ofa memory_reserved "
    "temperature_memory temperature_gpu_tlimit power_management power_min_limit power_max_limit module pstate fan "
    "clocks pci pcie ecc encoder retired remapped driver vbios inforom display persistence accounting compute mig gom "
    "count mtemp mem enc dec jpg ofa mclk bar1 ccpm sbecc dbecc smocc intutil hmmaat immaat dmmaat fp64 fp32 "
    "fp16 pcirx pcitx nvlrx nvltx mcutl fbrsv fbusp fp64a fp32a fp16a mmtmp mmclk totec dev prof";

/// DCGM writes these in capitals. nvidia-smi writes them small, and in other units.
constexpr auto kDcgmCapitals =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"PCIRX", "pcie_rx_bytes"},
                                                                  {"PCITX", "pcie_tx_bytes"},
                                                                  {"NVLRX", "nvlink_rx_bytes"},
                                                                  {"NVLTX", "nvlink_tx_bytes"}});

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
  for (const auto& [capitals, meaning] : kDcgmCapitals) {
    if (name == capitals) return std::string{meaning};
  }
  constexpr std::string_view kDcgmField = "dcgm_fi_";
  if (plain.starts_with(kDcgmField)) return plain.substr(kDcgmField.size());
  constexpr std::string_view kOlder = "clocks_throttle";
  return plain.starts_with(kOlder) ? "clocks_event" + plain.substr(kOlder.size()) : plain;
}

using Dictionary = std::map<std::string, LogColumn>;

const Dictionary& dictionary() {
  static const Dictionary known = [] {
    Dictionary all;
    const auto add = [&](const std::string& name, Role role, Channel channel, double scale) {
      all.emplace(plain_name(name), LogColumn{name, role, channel, scale, all.size()});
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
  return one.role == other.role && one.channel == other.channel && one.gpu == other.gpu &&
         one.role < Role::kThrottleFlag;
}

}  // namespace

std::optional<double> unit_scale(Channel channel, std::string_view unit) {
  const std::string_view column = info(channel).column;
  std::string lower = lower_case(unit);
  if (lower == "℃") lower = "c";
  // The degree sign comes in every encoding.
  std::erase_if(lower, [](char letter) { return letter == ' ' || (letter & 0x80) != 0; });
  if (column.ends_with("_per_second") && lower.ends_with("/s")) lower.resize(lower.size() - 2);
  if (column.find("_bytes") != std::string_view::npos) {
    // dmon, and people after it, write MB for the MiB that the driver counts a GPU's memory in.
    if (lower == "mb" && column.starts_with("gpu_memory")) return kMebibyte;
    const auto size = parse_size("1 " + (lower == "bytes" ? "" : lower));
    return size ? std::optional{size->real()} : std::nullopt;
  }
  struct Unit {
    std::string_view symbol;
    std::string_view ending;  // Of the channels that it measures.
    double scale = 1;
  };
  constexpr auto kUnits = std::to_array<Unit>({{"%", "_percent"},
                                               {"0-1", "_percent", 100},
                                               {"w", "_watts"},
                                               {"watts", "_watts"},
                                               {"mw", "_watts", 1e-3},
                                               {"c", "_celsius"},
                                               {"mhz", "_megahertz"}});
  for (const auto& [symbol, ending, scale] : kUnits) {
    if (lower == symbol && column.ends_with(ending)) return scale;
  }
  return std::nullopt;
}

bool LogColumn::set_unit(std::string_view text) {
  if (role == Role::kTime) {
    const auto known = time_unit_named(text);
    if (known) unit = known->name;
    return known.has_value();
  }
  const auto found = role >= Role::kReading && role <= Role::kHighest ? unit_scale(channel, text) : std::nullopt;
  if (!found) return false;
  scale = *found;
  unit = valid_utf8(text);
  return true;
}

std::string LogColumn::spelled() const {
  if (role >= Role::kUseless) return "-";
  return (gpu ? fmt::format("gpu{}:", *gpu) : "") + name + (unit.empty() ? "" : "[" + printable(unit) + "]");
}

LogColumn column_named(std::string_view name) {
  const bool has_unit = name.ends_with(']') || name.ends_with(')');
  const std::size_t bracket = has_unit ? std::min(name.find_last_of("[("), name.size()) : name.size();
  const std::string plain = plain_name(name.substr(0, bracket));
  const auto found = dictionary().find(plain);
  if (found == dictionary().end())
    return {.role = is_useless(plain) ? Role::kUseless : Role::kUnknown, .written = std::string{name}};
  LogColumn column = found->second;
  column.written = name;
  if (bracket == name.size()) return column;
  const std::string_view unit = trim(name.substr(bracket + 1, name.find_first_of("])", bracket) - bracket - 1));
  if (column.set_unit(unit)) return column;
  // `GPU (%)` is no index.
  if (column.role == Role::kGpu && unit == "%") return {.written = std::string{name}};
  if (column.role >= Role::kReading && column.role <= Role::kHighest)
    refuse("{} is no unit of {}: correct the header, or name the columns with --columns", quote(unit), column.name);
  return column;
}

Layout::Layout(std::vector<LogColumn> all_named, char separator_used, std::size_t header_line)
    : named(std::move(all_named)), columns(named), separator(separator_used), line(header_line) {
  for (std::size_t at = 0; at < columns.size(); ++at) {
    LogColumn& column = columns[at];
    for (std::size_t other = 0; other < named.size(); ++other) {
      if (tell_the_same(named[at], named[other]) && std::pair{named[other].rank, other} < std::pair{column.rank, at})
        column.role = Role::kUseless;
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

bool Layout::has(Channel channel) const { return std::ranges::binary_search(channels, channel); }

bool Layout::has_names_of(const Layout& other) const {
  return std::ranges::equal(named, other.named, {}, &LogColumn::written, &LogColumn::written);
}

std::string Layout::flag_with_unit(std::size_t at, std::string_view unit) const {
  std::vector<LogColumn> changed = columns;
  changed[at].set_unit(unit);
  return columns_flag(changed);
}

std::string Layout::flag_with_name(std::size_t at, std::string_view name) const {
  std::vector<LogColumn> changed = columns;
  changed[at] = column_named(name);
  return columns_flag(changed);
}

std::vector<std::string> Layout::unknown_names() const {
  std::vector<std::string> names;
  for (const LogColumn& column : columns) {
    if (column.role == Role::kUnknown) names.push_back(quote(column.written));
  }
  return names;
}

std::vector<LogColumn> columns_listed(std::string_view list) {
  std::vector<std::string_view> cells;
  split_cells(list, ',', cells);
  if (cells.size() > kMostLogColumns) refuse("--columns names {}; the limit is {}", cells.size(), kMostLogColumns);
  std::vector<LogColumn> named;
  for (const std::string_view cell : cells) {
    const std::size_t colon = cell.find(':');
    const auto gpu = cell.starts_with("gpu") && colon != cell.npos ? to_number<std::uint8_t>(cell.substr(3, colon - 3))
                                                                   : std::nullopt;
    LogColumn& column = named.emplace_back(column_named(gpu ? cell.substr(colon + 1) : cell));
    column.gpu = gpu;
    if (column.role != Role::kUnknown) continue;
    std::vector<std::string_view> known;
    for (const auto& entry : dictionary()) known.emplace_back(entry.second.name);
    const auto meant = misspelling_of(cell, known);
    refuse("--columns: {} is not known. {} Write - for a column to skip", quote(cell),
           meant ? fmt::format("Did you mean {}?", *meant)
                 : "Use nvidia-smi's names, such as utilization.gpu and memory.used.");
  }
  return named;
}

std::string columns_flag(std::span<const LogColumn> columns) {
  std::vector<std::string> names;
  for (const LogColumn& column : columns) names.push_back(column.spelled());
  const std::string list = join(names, ",");
  return fmt::format("--columns{}{}", list.starts_with('-') ? '=' : ' ', shell_word(list));
}

}  // namespace gpuyard
