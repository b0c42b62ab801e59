#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "base/time.h"
#include "base/units.h"

namespace gpuyard {

/// A slice of a card, which jobs use as a GPU of its own.
struct MigInstance {
  std::string parent_uuid;
  int slot = 0;          // Its place among the card's instances.
  int gpu_instance = 0;  // Instances with the same number share their memory.
  int compute_instance = 0;
  bool operator==(const MigInstance&) const = default;
};

/// Whose the memory is that a GPU's readings tell of.
enum class MemoryKind {
  kOwn,
  kUnified,   // It shares the machine's RAM, as a GB10 does, so its memory readings are the machine's.
  kCoherent,  // Linux manages it as a NUMA node, as on a GH200, and keeps pages in it after a process has ended.
};

/// What does not change while a GPU exists. A GPU that failed before it could be asked has only its index.
struct GpuIdentity {
  std::string uuid;
  std::string name;
  int index = 0;  // NVML's, as nvidia-smi shows it. A MIG instance has its card's.
  std::optional<int> minor;
  std::string bus_id;  // As sysfs writes it: `0000:1b:00.0`.
  std::optional<MigInstance> mig;
  bool partitioned = false;  // MIG is on: jobs use its instances, not the card.
  MemoryKind memory_kind = MemoryKind::kOwn;
  bool operator==(const GpuIdentity&) const = default;
};

enum class GpuHealth { kWorking, kHung, kLost, kForbidden };

/// In a container, an old driver lists the host's PIDs, and one of those may well be an innocent process's here. So
/// they are moved past Linux's largest PID, where they match no process.
constexpr std::int32_t kHostPidOffset = 1 << 23;
constexpr bool is_host_pid(Pid pid) { return raw(pid) > kHostPidOffset; }

/// `nvidia-cuda-mps-server`, as /proc cuts it to 15 characters.
constexpr std::string_view kMpsServerName = "nvidia-cuda-mps";

/// Old drivers count their own reserve, up to 900 MiB, as used. So only more than this shows that a process is there.
constexpr Bytes kLargestReserve = 1_GiB;

/// What the driver does not tell of a GPU's processes, where and how it is being used.
enum class BlindSpot {
  kOutsideProcesses,  // In a container, it leaves out the processes of other containers and of the host.
  kProcessList,       // It lists no process, though the GPU is in use.
  kPids,              // It has listed PIDs that are not this PID namespace's.
  kProcessMemory,
  kProcessLoad,
  kMpsLoad,  // It gives the load of all MPS clients to their server.
};

struct GpuProcess {
  Pid pid{};
  bool computes = false;  // Otherwise it only draws.
  std::optional<Bytes> memory;
  std::optional<double> utilization_percent;
  std::optional<double> memory_busy_percent;
  std::optional<double> encoder_percent;
  std::optional<double> decoder_percent;
};

/// Bytes per second, named by direction. "To GPU" is the driver's Rx.
struct Traffic {
  std::optional<double> to_gpu;
  std::optional<double> from_gpu;
};

/// Why the clocks are held down. Being idle is not among the reasons.
struct Throttling {
  bool power = false;
  bool heat = false;
  bool hardware = false;  // A power brake or a hardware slowdown that is not thermal.
};

/// How many processes the admin lets compute on a card at once: any number, one, or none.
enum class ComputeMode { kDefault, kExclusive, kProhibited };

/// What the driver says that a card needs before it is sound again.
enum class RecoveryAction { kNone, kReset, kReboot, kDrainPeers, kDrainAndReset, kUnknown };

/// The state of a card's memory and link. What the card does not support is absent.
struct HardwareReading {
  // ECC errors since the card was reset or its driver loaded.
  std::optional<std::uint64_t> corrected_errors;
  std::optional<std::uint64_t> uncorrected_errors;
  // Repairs over its life, by the kind of error that called for them. Newer cards remap rows, and older retire pages.
  std::optional<std::uint64_t> rows_for_corrected;
  std::optional<std::uint64_t> rows_for_uncorrected;
  std::optional<std::uint64_t> pages_for_corrected;
  std::optional<std::uint64_t> pages_for_uncorrected;
  std::optional<bool> remap_pending;
  std::optional<bool> remap_failed;
  std::optional<bool> retirement_pending;
  std::optional<RecoveryAction> recovery_action;
  // As last seen under load.
  std::optional<std::uint64_t> link_width;
  std::optional<std::uint64_t> link_generation;
  // The best that the card and its slot allow.
  std::optional<std::uint64_t> max_link_width;
  std::optional<std::uint64_t> max_link_generation;
  int unreadable_instances = 0;  // MIG instances that exist, and that the driver does not show to us.
};

/// One round of readings. What the driver did not give is absent.
struct GpuReading {
  Instant taken;
  std::optional<double> utilization_percent;
  std::optional<double> memory_busy_percent;
  std::optional<double> encoder_percent;
  std::optional<double> decoder_percent;
  std::optional<Bytes> memory_used;    // Without the driver's reserve, where the driver tells them apart.
  std::optional<Bytes> memory_usable;  // What can be handed out: the total less that reserve.
  std::optional<Bytes> memory_total;
  std::optional<double> power_watts;
  std::optional<double> power_limit_watts;    // The enforced one.
  std::optional<double> power_setting_watts;  // The one that the admin set.
  std::optional<double> energy_joules;        // Cumulative; it restarts when the driver is reloaded.
  std::optional<double> temperature_celsius;
  std::optional<double> fan_percent;
  std::optional<double> sm_clock_megahertz;
  std::optional<double> graphics_clock_megahertz;
  std::optional<double> memory_clock_megahertz;
  std::optional<double> video_clock_megahertz;
  std::optional<Throttling> throttling;
  std::optional<double> sm_activity_percent;
  std::optional<double> tensor_activity_percent;
  std::optional<double> dram_activity_percent;
  Traffic pcie;
  Traffic nvlink;  // Over all links.
  std::vector<Traffic> nvlinks;
  std::optional<std::vector<GpuProcess>> processes;
  std::vector<BlindSpot> blind_spots;
  // A MIG instance has none of the rest.
  HardwareReading hardware;
  std::optional<ComputeMode> compute_mode;
  std::optional<bool> has_display;  // A monitor is plugged in, or a screen is set up on it.
};

struct Gpu {
  GpuIdentity identity;
  GpuHealth health = GpuHealth::kWorking;
  std::string problem;                      // What is wrong and what to do about it, unless it is working.
  std::optional<GpuReading> reading;        // The newest; absent unless it is working.
  std::map<int, std::uint64_t> xid_counts;  // By code, since the daemon started.
};

/// All that is known of the driver and its GPUs.
struct DriverView {
  bool settled = false;   // Every GPU has given its first reading or failed, or there is no driver.
  bool starting = false;  // The driver is taking longer than that to start.
  bool simulated = false;
  bool failing = false;  // The machine has GPUs, but the driver lists none.
  bool faulty = false;   // `problem` is the driver's own, and not that gpuyard cannot reach it.
  std::string version;
  std::string cuda_version;
  std::string problem;    // Why there are no GPUs, or none that a new program can use, and what to do about it.
  std::vector<Gpu> gpus;  // By index, each card followed by its MIG instances.

  /// Whether it is known which GPUs there are.
  [[nodiscard]] bool has_started() const { return settled && (!starting || !gpus.empty()); }
};

const Gpu* find_gpu(const std::vector<Gpu>& gpus, const std::string& uuid);

/// Empty if the GPU has no reading, or that has no list.
std::span<const GpuProcess> listed_on(const Gpu& gpu);

/// `2`, or `2:1` for a MIG instance.
std::string gpu_label(int index, std::optional<int> mig_slot);
std::optional<int> mig_slot(const GpuIdentity& gpu);

}  // namespace gpuyard
