#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"
#include "nvml_abi.h"

// Every key is described in docs/dev/simulator.md.

namespace gpuyard::sim {

constexpr int kMostGpus = 64;
constexpr int kMigSlots = 7;
constexpr int kPcieWidth = 16;
constexpr int kPcieGeneration = 4;
constexpr Bytes kReserve = 256_MiB;

/// How a driver or a GPU meets every call: it hangs, or answers with this status.
struct Condition {
  bool hung = false;
  nvml::Status status = nvml::Status::kSuccess;
};

struct XidSetting {
  int code = 0;
  unsigned gpu_instance = nvml::kNoInstance;
};

struct GpuSettings {
  int index = 0;
  std::string name = "GPU";  // Shown after "Simulated".
  Condition state;
  Bytes memory = 16_GiB;
  int serial = 0;
  int minor = 0;
  int nvlinks = 0;
  int energy_resets = 0;
  int ecc_corrected = 0;
  int ecc_uncorrected = 0;
  int rows_corrected = 0;
  int rows_uncorrected = 0;
  int pages_corrected = 0;
  int pages_uncorrected = 0;
  int pcie_width = kPcieWidth;
  int pcie_generation = kPcieGeneration;
  nvml::Recovery recovery_action = nvml::Recovery::kNone;
  bool remap_pending = false;
  bool remap_failed = false;
  bool retirement_pending = false;
  bool gpm = true;
  bool unified_memory = false;
  bool numa_node = false;
  Bytes leftover_pages;
  nvml::Computing compute_mode = nvml::Computing::kDefault;
  bool monitor = false;
  bool headless = false;
  bool unknown_process_memory = false;
  bool garbage_samples = false;
  bool growing_lists = false;
  bool hidden_processes = false;
  bool nvlink_total = true;
  bool events_to_any_set = false;
  bool container = false;
  nvml::Counter throttle = 0;
  std::vector<std::optional<int>> mig;  // The GPU instance in each slot.
  std::vector<int> forbidden_slots;
  std::vector<XidSetting> xids;
  std::vector<unsigned> vanished;
  std::vector<std::pair<unsigned, unsigned>> host_pids;      // A PID here, and the host's for the same process.
  std::vector<std::pair<std::string, nvml::Status>> errors;  // By the start of a function's name.

  [[nodiscard]] std::optional<int> gpu_instance(std::optional<int> slot) const;
  [[nodiscard]] int compute_instance(int slot) const;
  /// What can be handed out of the card, or of each of its GPU instances.
  [[nodiscard]] Bytes usable_memory(bool of_instance) const;
  [[nodiscard]] unsigned host_pid(unsigned pid) const;
  [[nodiscard]] std::string uuid(std::optional<int> slot = std::nullopt) const;
};

struct Settings {
  std::string driver = "580.65.06";
  Condition init;
  std::vector<std::string> missing;
  std::vector<GpuSettings> gpus;
  std::vector<std::string> complaints;  // One for each line that was left out.
};

/// Where the machine is, if this process has been told.
std::optional<std::string> simulation_folder();

/// The `machine` file, followed by the `settings` file.
std::string read_settings(const std::string& folder);

Settings parse_settings(std::string_view text);

/// Whether a device filter keeps this process from the card's device file, if it has one.
bool is_walled_off(const std::string& folder, const GpuSettings& gpu);

}  // namespace gpuyard::sim
