#include "driver/gpu_processes.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/containers.h"
#include "probe/procfs.h"

namespace gpuyard {

bool Occupants::update(const DriverView& driver) {
  bool any_new = false;
  auto before = std::exchange(known_, {});
  for (const Gpu& gpu : driver.gpus) {
    if (!gpu.reading || !gpu.reading->processes) continue;
    for (const GpuProcess& listed : *gpu.reading->processes) {
      if (auto earlier = before.extract(listed.pid)) known_.insert(std::move(earlier));
      const auto [place, is_new] = known_.try_emplace(listed.pid);
      if (!is_new) continue;
      any_new = true;
      Known& known = place->second;
      known.process = read_process(listed.pid);
      // By its cgroup, so that this holds even where Slurm's jobs are not watched.
      const std::string cgroups = read_file(proc_path(listed.pid, "cgroup")).value_or("");
      known.in_slurm_job =
          cgroups.find("/slurm") != std::string::npos || cgroups.find("slurmstepd") != std::string::npos;
      constexpr std::size_t kShortId = 12;
      known.container = unless_empty(container_id(container_in(cgroups)).substr(0, kShortId));
      if (known.process) accounts_.of(known.process->uid);
    }
  }
  return any_new;
}

Occupant Occupants::identify(Pid pid, Instant now, Duration reading_lag) {
  const auto found = known_.find(pid);
  if (found == known_.end() || !found->second.process) return {};
  auto& [process, gone_since, in_slurm_job, container] = found->second;
  if (!gone_since && ::getpgid(raw(pid)) < 0 && errno == ESRCH) gone_since = now;
  // One that stays listed has left its memory behind.
  if (gone_since)
    return {.sight = now - *gone_since < reading_lag ? Occupant::Sight::kJustEnded : Occupant::Sight::kUnseen};
  return {.sight = Occupant::Sight::kAlive,
          .user = accounts_.of(process->uid).user,
          .name = valid_utf8(process->name),
          .since = birth_time(process->id),
          .process = process->id,
          .uid = process->uid,
          .in_slurm_job = in_slurm_job,
          .container = container};
}

}  // namespace gpuyard
