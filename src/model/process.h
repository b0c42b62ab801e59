#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include <vector>
#include "base/json.h"

namespace gpuyard {

/// Names the job of a process that has left its family tree.
constexpr const char* kJobVariable = "GPUYARD_JOB_ID";
/// The socket of the daemon that gave that id. One user's daemons count their ids apart.
constexpr const char* kDaemonVariable = "GPUYARD_JOB_DAEMON";

constexpr const char* kJobUrlVariable = "GPUYARD_JOB_URL";

/// Shows the daemon which environment a container was started for.
constexpr const char* kTicketVariable = "GPUYARD_CONTAINER_TICKET";

/// The kernel's unit for start times and for the CPU time of reaped children.
constexpr Duration kClockTick = 10ms;

/// Names one process for as long as the machine is up, though its PID may be used again.
struct ProcessId {
  Pid pid{};
  std::uint64_t start_ticks = 0;
  bool operator==(const ProcessId&) const = default;
  /// In order of birth.
  auto operator<=>(const ProcessId& other) const {
    return std::pair{start_ticks, pid} <=> std::pair{other.start_ticks, other.pid};
  }
};

inline void describe(Json& json, ProcessId& id) {
  json("pid", id.pid);
  json("start_ticks", id.start_ticks);
}

struct Process {
  ProcessId id;
  Pid parent{};
  Uid uid{};  // The real one, so that a set-uid program stays its caller's.
  std::string name;
  Pid group{};
  Pid session{};
  std::uint64_t image = 0;               // Drawn anew by each exec, and inherited by a fork. 0 where it cannot be read.
  bool forked = false;                   // It has not called exec.
  std::string claimed_job;               // From its environment, if that has been read.
  std::optional<std::string> container;  // Its cgroup, or empty outside any. Absent until that has been read.
};

using Processes = std::unordered_map<Pid, Process>;

/// Visits `first` and then its ancestors, for as long as `visit` returns true. `find` gives a pointer to a Process, or
/// an optional one, for a PID.
template <class Find, class Visit>
void walk_up(const Process& first, const Find& find, const Visit& visit) {
  // Parents that were read at different times could form a ring.
  constexpr int kMostGenerations = 256;
  if (!visit(first)) return;
  std::uint64_t born = first.id.start_ticks;
  auto ancestor = find(first.parent);
  // A younger process has the PID of a parent that is gone.
  for (int generation = 1; ancestor && ancestor->id.start_ticks <= born && generation < kMostGenerations;
       ++generation) {
    if (!visit(*ancestor)) return;
    born = ancestor->id.start_ticks;
    ancestor = find(ancestor->parent);
  }
}

struct Transferred {
  double read_bytes = 0;
  double written_bytes = 0;
};

/// What a process's first thread has done so far, and does now.
struct MainThread {
  enum class State { kRunning, kBlockedOnIo, kAsleep };

  double run_seconds = 0;
  double wait_seconds = 0;  // For a core.
  State state = State::kAsleep;
};

/// Some of the machine's cores.
struct CoreTimes {
  std::vector<int> cores;
  double idle_seconds = 0;  // Of all those together.
};

/// A file system, as a process sees it.
struct Mount {
  std::string path;
  std::string type;
  bool operator==(const Mount&) const = default;
};

/// What one process has used so far.
struct ProcessUsage {
  ProcessId id;
  Pid parent{};
  bool ended = false;   // A zombie: its time is final, but its parent has not taken it over yet.
  bool forked = false;  // It has not called exec, so it may share pages with its parent.
  double own_seconds = 0;
  double children_seconds = 0;  // Of the children that it has waited for.
  std::uint64_t page_faults = 0;
  Bytes anonymous;
  Bytes shared;
  Bytes mapped_files;
  std::optional<Transferred> io;  // Includes the children that it has waited for.
  std::optional<MainThread> main_thread;
  std::uint64_t image = 0;        // As in Process.
  bool is_loader_worker = false;  // PyTorch has named it so.
};

/// A process's memory with each page divided among the processes that map it.
struct ProportionalMemory {
  ProcessId id;
  Bytes anonymous;  // Undivided, from the same instant.
  Bytes anonymous_share;
  Bytes shared_share;
};

}  // namespace gpuyard
