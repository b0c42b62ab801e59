#include "sim/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard::sim {
namespace {

using nvml::Status;

constexpr int kMostNvlinks = 36;
constexpr std::size_t kLongestName = 48;

template <class Value>
struct Word {
  std::string_view text;
  Value value;
};

constexpr std::array<Word<Condition>, 9> kConditions{{
    {"working", {}},
    {"hung", {.hung = true}},
    {"lost", {.status = Status::kGpuIsLost}},
    {"needs-reset", {.status = Status::kResetRequired}},
    {"forbidden", {.status = Status::kNoPermission}},
    {"blocked", {.status = Status::kOperatingSystem}},
    {"failing", {.status = Status::kUnknown}},
    {"not-loaded", {.status = Status::kDriverNotLoaded}},
    {"mismatch", {.status = Status::kLibraryMismatch}},
}};

constexpr std::array<Word<nvml::Counter>, 5> kThrottles{{
    {"power", nvml::kPowerCap},
    {"heat", nvml::kSoftwareThermal},
    {"hardware-heat", nvml::kHardwareThermal | nvml::kHardwareSlowdown},
    {"brake", nvml::kPowerBrake | nvml::kHardwareSlowdown},
    {"slowdown", nvml::kHardwareSlowdown},
}};

constexpr std::array<Word<nvml::Recovery>, 5> kRecoveries{{
    {"none", nvml::Recovery::kNone},
    {"reset", nvml::Recovery::kReset},
    {"reboot", nvml::Recovery::kReboot},
    {"drain-p2p", nvml::Recovery::kDrainPeers},
    {"drain-and-reset", nvml::Recovery::kDrainAndReset},
}};

constexpr std::array<Word<nvml::Computing>, 3> kComputeModes{{
    {"default", nvml::Computing::kDefault},
    {"exclusive", nvml::Computing::kExclusiveProcess},
    {"prohibited", nvml::Computing::kProhibited},
}};

constexpr std::array<Word<bool>, 2> kYesOrNo{{{"yes", true}, {"no", false}}};

constexpr std::array<Word<bool GpuSettings::*>, 15> kSwitches{{
    {"numa_node", &GpuSettings::numa_node},
    {"monitor", &GpuSettings::monitor},
    {"headless", &GpuSettings::headless},
    {"remap_pending", &GpuSettings::remap_pending},
    {"remap_failed", &GpuSettings::remap_failed},
    {"retirement_pending", &GpuSettings::retirement_pending},
    {"gpm", &GpuSettings::gpm},
    {"unified_memory", &GpuSettings::unified_memory},
    {"unknown_process_memory", &GpuSettings::unknown_process_memory},
    {"garbage_samples", &GpuSettings::garbage_samples},
    {"growing_lists", &GpuSettings::growing_lists},
    {"hidden_processes", &GpuSettings::hidden_processes},
    {"nvlink_total", &GpuSettings::nvlink_total},
    {"events_to_any_set", &GpuSettings::events_to_any_set},
    {"container", &GpuSettings::container},
}};

constexpr std::array<Word<int GpuSettings::*>, 11> kNumbers{{
    {"serial", &GpuSettings::serial},
    {"minor", &GpuSettings::minor},
    {"energy_resets", &GpuSettings::energy_resets},
    {"ecc_corrected", &GpuSettings::ecc_corrected},
    {"ecc_uncorrected", &GpuSettings::ecc_uncorrected},
    {"rows_corrected", &GpuSettings::rows_corrected},
    {"rows_uncorrected", &GpuSettings::rows_uncorrected},
    {"pages_corrected", &GpuSettings::pages_corrected},
    {"pages_uncorrected", &GpuSettings::pages_uncorrected},
    {"pcie_width", &GpuSettings::pcie_width},
    {"pcie_generation", &GpuSettings::pcie_generation},
}};

template <class Value, std::size_t Count>
std::optional<Value> look_up(const std::array<Word<Value>, Count>& words, std::string_view text) {
  const auto found = std::ranges::find(words, text, &Word<Value>::text);
  return found == words.end() ? std::nullopt : std::optional{found->value};
}

/// Both sides, trimmed. The second is empty if there is no separator.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t place = text.find(separator);
  return {trim(text.substr(0, place)), place == std::string_view::npos ? "" : trim(text.substr(place + 1))};
}

