#pragma once

#include <unordered_map>

#include "model/gpu.h"
#include "probe/process_reader.h"

namespace gpuyard {

/// The one table of who is behind the PIDs that the driver lists.
///
/// The driver's lists lag, so a process is remembered for as long as it is listed. Otherwise one that has just ended
/// would pass for one that /proc hides, and keep its GPU from being booked.
class GpuProcesses {
 public:
  struct Entry {
    std::optional<Process> process;  // Absent if /proc has never shown it.
    bool is_hidden = false;          // It exists, but /proc does not show it to us, as under hidepid.
    std::string cgroups;
    bool in_slurm_job = false;             // By its cgroup, so this holds even where Slurm's jobs are not watched.
    std::optional<std::string> container;  // Its id as `docker ps` shows it.
    std::optional<Instant> gone_since;
  };

  explicit GpuProcesses(std::shared_ptr<const ProcessReader> reader) : reader_(std::move(reader)) {}

  /// Returns the processes that are new in the table.
  std::vector<Process> update(const DriverView& driver, Instant now);
  /// Null if the driver does not list the PID.
  [[nodiscard]] const Entry* find(Pid pid) const;
  [[nodiscard]] const std::unordered_map<Pid, Entry>& all() const { return entries_; }

 private:
  [[nodiscard]] Entry read(Pid pid) const;

  std::shared_ptr<const ProcessReader> reader_;
  std::unordered_map<Pid, Entry> entries_;
};

}  // namespace gpuyard
