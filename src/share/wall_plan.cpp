#include "share/wall_plan.h"

#include <algorithm>

namespace gpuyard {
namespace {

/// -1 if there is none.
int highest_index(const WallScene& scene, std::span<const std::string> uuids) {
  int highest = -1;
  for (const Gpu& gpu : scene.gpus) {
    if (std::ranges::count(uuids, gpu.identity.uuid) > 0) highest = std::max(highest, gpu.identity.index);
  }
  return highest;
}

bool is_held(const WallScene& scene, const Gpu& card) {
  return std::ranges::any_of(scene.gpus, [&](const Gpu& gpu) {
    const auto holds_it = [&](const WallHolder& one) { return std::ranges::count(one.uuids, gpu.identity.uuid) > 0; };
    return gpu.identity.index == card.identity.index && std::ranges::any_of(scene.holders, holds_it);
  });
}

/// A MIG instance has its card's device file, so its holder gets the card.
void admit_holder(const WallScene& scene, const WallHolder& holder, WallPlan& plan) {
  const int last_counted = highest_index(scene, holder.counted_uuids);
  for (const Gpu& gpu : scene.gpus) {
    const GpuIdentity& card = gpu.identity;
    const bool is_own = std::ranges::count(holder.uuids, card.uuid) > 0;
    if (!card.minor || (!is_own && card.index > last_counted)) continue;
    for (const IdRange users : holder.users) plan.passes.insert({WallPass::By::kUser, users, card.minor});
    if (!is_own) continue;
    for (const IdRange cgroups : holder.cgroups) plan.passes.insert({WallPass::By::kCgroup, cgroups, card.minor});
  }
}

/// A program may open its card's file again while it runs, so a descriptor that it has is not enough to leave it alone.
void admit_running(const WallScene& scene, const Gpu& gpu, WallPlan& plan) {
  if (!gpu.identity.minor) return;
  for (const GpuProcess& process : listed_on(gpu)) {
    if (!scene.users_of_processes) {
      const auto pid = static_cast<std::uint32_t>(raw(process.pid));
      plan.passes.insert({WallPass::By::kProcess, IdRange::of(pid), gpu.identity.minor});
    } else if (const auto user = scene.users_of_processes->find(process.pid); user != scene.users_of_processes->end()) {
      plan.passes.insert({WallPass::By::kUser, IdRange::of(raw(user->second)), gpu.identity.minor});
    }
  }
}

}  // namespace

std::optional<std::string_view> reason_to_leave_open(const WallScene& scene, const Gpu& card) {
  if (!card.identity.minor) return "the driver does not tell which device file it has";
  if (scene.displays.contains(card.identity.uuid)) return "it drives a display";
  // A card that nobody can book would be of no use to anybody.
  if ((scene.can_book && card.reading) || is_held(scene, card)) return std::nullopt;
  return card.reading ? "nobody can book it, since the last booking could not be saved"
                      : "nobody can book it, since it gives the daemon no readings";
}

WallPlan plan_wall(const WallScene& scene) {
  WallPlan plan;
  for (const Gpu& gpu : scene.gpus) {
    if (!gpu.identity.mig && !reason_to_leave_open(scene, gpu)) plan.shut.insert(gpu.identity.minor.value_or(0));
    admit_running(scene, gpu, plan);
  }
  for (const IdRange users : scene.spared_users) plan.passes.insert({WallPass::By::kUser, users});
  for (const WallHolder& holder : scene.holders) admit_holder(scene, holder, plan);
  return plan;
}

bool admits(const WallPlan& plan, Uid user, int minor) {
  return !plan.shut.contains(minor) || std::ranges::any_of(plan.passes, [&](const WallPass& pass) {
    return pass.by == WallPass::By::kUser && pass.minor.value_or(minor) == minor && pass.ids.first <= raw(user) &&
           raw(user) <= pass.ids.last;
  });
}

}  // namespace gpuyard
