#include "driver/gpu_processes.h"

#include "base/text.h"
#include "probe/containers.h"
#include "probe/slurm_tree.h"

namespace gpuyard {

std::vector<Process> GpuProcesses::update(const DriverView& driver, Instant now) {
  std::vector<Process> newcomers;
  auto before = std::exchange(entries_, {});
  for (const Gpu& gpu : driver.gpus) {
    for (const GpuProcess& listed : listed_on(gpu)) {
      if (entries_.contains(listed.pid)) continue;
      const bool exists = reader_->exists(listed.pid);
      auto known = before.extract(listed.pid);
      // A PID that has come back is another process's.
      if (known && !(exists && known.mapped().gone_since)) {
        if (!exists && !known.mapped().gone_since) known.mapped().gone_since = now;
        entries_.insert(std::move(known));
        continue;
      }
      const Entry& entry = entries_[listed.pid] = read(listed.pid);
      if (entry.process) newcomers.push_back(*entry.process);
    }
  }
  return newcomers;
}

GpuProcesses::Entry GpuProcesses::read(Pid pid) const {
  constexpr std::size_t kShortId = 12;
  Entry entry{.process = reader_->process(pid), .cgroups = reader_->cgroups(pid)};
  entry.is_hidden = !entry.process && reader_->exists(pid);
  entry.in_slurm_job = is_in_slurm_job(entry.cgroups);
  entry.container = unless_empty(container_id(container_in(entry.cgroups)).substr(0, kShortId));
  return entry;
}

const GpuProcesses::Entry* GpuProcesses::find(Pid pid) const {
  const auto found = entries_.find(pid);
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace gpuyard