std::optional<int> number_up_to(std::string_view text, int largest) {
  const auto number = to_number<int>(text);
  return number && *number >= 0 && *number <= largest ? number : std::nullopt;
}

template <class Value>
bool assign(Value& target, std::optional<Value> value) {
  if (value) target = std::move(*value);
  return value.has_value();
}

template <class Item>
bool assign_list(std::vector<Item>& target, std::string_view text, const auto& parse) {
  std::vector<Item> items;
  for (const std::string_view piece : split(text, ',')) {
    if (!assign<Item>(items.emplace_back(), parse(trim(piece)))) return false;
  }
  target = std::move(items);
  return true;
}

std::optional<std::optional<int>> parse_slot(std::string_view text) {
  const auto instance = number_up_to(text, 99);
  if (!instance && text != "empty") return std::nullopt;
  return std::make_optional(instance);
}

std::optional<XidSetting> parse_xid(std::string_view text) {
  const auto [code_text, instance_text] = cut(text, ':');
  const auto code = to_number<int>(code_text);
  const auto instance = instance_text.empty() ? nvml::kNoInstance : to_number<unsigned>(instance_text);
  return code && instance ? std::optional{XidSetting{*code, *instance}} : std::nullopt;
}

std::optional<std::pair<std::string, Status>> parse_error(std::string_view text) {
  const auto [call, code_text] = cut(text, ':');
  const auto code = to_number<unsigned>(code_text);
  return code ? std::optional{std::pair{std::string{call}, Status{*code}}} : std::nullopt;
}

std::optional<std::pair<unsigned, unsigned>> parse_host_pid(std::string_view text) {
  const auto [here_text, host_text] = cut(text, ':');
  const auto here = to_number<unsigned>(here_text);
  const auto host = to_number<unsigned>(host_text);
  return here && host ? std::optional{std::pair{*here, *host}} : std::nullopt;
}

bool set_throttle(GpuSettings& gpu, std::string_view value) {
  std::vector<nvml::Counter> reasons;
  if (!assign_list(reasons, value, [](std::string_view word) { return look_up(kThrottles, word); })) return false;
  gpu.throttle = 0;
  for (const nvml::Counter reason : reasons) gpu.throttle |= reason;
  return true;
}

bool set_on_gpu(GpuSettings& gpu, std::string_view key, std::string_view value) {
  if (const auto field = look_up(kSwitches, key)) return assign(gpu.**field, look_up(kYesOrNo, value));
  if (const auto field = look_up(kNumbers, key)) return assign(gpu.**field, number_up_to(value, 1'000'000));
  if (key == "name")
    return !value.empty() && value.size() <= kLongestName && assign<std::string>(gpu.name, std::string{value});
  if (key == "state") return assign(gpu.state, look_up(kConditions, value));
  if (key == "recovery_action") return assign(gpu.recovery_action, look_up(kRecoveries, value));
  if (key == "compute_mode") return assign(gpu.compute_mode, look_up(kComputeModes, value));
  if (key == "forbidden_slots") return assign_list(gpu.forbidden_slots, value, to_number<int>);
  if (key == "nvlinks") return assign(gpu.nvlinks, number_up_to(value, kMostNvlinks));
  if (key == "throttle") return set_throttle(gpu, value);
  if (key == "mig") return split(value, ',').size() <= kMigSlots && assign_list(gpu.mig, value, parse_slot);
  if (key == "xids") return assign_list(gpu.xids, value, parse_xid);
  if (key == "vanished") return assign_list(gpu.vanished, value, to_number<unsigned>);
  if (key == "host_pids") return assign_list(gpu.host_pids, value, parse_host_pid);
  if (key == "errors") return assign_list(gpu.errors, value, parse_error);
  const auto size = parse_size(value);
  if (key == "leftover_pages") return size && assign(gpu.leftover_pages, std::optional{*size});
  return key == "memory" && size && assign(gpu.memory, std::optional{*size});
}

