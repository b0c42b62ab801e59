#pragma once

#include "base/file.h"
#include "model/process.h"

namespace gpuyard {

std::string proc_path(Pid pid, std::string_view file);

/// What gpuyard needs of /proc/PID/stat.
struct ProcessStat {
  std::string name;
  char state = 0;
  Pid parent{};
  Pid group{};
  Pid session{};
  std::uint32_t terminal = 0;  // The controlling one's device number, or 0.
  bool forked = false;
  std::uint64_t minor_faults = 0;
  std::uint64_t own_ticks = 0;
  std::uint64_t children_ticks = 0;
  std::uint64_t threads = 0;
  std::uint64_t start_ticks = 0;
  std::uint64_t resident_pages = 0;
  std::uint64_t stack_address = 0;  // 0 unless we may trace the process.

  /// A process whose first thread has left shows as a zombie while the others run on.
  [[nodiscard]] bool ended() const { return (state == 'Z' || state == 'X') && threads <= 1; }
};

std::optional<ProcessStat> parse_stat(std::string_view text);
std::optional<ProcessStat> read_stat(Pid pid);
std::optional<Process> read_process(Pid pid);
bool is_alive(ProcessId process);
/// A pidfd. Empty before Linux 5.3.
UniqueFd open_process(Pid pid);

/// A line such as `RssAnon:  1024 kB`.
std::optional<Bytes> kibibytes_after(std::string_view text, std::string_view key);

/// A process's variables as they were when it started.
struct Variables {
  std::string block;

  [[nodiscard]] std::optional<std::string> find(std::string_view name) const;
};

// These two take the process's memory lock, so they wait for as long as it is stuck in a driver or a file system.
Variables read_variables(Pid pid);
std::optional<ProportionalMemory> read_proportional_memory(ProcessId process);

std::string boot_id();
/// Now, on the clock of start times.
std::uint64_t ticks_since_boot();
WallTime birth_time(ProcessId process);

}  // namespace gpuyard
