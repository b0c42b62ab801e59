#include "share/inspection.h"

#include "base/text.h"
#include "share/gpu_text.h"

namespace gpuyard {

bool is_fresh(const GpuStatus& gpu) {
  // The driver is read at least once a second, whatever the interval.
  constexpr Duration kOldestReading = 3s;
  return gpu.age && *gpu.age <= kOldestReading;
}

std::string label_of(const GpuStatus& gpu) { return gpu_label(gpu.index, gpu.mig_slot); }

std::string processes_text(std::span<const Offender> processes) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> named;
  for (const Offender& one : processes.first(std::min(processes.size(), kMostNamed)))
    named.push_back(fmt::format("{} ({})", raw(one.process.pid), printable(program_text(one.name, one.container))));
  return fmt::format("{} {}{}", processes.size() == 1 ? "process" : "processes", join(named, ", "),
                     processes.size() > kMostNamed ? fmt::format(" and {} more", processes.size() - kMostNamed) : "");
}

const EnvironmentStatus* Inspection::environment_of(const GpuUse& use) const {
  if (!use.job_id) return nullptr;
  const auto found = std::ranges::find(sharing.environments, *use.job_id, &EnvironmentStatus::id);
  return found == sharing.environments.end() ? nullptr : &*found;
}

const GpuStatus* Inspection::fresh_gpu(const std::string& uuid) const {
  const auto found = std::ranges::find(sharing.node.gpus, uuid, &GpuStatus::uuid);
  return found != sharing.node.gpus.end() && is_fresh(*found) ? &*found : nullptr;
}

Inspection::Uses Inspection::suspects(const GpuStatus& gpu) const {
  Uses uses;
  if (!is_fresh(gpu) || gpu.state == GpuState::kPartitioned) return uses;
  for (const GpuUse& use : gpu.processes) {
    if (!rules.dying.contains(use.process) && !rules.spares_user(use.uid) && !rules.spares_program(use))
      uses.push_back(&use);
  }
  std::ranges::sort(uses, std::greater{}, &GpuUse::process);
  return uses;
}

Offender Inspection::offender(const GpuUse& use) const {
  Offender offender{.process = use.process, .name = use.name, .container = use.container};
  if (const EnvironmentStatus* environment = environment_of(use)) {
    offender.job_id = environment->id;
    offender.eid = environment->eid;
  }
  for (const GpuStatus& gpu : sharing.node.gpus) {
    if (std::ranges::count(gpu.processes, use.process, &GpuUse::process) > 0) offender.gpus.push_back(label_of(gpu));
  }
  return offender;
}

std::string Inspection::immunity(const GpuUse& use) const {
  if (use.in_doubt) return "the driver's PIDs may be the host's here, so gpuyard stops nothing by them";
  if (use.in_slurm_job) return "gpuyard stops nothing in a Slurm job";
  if (use.is_service) return "gpuyard stops nothing that looks like a display or MPS server";
  // A daemon that serves several users does not tell which of them has the GPU.
  const auto is_on_gpu_booked_elsewhere = [&](const GpuStatus& gpu) {
    return gpu.booked_elsewhere && std::ranges::count(gpu.processes, use.process, &GpuUse::process) > 0;
  };
  if (!use.job_id && std::ranges::any_of(sharing.node.gpus, is_on_gpu_booked_elsewhere))
    return "its GPU is booked through another gpuyard daemon, so this one stops nothing there";
  if (rules.daemon != kRoot && rules.daemon != use.uid)
    return "the daemon runs without root, so it cannot stop another user's process";
  return "";
}

void Inspection::condemn(Breach& breach, const GpuUse& use) const {
  if (std::ranges::count(breach.offenders, use.process, &Offender::process) > 0) return;
  breach.offenders.push_back(offender(use));
  if (std::string why = immunity(use); why.empty()) {
    breach.to_stop.push_back(breach.offenders.back());
  } else {
    breach.hindrance = std::move(why);
  }
}

bool Inspection::take_back(Breach& breach, const EnvironmentStatus& environment, const std::string& uuid,
                           bool with_processes) {
  const GpuStatus* gpu = fresh_gpu(uuid);
  if (gpu == nullptr) return false;
  breach.age = std::max(breach.age, *gpu->age);
  breach.to_take_back.push_back(
      {environment.id, environment.eid, environment.uid, environment.user, uuid, label_of(*gpu)});
  for (const GpuUse* use : with_processes ? suspects(*gpu) : Uses{}) {
    if (use->job_id == environment.id) condemn(breach, *use);
  }
  return true;
}

void Inspection::add(Breach breach) {
  if (breach.stops) {
    for (const Offender& offender : breach.to_stop) doomed_.insert(offender.process);
  }
  breaches.push_back(std::move(breach));
}

Breach breach_by(const EnvironmentStatus& environment, Rule rule, Strictness strictness) {
  return {.rule = rule,
          .stops = strictness == Strictness::kStop,
          .uid = environment.uid,
          .user = environment.user,
          .job_id = environment.id,
          .eid = environment.eid};
}

std::vector<std::size_t> fewest_newest(std::span<const Bytes> sizes, Bytes excess) {
  Bytes freed;
  std::size_t count = 0;
  while (freed < excess && count < sizes.size()) freed += sizes[count++];
  std::vector<std::size_t> chosen;
  if (freed < excess) return chosen;
  while (count-- > 0) {
    if (freed - sizes[count] >= excess) {
      freed = freed - sizes[count];
    } else {
      chosen.insert(chosen.begin(), count);
    }
  }
  return chosen;
}

}  // namespace gpuyard
