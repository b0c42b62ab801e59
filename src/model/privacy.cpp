#include "model/privacy.h"

namespace gpuyard {

bool Privacy::shows_all_to(std::string_view user, std::optional<Uid> uid) const {
  return !enabled || uid == kRoot || std::ranges::count(admins, user) > 0;
}

// What stays is named field by field, so that a field that is added later is hidden.

constexpr Uid kHiddenUser{std::numeric_limits<std::uint32_t>::max()};

static void hide_other_waiters(std::vector<QueueEntry>& queue, std::string_view user) {
  for (QueueEntry& waiter : queue) {
    if (waiter.user == user) continue;
    waiter = {.place = waiter.place,
              .uid = kHiddenUser,
              .gpus = waiter.gpus,
              .fraction = waiter.fraction,
              .since = waiter.since,
              .tasks = waiter.tasks};
  }
}

void hide_others(NodeStatus& node, std::string_view user) {
  hide_other_waiters(node.queue, user);
  for (Reservation& one : node.reservations) {
    if (one.user != user)
      one = {.uid = kHiddenUser, .uuids = one.uuids, .gpus = one.gpus, .from = one.from, .until = one.until};
  }
  for (GpuStatus& gpu : node.gpus) {
    for (Booking& booking : gpu.bookings) {
      if (booking.user != user)
        booking = {.since = booking.since, .fraction = booking.fraction, .until = booking.until};
    }
    for (UnbookedUse& use : gpu.unbooked) {
      if (use.user != user) use = {.memory = use.memory};
    }
    if (gpu.kept_for && gpu.kept_for->user != user) gpu.kept_for = KeptFor{.open_until = gpu.kept_for->open_until};
    std::erase_if(gpu.processes, [&](const GpuUse& use) { return use.user != user; });
  }
}

void hide_others(Sharing& sharing, std::string_view user) {
  hide_others(sharing.node, user);
  std::erase_if(sharing.environments, [&](const EnvironmentStatus& environment) { return environment.user != user; });
  hide_other_waiters(sharing.queue, user);
}

}  // namespace gpuyard
