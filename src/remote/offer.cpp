#include "remote/offer.h"

#include "share/refusal.h"
#include "share/schedule.h"

namespace gpuyard {

void describe(Json& json, Offer& offer) {
  json("fits_now", offer.fits_now);
  json("fits_ever", offer.fits_ever);
  json("refusal", offer.refusal);
  json("has_directory", offer.has_directory);
  json("in_line", offer.in_line);
  json("crowded", offer.crowded);
  json("opened", offer.opened);
  json("room_left_bytes", offer.room_left);
  json("free_left", offer.free_left);
  json("program", offer.program);
  json.if_set("socket", offer.socket);
}

Offer make_offer(const Sharing& sharing, const Demand& demand, std::optional<Duration> time, Uid asker) {
  const std::vector<GpuStatus>& gpus = sharing.node.gpus;
  KeptGpus kept;
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    if (gpus[at].kept_for && !gpus[at].kept_for->reservation_id)
      kept[at] = {.open_until = gpus[at].kept_for->open_until};
  }
  const Placement placement = place_in_time(gpus, demand, {.uid = asker, .may_crowd_others = true}, time,
                                            {sharing.node.time, sharing.node.reservations}, kept);
  Offer offer{.fits_now = placement.obstacle == Obstacle::kNone,
              .fits_ever = placement.obstacle != Obstacle::kNever,
              .in_line = sharing.queue.size()};
  if (!offer.fits_now) offer.refusal = refusal(sharing.node, demand, placement).message;
  if (!offer.fits_now || demand.gpus == 0) return offer;

  for (const std::size_t at : placement.gpus) {
    const Bytes usable = gpus[at].memory_limit.value_or(Bytes{});
    Bytes booked = demand.fraction.value_or(usable);
    for (const Booking& booking : gpus[at].bookings) booked = booked + booking.fraction.value_or(usable);
    offer.crowded += booked > usable ? 1U : 0U;
    offer.opened += gpus[at].bookings.empty() ? 1U : 0U;
    if (booked < usable) offer.room_left = offer.room_left + (usable - booked);
  }
  const auto free = static_cast<std::size_t>(std::ranges::count(gpus, GpuState::kFree, &GpuStatus::state));
  offer.free_left = free - std::min(free, offer.opened);
  return offer;
}

bool is_better(const Offer& one, const Offer& other) {
  const auto cost = [](const Offer& offer) {
    return std::tuple{!offer.has_directory, offer.crowded,   offer.in_line,
                      offer.opened,         offer.room_left, offer.free_left};
  };
  return cost(one) < cost(other);
}

}  // namespace gpuyard
