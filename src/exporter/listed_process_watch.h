#pragma once

#include "driver/gpu_processes.h"
#include "jobs/tree_meter.h"
#include "metrics/nvitop.h"
#include "probe/kept_file.h"
#include "probe/process_table.h"
#include "service/accounts.h"

namespace gpuyard {

/// Over less time than this, a rate would show mostly the kernel's ticks, so the one before stands.
constexpr Duration kShortestRate = 500ms;

/// Reads what the processes on the GPUs use of the host, whether or not they belong to a job.
class ListedProcessWatch {
 public:
  explicit ListedProcessWatch(Accounts& accounts) : accounts_(accounts), table_(system_processes()) {}

  /// CPU load is the mean since the call before, or since the process started.
  ListedProcesses read(const GpuProcesses& on_gpus);

 private:
  struct Tree {
    Process root;
    std::optional<ProcessStat> stat;  // Absent once the root has gone.
    std::vector<ProcessUsage> members;
    std::optional<Pid> within;  // The nearest ancestor that has a tree too.
    TreeMeter meter;
    std::uint64_t measured_ticks = 0;  // Since boot.
    double measured_seconds = 0;
    std::optional<double> cores;

    void measure(std::uint64_t now_ticks);
  };

  void follow(const GpuProcesses& on_gpus);
  void gather_members();
  [[nodiscard]] std::vector<Pid> roots_over(const Process& process) const;

  Accounts& accounts_;
  ProcessTable table_;
  std::unordered_map<Pid, Tree> trees_;
  std::map<ProcessId, KeptFile> stat_files_;
};

}  // namespace gpuyard
