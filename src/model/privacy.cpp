#include "model/privacy.h"

namespace gpuyard {

bool Privacy::shows_all_to(std::string_view user, std::optional<Uid> uid) const {
  return !enabled || uid == kRoot || std::ranges::count(admins, user) > 0;
}

// What stays is named field by field, so that a field that is added later is hidden.

void hide_others(NodeStatus& node, std::string_view user) {
  for (GpuStatus& gpu : node.gpus) {
    for (Booking& booking : gpu.bookings) {
      if (booking.user != user)
        booking = {.since = booking.since, .fraction = booking.fraction, .until = booking.until};
    }
    for (UnbookedUse& use : gpu.unbooked) {
      if (use.user != user) use = {.memory = use.memory};
    }
    std::erase_if(gpu.processes, [&](const GpuUse& use) { return use.user != user; });
  }
}

void hide_others(Sharing& sharing, std::string_view user) {
  constexpr Uid kNoUser{std::numeric_limits<std::uint32_t>::max()};
  hide_others(sharing.node, user);
  std::erase_if(sharing.environments, [&](const EnvironmentStatus& environment) { return environment.user != user; });
  for (QueueEntry& waiter : sharing.queue) {
    if (waiter.user == user) continue;
    waiter = {
        .place = waiter.place, .uid = kNoUser, .gpus = waiter.gpus, .fraction = waiter.fraction, .since = waiter.since};
  }
}

}  // namespace gpuyard