bool set(Settings& settings, int& count, std::string_view key, std::string_view value) {
  const auto text = [](std::string_view word) { return std::optional<std::string>{word}; };
  if (key == "count") return assign(count, number_up_to(value, kMostGpus));
  if (key == "driver") return to_number<int>(cut(value, '.').first) && assign(settings.driver, text(value));
  if (key == "init") return assign(settings.init, look_up(kConditions, value));
  if (key == "missing") return assign_list(settings.missing, value, text);
  if (const auto [gpu, gpu_key] = cut(key, '.'); gpu.starts_with("gpu")) {
    const auto index = number_up_to(gpu.substr(3), kMostGpus - 1);
    return index && set_on_gpu(settings.gpus[static_cast<std::size_t>(*index)], gpu_key, value);
  }
  return std::ranges::all_of(settings.gpus, [&](GpuSettings& gpu) { return set_on_gpu(gpu, key, value); });
}

}  // namespace

std::optional<int> GpuSettings::gpu_instance(std::optional<int> slot) const {
  return slot && static_cast<std::size_t>(*slot) < mig.size() ? mig[static_cast<std::size_t>(*slot)] : std::nullopt;
}

int GpuSettings::compute_instance(int slot) const {
  return static_cast<int>(std::count(mig.begin(), mig.begin() + slot, gpu_instance(slot)));
}

Bytes GpuSettings::usable_memory(bool of_instance) const {
  std::set instances(mig.begin(), mig.end());
  instances.erase(std::nullopt);
  return Bytes{(memory - kReserve).count / (of_instance ? std::max<std::size_t>(instances.size(), 1) : 1)};
}

unsigned GpuSettings::host_pid(unsigned pid) const {
  constexpr unsigned kPids = 1U << 22U;
  const auto chosen = std::ranges::find(host_pids, pid, &std::pair<unsigned, unsigned>::first);
  return chosen == host_pids.end() ? (pid + kPids / 2) % kPids : chosen->second;
}

std::string GpuSettings::uuid(std::optional<int> slot) const {
  const auto place = static_cast<std::uint32_t>(index * (kMigSlots + 1) + slot.value_or(-1) + 2);
  const std::uint32_t scrambled = place * 0x9e3779b1U;  // So that short prefixes differ, as real ones do.
  return fmt::format("{}-{:08x}-{:04x}-4000-8000-{:012x}", slot ? "MIG" : "GPU", scrambled,
                     gpu_instance(slot).value_or(0), serial);
}

std::optional<std::string> simulation_folder() { return environment_variable("GPUYARD_SIMULATION"); }

std::string read_settings(const std::string& folder) {
  return read_file(folder + "/machine").value_or("") + "\n" + read_text_file(folder + "/settings").value_or("");
}

bool is_walled_off(const std::string& folder, const GpuSettings& gpu) {
  const std::string stem = environment_variable("GPUYARD_SIMULATION_FILES").value_or(folder + "/nvidia");
  return ::access(fmt::format("{}{}", stem, gpu.minor).c_str(), R_OK | W_OK) != 0 && errno == EPERM;
}

Settings parse_settings(std::string_view text) {
  Settings settings;
  settings.gpus.reserve(kMostGpus);
  for (int index = 0; index < kMostGpus; ++index) settings.gpus.push_back({.index = index, .minor = index});
  int count = 1;
  for (const std::string_view whole_line : split(text, '\n')) {
    const std::string_view line = cut(whole_line, '#').first;
    const auto [key, value] = cut(line, '=');
    if (!line.empty() && !set(settings, count, key, value)) {
      settings.complaints.push_back(fmt::format("cannot read the simulator's setting {}", quote(line)));
    }
  }
  settings.gpus.resize(static_cast<std::size_t>(count));
  settings.gpus.shrink_to_fit();
  return settings;
}

}  // namespace gpuyard::sim
