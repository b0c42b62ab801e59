#include "share/survey.h"

#include "base/text.h"

namespace gpuyard {
namespace {

/// As /proc cuts them, to 15 characters. Some of these also open a compute context.
constexpr auto kDisplayServers =
    std::to_array<std::string_view>({"X", "Xorg", "Xwayland", "Xvnc", "gnome-shell", "gnome-remote-de", "kwin_x11",
                                     "kwin_wayland", "sway", "Hyprland"});

void charge(Booking& booking, const GpuProcess& process) {
  booking.used = booking.used && process.memory ? std::optional{*booking.used + *process.memory} : std::nullopt;
}

/// Whether the driver's list shows which of the GPU's processes are a job's. One under a host PID may be anybody's.
bool tells_whose(const GpuReading& reading) {
  return reading.processes && std::ranges::none_of(*reading.processes, is_host_pid, &GpuProcess::pid);
}

/// Linux uses unified and coherent memory too. On the latter, a load that no listed process explains still tells.
bool memory_shows_processes(const Gpu& gpu) {
  if (gpu.identity.memory_kind != MemoryKind::kCoherent) return gpu.identity.memory_kind == MemoryKind::kOwn;
  return gpu.reading->utilization_percent.value_or(0) > 0 && listed_on(gpu).empty();
}

void find_use(const SurveyInput& input, const Gpu& gpu, GpuStatus& status) {
  std::vector<Booking>& holders = status.bookings;
  const GpuReading& reading = *gpu.reading;
  const bool just_vacated = input.just_vacated(gpu);
  const bool in_doubt = std::ranges::count(reading.blind_spots, BlindSpot::kPids) > 0;
  std::optional<Bytes> unexplained = memory_shows_processes(gpu) ? reading.memory_used : std::nullopt;
  status.takes_one_process = reading.compute_mode == ComputeMode::kExclusive;
  for (const GpuProcess& process : listed_on(gpu)) {
    unexplained = unexplained && process.memory ? std::optional{*unexplained - *process.memory} : std::nullopt;
    const Occupant occupant = input.occupant(process.pid);
    if (occupant.sight == Occupant::Sight::kJustEnded) continue;
    const std::optional<std::string> job_id = occupant.job != nullptr ? std::optional{occupant.job->id} : std::nullopt;
    const bool displays = is_display_program(process, occupant, reading);
    if (occupant.sight == Occupant::Sight::kAlive) {
      status.processes.push_back({occupant.process, occupant.uid, occupant.user, occupant.name, process.memory,
                                  process.utilization_percent, job_id, occupant.in_slurm_job,
                                  displays || is_mps_server(occupant), occupant.container, in_doubt});
    }
    if (is_mps_server(occupant)) {
      status.takes_one_process = false;
      continue;
    }
    if (const auto holder = std::ranges::find(holders, job_id, &Booking::job_id); holder != holders.end()) {
      charge(*holder, process);
    } else if (displays) {
      status.drives_display = true;
    } else if (occupant.sight == Occupant::Sight::kAlive) {
      status.unbooked.push_back({process.pid, occupant.user, occupant.name, occupant.since, process.memory,
                                 occupant.uid, occupant.container});
    } else if (holders.empty() && !just_vacated) {
      status.unbooked.push_back(
          {.pid = is_host_pid(process.pid) ? std::nullopt : std::optional{process.pid}, .memory = process.memory});
    }
  }
  // Inside a container, the driver leaves out the processes of other containers.
  if (unexplained > kLargestReserve && holders.empty() && status.unbooked.empty() && !just_vacated) {
    status.unbooked.push_back({.memory = unexplained});
  }
}

void copy_reading(const GpuReading& reading, Instant now, GpuStatus& status) {
  status.age = std::chrono::round<std::chrono::milliseconds>(now - reading.taken);
  status.utilization_percent = reading.utilization_percent;
  status.memory_used = reading.memory_used;
  status.memory_limit = reading.memory_usable;
  status.memory_total = reading.memory_total;
  status.power_watts = reading.power_watts;
  status.power_limit_watts = reading.power_limit_watts;
  status.temperature_celsius = reading.temperature_celsius;
  status.pcie = reading.pcie;
  status.blind_spots = reading.blind_spots;
  status.hardware = reading.hardware;
  status.compute_mode = reading.compute_mode;
  status.excluded |= reading.compute_mode == ComputeMode::kProhibited;
}

GpuState state_of(const Gpu& gpu, const GpuStatus& status) {
  if (gpu.health == GpuHealth::kLost) return GpuState::kLost;
  if (gpu.health == GpuHealth::kForbidden) return GpuState::kForbidden;
  if (gpu.health == GpuHealth::kHung || !gpu.reading) return GpuState::kHung;
  if (gpu.identity.partitioned) return GpuState::kPartitioned;
  if (status.problem) return GpuState::kLost;
  if (unfitness_text(status.health_problems)) return GpuState::kUnfit;
  if (!status.bookings.empty()) return GpuState::kBooked;
  if (status.excluded) return GpuState::kExcluded;
  return status.unbooked.empty() ? GpuState::kFree : GpuState::kInUse;
}

GpuStatus survey_gpu(const SurveyInput& input, const Gpu& gpu) {
  GpuStatus status{.index = gpu.identity.index,
                   .mig_slot = mig_slot(gpu.identity),
                   .mig = gpu.identity.mig,
                   .uuid = gpu.identity.uuid,
                   .name = gpu.identity.name,
                   .simulated = input.driver->simulated,
                   .memory_kind = gpu.identity.memory_kind};
  status.excluded =
      std::ranges::any_of(input.excluded, [&](const std::string& name) { return names_gpu(name, gpu.identity); });
  for (const Job* job : input.jobs) {
    for (const JobGpu& booked : job->gpus) {
      if (booked.uuid != gpu.identity.uuid || !booked.held()) continue;
      status.bookings.push_back(
          {.job_id = job->id,
           .job_name = job->name,
           .user = job->user,
           .since = booked.held_since(),
           .uid = job->uid,
           .by_slurm = job->kind == JobKind::kSlurm,
           .fraction = booked.holds.back().fraction,
           .used = gpu.reading && tells_whose(*gpu.reading) ? std::optional{Bytes{}} : std::nullopt,
           .until = job->until,
           .idle = booked.idle_at(job->start + job->elapsed),
           .cluster = job->cluster,
           .array = job->array,
           .is_run = job->is_run});
    }
  }
  if (gpu.reading) {
    copy_reading(*gpu.reading, input.now, status);
    if (!gpu.identity.partitioned) {
      find_use(input, gpu, status);
      // After an upgrade of the driver, a GPU still gives readings, but is lost to every new program.
      status.problem = unless_empty(input.driver->problem);
    }
  } else {
    status.problem = gpu.problem.empty() ? "it has not given a reading yet" : gpu.problem;
  }
  if (const auto claim = input.booked_elsewhere.find(status.uuid); claim != input.booked_elsewhere.end()) {
    status.booked_elsewhere = true;
    status.unbooked.insert(status.unbooked.begin(), claim->second);
  }
  const auto record = input.records.find(card_of(*input.driver, gpu).identity.uuid);
  status.health_problems =
      health_problems(*input.driver, gpu, record == input.records.end() ? CardRecord{} : record->second);
  status.state = state_of(gpu, status);
  // That keeps it from being handed out.
  if (status.state == GpuState::kUnfit) status.problem = unfitness_text(status.health_problems);
  return status;
}

}  // namespace

std::vector<GpuStatus> survey_gpus(const SurveyInput& input) {
  std::vector<GpuStatus> statuses;
  statuses.reserve(input.driver->gpus.size());
  for (const Gpu& gpu : input.driver->gpus) statuses.push_back(survey_gpu(input, gpu));
  return statuses;
}

/// A desktop's programs only draw, and take little. One that takes a quarter of the card is rendering in earnest.
bool is_display_program(const GpuProcess& process, const Occupant& occupant, const GpuReading& reading) {
  if (std::ranges::count(kDisplayServers, occupant.name) > 0) return true;
  return !process.computes &&
         !(process.memory && reading.memory_usable && process.memory->count > reading.memory_usable->count / 4);
}

bool is_mps_server(const Occupant& occupant) { return occupant.name == kMpsServerName; }

bool names_gpu(std::string_view name, const GpuIdentity& gpu) {
  if (name == gpu_label(gpu.index, std::nullopt) || name == gpu_label(gpu.index, mig_slot(gpu))) return true;
  const std::string prefix = lower_case(name);
  const auto begins = [&](const std::string& uuid) {
    return prefix.size() > 4 && lower_case(uuid).starts_with(prefix);
  };
  return begins(gpu.uuid) || (gpu.mig && begins(gpu.mig->parent_uuid));
}

}  // namespace gpuyard
