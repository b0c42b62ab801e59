#pragma once

#include <functional>
#include <memory>

#include "model/job.h"
#include "probe/procfs.h"

namespace gpuyard {

/// Reads one process's use again and again.
class UsageGauge {
 public:
  virtual ~UsageGauge() = default;
  /// Nothing once the process has been reaped.
  virtual std::optional<ProcessUsage> read() = 0;
};

/// The machine's processes, as /proc shows them. It keeps no state, so any thread may use it.
class ProcessReader {
 public:
  virtual ~ProcessReader() = default;

  /// Now, on the clock of start times.
  [[nodiscard]] virtual std::uint64_t ticks() const = 0;
  /// A text that changes whenever a process is born or reaped. Empty if there is no telling.
  [[nodiscard]] virtual std::string census() const = 0;
  /// Visits each PID with a number that differs when the PID is used again. False if they cannot be listed.
  virtual bool list(const std::function<void(Pid, std::uint64_t)>& visit) const = 0;
  /// True also for a process that /proc hides.
  [[nodiscard]] virtual bool exists(Pid pid) const = 0;
  [[nodiscard]] virtual std::optional<Process> process(Pid pid) const = 0;
  [[nodiscard]] virtual std::optional<ProcessStat> stat(Pid pid) const = 0;
  /// The text of /proc/PID/cgroup.
  [[nodiscard]] virtual std::string cgroups(Pid pid) const = 0;
  /// The path of the file that it runs.
  [[nodiscard]] virtual std::string program(Pid pid) const = 0;
  [[nodiscard]] virtual Allowance allowance(Pid pid) const = 0;
  [[nodiscard]] virtual std::unique_ptr<UsageGauge> gauge(ProcessId process) const = 0;

  /// For each core, by its number.
  [[nodiscard]] virtual std::map<int, double> idle_seconds() const = 0;
  /// The cores that any of them may run on.
  [[nodiscard]] virtual std::vector<int> cores(std::span<const Pid> processes) const = 0;

  // These wait for as long as the process or a file system is stuck, so they are not for a server's loop.
  [[nodiscard]] virtual Variables variables(Pid pid) const = 0;
  /// With a zero after each.
  [[nodiscard]] virtual std::string arguments(Pid pid) const = 0;
  [[nodiscard]] virtual std::optional<ProportionalMemory> proportional_memory(ProcessId process) const = 0;
  /// The file system that its main thread waits for, where that can be seen.
  [[nodiscard]] virtual std::optional<Mount> blocking_mount(Pid pid) const = 0;
  /// What `program` would give for a process that was started by this path now.
  [[nodiscard]] virtual std::optional<std::string> follow_links(const std::string& path) const = 0;

  [[nodiscard]] bool is_alive(ProcessId process) const {
    const auto found = stat(process.pid);
    return found && found->start_ticks == process.start_ticks && !found->ended();
  }
  [[nodiscard]] Duration age_of(ProcessId process) const {
    return static_cast<std::int64_t>(ticks() - process.start_ticks) * kClockTick;
  }
};

/// Reads the real /proc.
std::shared_ptr<const ProcessReader> system_processes();

}  // namespace gpuyard
