#pragma once

#include "base/json.h"
#include "model/gpu.h"
#include "model/gpu_health.h"
#include "model/job.h"
#include "model/process.h"
#include "model/queue.h"

namespace gpuyard {

enum class GpuState { kFree, kBooked, kInUse, kExcluded, kPartitioned, kHung, kLost, kForbidden, kKept, kUnfit };

constexpr auto names(GpuState /*unused*/) {
  return std::to_array<Named<GpuState>>({{GpuState::kFree, "free"},
                                         {GpuState::kBooked, "booked"},
                                         {GpuState::kInUse, "in-use"},
                                         {GpuState::kExcluded, "excluded"},
                                         {GpuState::kPartitioned, "partitioned"},
                                         {GpuState::kHung, "hung"},
                                         {GpuState::kLost, "lost"},
                                         {GpuState::kForbidden, "forbidden"},
                                         {GpuState::kKept, "kept"},
                                         {GpuState::kUnfit, "unfit"}});
}

constexpr auto names(BlindSpot /*unused*/) {
  return std::to_array<Named<BlindSpot>>({{BlindSpot::kOutsideProcesses, "outside-processes"},
                                          {BlindSpot::kProcessList, "process-list"},
                                          {BlindSpot::kPids, "pids"},
                                          {BlindSpot::kProcessMemory, "process-memory"},
                                          {BlindSpot::kProcessLoad, "process-load"},
                                          {BlindSpot::kMpsLoad, "mps-load"}});
}

constexpr auto names(RecoveryAction /*unused*/) {
  return std::to_array<Named<RecoveryAction>>({{RecoveryAction::kNone, "none"},
                                               {RecoveryAction::kReset, "reset"},
                                               {RecoveryAction::kReboot, "reboot"},
                                               {RecoveryAction::kDrainPeers, "drain-p2p"},
                                               {RecoveryAction::kDrainAndReset, "drain-and-reset"},
                                               {RecoveryAction::kUnknown, "unknown"}});
}

constexpr auto names(MemoryKind /*unused*/) {
  return std::to_array<Named<MemoryKind>>(
      {{MemoryKind::kOwn, "own"}, {MemoryKind::kUnified, "unified"}, {MemoryKind::kCoherent, "coherent"}});
}

constexpr auto names(ComputeMode /*unused*/) {
  return std::to_array<Named<ComputeMode>>({{ComputeMode::kDefault, "default"},
                                            {ComputeMode::kExclusive, "exclusive"},
                                            {ComputeMode::kProhibited, "prohibited"}});
}

/// A job's booking of one GPU.
struct Booking {
  std::string job_id;
  std::string job_name;
  std::string user;
  WallTime since;
  Uid uid{};
  bool by_slurm = false;
  std::optional<Bytes> fraction;  // Absent for the whole GPU.
  std::optional<Bytes> used;      // By the job's living processes.
  std::optional<WallTime> until;
  std::optional<Duration> idle;
  std::string cluster;
  std::optional<ArrayTask> array;
  bool is_run = false;
  bool is_borrowed = false;  // From the job around it, to which the GPU goes back.
};

/// A living process on a GPU.
struct GpuUse {
  ProcessId process;
  Uid uid{};
  std::string user;
  std::string name;
  std::optional<Bytes> memory;
  std::optional<double> utilization_percent;
  std::optional<std::string> job_id;  // Its environment, or else its Slurm job. That job need not hold this GPU.
  bool in_slurm_job = false;          // Whether or not it is in an environment there.
  bool is_service = false;            // A display server, a desktop's program or the MPS server.
  std::optional<std::string> container;
  bool in_doubt = false;  // The driver may mean a process of the host that has the same PID.
};

/// Use of a GPU without a booking. The driver can know of processes that /proc does not show. A user without a PID
/// has booked the GPU through another daemon.
struct UnbookedUse {
  std::optional<Pid> pid;
  std::optional<std::string> user;
  std::optional<std::string> name;
  std::optional<WallTime> since;
  std::optional<Bytes> memory;
  std::optional<Uid> uid;
  std::optional<std::string> container;
};

struct GpuStatus {
  int index = 0;
  std::optional<int> mig_slot;
  std::optional<MigInstance> mig;
  std::string uuid;
  std::string name;
  bool simulated = false;
  GpuState state = GpuState::kFree;
  std::optional<std::string> problem;
  std::optional<Duration> age;
  std::optional<double> utilization_percent;
  std::optional<Bytes> memory_used;
  std::optional<Bytes> memory_limit;
  std::optional<Bytes> memory_total;
  std::optional<double> power_watts;
  std::optional<double> power_limit_watts;
  std::optional<double> temperature_celsius;
  Traffic pcie;
  MemoryKind memory_kind = MemoryKind::kOwn;
  std::optional<ComputeMode> compute_mode;
  bool takes_one_process = false;  // It is in exclusive mode, and no MPS server is that one process for others.
  bool drives_display = false;
  bool excluded = false;          // By `[gpus] exclude`, or by its compute mode.
  bool booked_elsewhere = false;  // Through another daemon. `unbooked` says by whom.
  std::vector<Booking> bookings;
  std::vector<UnbookedUse> unbooked;
  std::vector<GpuUse> processes;
  std::vector<BlindSpot> blind_spots;
  std::vector<HealthProblem> health_problems;  // The gravest first.
  HardwareReading hardware;
  // A survey leaves these out, and `show_what_is_kept` adds them.
  std::optional<KeptFor> kept_for;
  std::optional<Bytes> bookable;          // What a new fraction could get.
  std::optional<WallTime> reserved_from;  // The start of its next reservation.

  /// Its name, and the kind of its memory where the figures would mislead without that.
  [[nodiscard]] std::string model_text() const {
    return memory_kind == MemoryKind::kOwn ? name : fmt::format("{} ({} memory)", name, name_of(memory_kind));
  }
};

/// The machine now. docs/reference/api.md explains the fields.
struct NodeStatus {
  struct Driver {
    std::optional<std::string> version;
    bool simulated = false;
    std::optional<std::string> problem;
    bool failing = false;
    bool faulty = false;
    bool starting = false;
  };

  std::string node;
  WallTime time;
  std::string version;
  Duration interval{};
  Driver driver;
  std::vector<GpuStatus> gpus;
  std::vector<QueueEntry> queue;
  std::vector<Reservation> reservations;
};

}  // namespace gpuyard
