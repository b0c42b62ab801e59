#include <map>

#include "base/text.h"
#include "share/rules.h"

namespace gpuyard {
namespace {

using Uses = Inspection::Uses;

const Attachment* attachment_to(const EnvironmentStatus& environment, const GpuStatus& gpu) {
  const auto found = std::ranges::find(environment.gpus, gpu.uuid, &Attachment::uuid);
  return found == environment.gpus.end() ? nullptr : &*found;
}

/// Any program can call itself Xorg. A user's that takes a quarter of the card is at least reported.
bool is_modest_service(const GpuUse& use, const GpuStatus& gpu) {
  return use.is_service &&
         (use.uid == kRoot || !use.memory || !gpu.memory_limit || use.memory->count <= gpu.memory_limit->count / 4);
}

bool is_stray(const Inspection& inspection, const GpuUse& use, const GpuStatus& gpu) {
  const bool booked_it_elsewhere = gpu.booked_elsewhere && gpu.unbooked.front().uid == use.uid;
  return !inspection.rules.only_booked && !booked_it_elsewhere && !use.job_id && !use.in_slurm_job &&
         !is_modest_service(use, gpu);
}

/// Completes a breach by processes that have no business on this GPU.
void add_trespass(Inspection& inspection, Breach breach, const GpuStatus& gpu, const Uses& uses,
                  std::string_view circumstance) {
  breach.gpu = label_of(gpu);
  breach.age = *gpu.age;
  for (const GpuUse* use : uses) inspection.condemn(breach, *use);
  std::vector<std::string> holders;
  for (const Booking& booking : gpu.bookings) {
    if (booking.uid == breach.uid) continue;
    breach.intruded_on.push_back({booking.job_id, "", booking.uid, booking.user, gpu.uuid, *breach.gpu});
    if (std::ranges::count(holders, booking.user) == 0) holders.push_back(booking.user);
  }
  breach.reason = fmt::format("{} of {} {} on GPU {} {}", processes_text(breach.offenders), printable(breach.user),
                              uses.size() == 1 ? "is" : "are", *breach.gpu, circumstance);
  if (!holders.empty()) breach.reason += fmt::format("; it is held by {}", printable(join(holders, ", ")));
  inspection.add(std::move(breach));
}

bool can_be_booked(const GpuStatus& gpu) { return gpu.state == GpuState::kInUse && !gpu.booked_elsewhere; }

std::string stray_remedy(const GpuUse& stray, const GpuStatus& gpu) {
  if (stray.container) return "Stop the container, and start it again with `genv-docker run --gpus 1`";
  return can_be_booked(gpu) ? fmt::format("Book it with `gpuyard activate --index {}`", label_of(gpu))
                            : "End it, and start it again with `gpuyard run -- COMMAND`";
}

void check_strays(Inspection& inspection, const GpuStatus& gpu, const Uses& uses) {
  std::map<Uid, Uses> strays;
  for (const GpuUse* use : uses) {
    if (is_stray(inspection, *use, gpu) && std::ranges::count(gpu.bookings, use->uid, &Booking::uid) == 0)
      strays[use->uid].push_back(use);
  }
  for (const auto& [uid, theirs] : strays) {
    add_trespass(inspection,
                 {.rule = Rule::kNonEnvProcesses,
                  .stops = inspection.rules.policy.non_env_processes == Strictness::kStop,
                  .uid = uid,
                  .user = theirs.front()->user,
                  .remedy = stray_remedy(*theirs.front(), gpu),
                  .of_strays = true},
                 gpu, theirs, "without a booking");
  }
}

void check_devices(Inspection& inspection, const GpuStatus& gpu, const Uses& uses) {
  std::map<const EnvironmentStatus*, Uses> astray;
  for (const GpuUse* use : uses) {
    const EnvironmentStatus* environment = inspection.environment_of(*use);
    if (environment == nullptr || attachment_to(*environment, gpu) != nullptr || is_modest_service(*use, gpu)) continue;
    // Where booking is optional, one that has booked nothing only watches.
    if (environment->gpus.empty() && (inspection.rules.only_booked || environment->slurm_job)) continue;
    astray[environment].push_back(use);
  }
  for (const auto& [environment, members] : astray) {
    Breach breach = breach_by(*environment, Rule::kEnvDevices, inspection.rules.policy.env_devices);
    breach.remedy = can_be_booked(gpu) ? fmt::format("Book it with `gpuyard devices attach --job {} --index {}`",
                                                     environment->id, label_of(gpu))
                                       : "End it, and keep to the CUDA_VISIBLE_DEVICES that gpuyard sets";
    add_trespass(inspection, std::move(breach), gpu, members,
                 fmt::format("though job {} has not booked it", environment->id));
  }
}

Bytes memory_of(const Uses& uses) {
  Bytes sum;
  for (const GpuUse* use : uses) sum += use->memory.value_or(Bytes{});
  return sum;
}

/// Completes a breach by `uses`, which have more than `room` together.
void add_excess(Inspection& inspection, Breach breach, const GpuStatus& gpu, const Uses& uses, Bytes room) {
  breach.gpu = label_of(gpu);
  breach.age = *gpu.age;
  breach.remedy = "Use less, or book more";
  Uses stoppable;
  std::vector<Bytes> sizes;
  Bytes staying;
  for (const GpuUse* use : uses) {
    breach.offenders.push_back(inspection.offender(*use));
    if (!use->memory || inspection.is_doomed(*use)) continue;
    staying += *use->memory;
    if (std::string why = inspection.immunity(*use); !why.empty()) {
      breach.hindrance = std::move(why);
      continue;
    }
    stoppable.push_back(use);
    sizes.push_back(*use->memory);
  }
  for (const std::size_t at : fewest_newest(sizes, staying - room))
    breach.to_stop.push_back(inspection.offender(*stoppable[at]));
  if (!breach.to_stop.empty()) breach.hindrance.clear();
  inspection.add(std::move(breach));
}

/// What one user has booked of a card, and what their environments leave of that.
struct UserShare {
  const EnvironmentStatus* first = nullptr;
  bool whole = false;
  Bytes booked;
  Bytes unused;
};

void check_memory(Inspection& inspection, const GpuStatus& gpu, const Uses& uses) {
  const Strictness strictness = inspection.rules.policy.env_memory;
  const auto those = [&](const auto& wanted) {
    Uses found;
    std::ranges::copy_if(uses, std::back_inserter(found), wanted);
    return found;
  };
  std::map<Uid, UserShare> shares;
  for (const EnvironmentStatus& environment : inspection.sharing.environments) {
    const Attachment* held = attachment_to(environment, gpu);
    if (held == nullptr) continue;
    UserShare& share = shares.try_emplace(environment.uid, UserShare{.first = &environment}).first->second;
    share.whole |= !held->fraction;
    if (!held->fraction) continue;
    const Uses members = those([&](const GpuUse* use) { return use->job_id == environment.id; });
    const Bytes used = memory_of(members);
    share.booked += *held->fraction;
    share.unused += *held->fraction - used;
    if (used <= *held->fraction) continue;
    Breach breach = breach_by(environment, Rule::kEnvMemory, strictness);
    breach.used = used.count;
    breach.limit = held->fraction->count;
    breach.limit_as_typed = environment.config.gpu_memory.value_or("");
    breach.reason =
        fmt::format("job {} uses {} on GPU {}, which is {} over the {} that it booked", environment.id, size_text(used),
                    label_of(gpu), size_text(used - *held->fraction), asked_size_text(*held->fraction));
    add_excess(inspection, std::move(breach), gpu, members, *held->fraction);
  }
  for (const auto& [uid, share] : shares) {
    if (share.whole) continue;
    const Uses strays = those([&](const GpuUse* use) { return use->uid == uid && is_stray(inspection, *use, gpu); });
    const Bytes used = memory_of(strays);
    if (used <= share.unused) continue;
    Breach breach = breach_by(*share.first, Rule::kEnvMemory, strictness);
    breach.of_strays = true;
    breach.used = (share.booked - share.unused + used).count;
    breach.limit = share.booked.count;
    breach.reason = fmt::format("{} uses {} on GPU {} outside any environment, which is {} over the {} booked there",
                                printable(breach.user), size_text(used), label_of(gpu), size_text(used - share.unused),
                                size_text(share.booked));
    add_excess(inspection, std::move(breach), gpu, strays, share.unused);
  }
}

}  // namespace

void check_processes(Inspection& inspection) {
  const std::vector<GpuStatus>& gpus = inspection.sharing.node.gpus;
  std::vector<Uses> suspects;
  suspects.reserve(gpus.size());
  for (const GpuStatus& gpu : gpus) suspects.push_back(inspection.suspects(gpu));
  const auto on_every_gpu = [&](Strictness strictness, auto check) {
    for (std::size_t at = 0; at < gpus.size(); ++at) {
      if (strictness != Strictness::kOff && !suspects[at].empty()) check(inspection, gpus[at], suspects[at]);
    }
  };
  on_every_gpu(inspection.rules.policy.non_env_processes, check_strays);
  on_every_gpu(inspection.rules.policy.env_devices, check_devices);
  on_every_gpu(inspection.rules.policy.env_memory, check_memory);
}

}  // namespace gpuyard
