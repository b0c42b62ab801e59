#include "share/reservations.h"

#include "base/text.h"
#include "share/quota.h"

namespace gpuyard {
namespace {

constexpr std::ptrdiff_t kMostReservationsOfAUser = 50;
/// Unless the horizon is further.
constexpr Duration kLongestReservation = 24h * 14;
/// Earlier than this, the job in its way may well end in time, and a move would only take a GPU from the queue.
constexpr Duration kMovesWithin = 24h;

Result<> check_times(const Reservation& wanted, WallTime now, const Quota& quota, const Limits& limits) {
  if (!limits.reservation_horizon)
    return fail(Fault::kRefused, "the admin has turned reservations off here: wait in the queue, with --wait");
  const Duration longest = std::max(kLongestReservation, *limits.reservation_horizon);
  if (wanted.until <= wanted.from || wanted.until - wanted.from > longest)
    return fail(Fault::kInvalid, "--for must be above 0 and at most {}: write one such as 8h", duration_text(longest));
  if (wanted.from < now - 1min || wanted.until <= now) {
    return fail(Fault::kInvalid, "--from {} has passed: write a future time, such as now, +2h or 'tomorrow 09:00'",
                local_time_text(wanted.from));
  }
  if (wanted.from > now + *limits.reservation_horizon) {
    return fail(Fault::kRefused,
                "a reservation can start at most {} ahead here, which is by {}: ask again nearer the time",
                duration_text(*limits.reservation_horizon), local_time_text(now + *limits.reservation_horizon));
  }
  if (quota.max_time && wanted.until - wanted.from > *quota.max_time) {
    return fail(Fault::kRefused, "cannot reserve for {}: your quota allows a booking of at most {}. Ask for less time.",
                duration_text(wanted.until - wanted.from), duration_text(*quota.max_time));
  }
  return {};
}

/// The places of the GPUs that would do, and that no reservation has at that time.
std::vector<std::size_t> unreserved_gpus(const Reservation& wanted, const Demand& demand,
                                         std::span<const GpuStatus> gpus, const Schedule& schedule) {
  std::vector<std::size_t> places = suitable_gpus(gpus, demand);
  std::erase_if(places, [&](std::size_t at) {
    return wanted.has(gpus[at].uuid) || std::ranges::any_of(schedule.reservations, [&](const Reservation& other) {
             return other.id != wanted.id && other.overlaps(wanted.from, wanted.until) && other.has(gpus[at].uuid);
           });
  });
  return places;
}

/// When the last job of another user's has left the GPU.
WallTime clear_from(const GpuStatus& gpu, Uid owner) {
  WallTime time = WallTime::min();
  for (const Booking& booking : gpu.bookings) {
    if (booking.uid != owner) time = std::max(time, end_by_limit(booking));
  }
  const bool has_strays = std::ranges::any_of(gpu.unbooked, [&](const UnbookedUse& use) { return use.uid != owner; });
  return has_strays || gpu.booked_elsewhere ? kNoEnd : time;
}

/// The owner's reservations count against their quota together, at every moment of this one.
Result<> check_reserved_quota(const Reservation& wanted, std::span<const GpuStatus> gpus, const Schedule& schedule,
                              const Quota& quota) {
  std::vector<const Reservation*> own{&wanted};
  for (const Reservation& other : schedule.reservations) {
    if (other.uid == wanted.uid && other.id != wanted.id && other.overlaps(wanted.from, wanted.until))
      own.push_back(&other);
  }
  for (const Reservation* starting : own) {
    const WallTime moment = std::max(starting->from, wanted.from);
    Holdings holdings;
    for (const GpuStatus& gpu : gpus) {
      if (std::ranges::any_of(own, [&](const Reservation* one) { return one->is_on_at(moment) && one->has(gpu.uuid); }))
        holdings.add(gpu, std::nullopt);
    }
    if (holdings.within(quota)) continue;
    const bool by_count = quota.max_gpus && holdings.cards.size() > *quota.max_gpus;
    return fail(Fault::kRefused,
                "your quota is {}, and you would have {} reserved at {}: ask for fewer, or for another time",
                by_count ? counted(*quota.max_gpus, "GPU")
                         : asked_size_text(quota.max_gpu_memory.value_or(Bytes{})) + " of GPU memory",
                by_count ? std::to_string(holdings.cards.size()) : size_text(holdings.memory), local_time_text(moment));
  }
  return {};
}

/// Puts its GPUs in the machine's order, with today's indices. One that the driver no longer lists keeps its old index.
void number_gpus(Reservation& reservation, std::span<const GpuStatus> gpus) {
  std::vector<std::pair<int, std::string>> numbered;
  for (std::size_t at = 0; at < reservation.uuids.size(); ++at) {
    const auto gpu = std::ranges::find(gpus, reservation.uuids[at], &GpuStatus::uuid);
    numbered.emplace_back(gpu != gpus.end() ? gpu->index : reservation.gpus.at(at), reservation.uuids[at]);
  }
  std::ranges::sort(numbered);
  reservation.gpus.resize(numbered.size());
  for (std::size_t at = 0; at < numbered.size(); ++at)
    std::tie(reservation.gpus[at], reservation.uuids[at]) = numbered[at];
}

}  // namespace

Result<Reservation> plan_reservation(Reservation wanted, const Demand& demand, std::span<const GpuStatus> gpus,
                                     const Schedule& schedule, const Quota& quota, const Limits& limits) {
  if (demand.gpus == 0) return fail(Fault::kInvalid, "a reservation needs a GPU: write --gpus 1 or more");
  if (const auto allowed = check_times(wanted, schedule.now, quota, limits); !allowed) return allowed.error();
  if (std::ranges::count(schedule.reservations, wanted.uid, &Reservation::uid) >= kMostReservationsOfAUser)
    return fail(Fault::kRefused, "you have {} reservations, which is the limit: release one first",
                kMostReservationsOfAUser);
  const std::string what = counted(demand.gpus, "GPU");
  if (const Placement ever = place(gpus, demand, {});
      ever.obstacle == Obstacle::kNever || ever.obstacle == Obstacle::kFault)
    return fail(Fault::kRefused, "cannot reserve {}: {}. Ask for fewer, or for other GPUs.", what, ever.reason);

  std::vector<std::size_t> places = unreserved_gpus(wanted, demand, gpus, schedule);
  if (places.size() < demand.gpus) {
    return fail(
        Fault::kRefused,
        "cannot reserve {}: other reservations leave {} from {} to {}. `gpuyard gpus` lists them; ask for fewer, "
        "or for another time.",
        what, places.empty() ? "none" : fmt::format("only {}", places.size()), local_time_text(wanted.from),
        local_time_text(wanted.until));
  }
  std::ranges::stable_sort(places, {}, [&](std::size_t at) {
    return std::tuple{std::max(clear_from(gpus[at], wanted.uid), wanted.from), gpus[at].mig_slot.has_value(),
                      quota.max_gpu_memory ? gpus[at].memory_limit : std::nullopt, !gpus[at].bookings.empty(),
                      gpus[at].drives_display};
  });
  for (const std::size_t at : std::span{places}.first(demand.gpus)) wanted.uuids.push_back(gpus[at].uuid);
  number_gpus(wanted, gpus);
  if (const auto allowed = check_reserved_quota(wanted, gpus, schedule, quota); !allowed) return allowed.error();
  return wanted;
}

bool is_clear_for(const Reservation& reservation, const GpuStatus& gpu, WallTime now) {
  const WallTime clear = clear_from(gpu, reservation.uid);
  // A job that is past its limit, and still there, may stay.
  const bool ends_in_time = clear > now && clear <= reservation.from;
  return !gpu.problem && !gpu.excluded && (clear == WallTime::min() || ends_in_time);
}

std::optional<Reservation> moved_reservation(const Reservation& reservation, const GpuChoice& choice,
                                             std::span<const GpuStatus> gpus, const Schedule& schedule,
                                             const Quota& quota) {
  Reservation moved = reservation;
  const bool is_near = reservation.from - schedule.now <= kMovesWithin;
  for (std::size_t at = 0; is_near && at < moved.uuids.size(); ++at) {
    const auto gpu = std::ranges::find(gpus, moved.uuids[at], &GpuStatus::uuid);
    const bool owner_is_there = gpu != gpus.end() && std::ranges::count(gpu->bookings, moved.uid, &Booking::uid) > 0;
    if (gpu != gpus.end() &&
        (is_clear_for(moved, *gpu, schedule.now) || (owner_is_there && moved.from <= schedule.now)))
      continue;
    for (const std::size_t other : unreserved_gpus(moved, {choice, moved.uuids.size()}, gpus, schedule)) {
      // A GPU on which the owner has a job already is no gain, and an instance is no card.
      const bool is_alike = gpu == gpus.end() || gpu->mig_slot.has_value() == gpus[other].mig_slot.has_value();
      const bool is_owners = std::ranges::count(gpus[other].bookings, moved.uid, &Booking::uid) > 0;
      if (!is_alike || is_owners || !is_clear_for(moved, gpus[other], schedule.now)) continue;
      Reservation tried = moved;
      tried.uuids[at] = gpus[other].uuid;
      if (!check_reserved_quota(tried, gpus, schedule, quota)) continue;
      moved = std::move(tried);
      break;
    }
  }
  number_gpus(moved, gpus);
  if (moved.uuids == reservation.uuids && moved.gpus == reservation.gpus) return std::nullopt;
  return moved;
}

bool is_in_use(const Reservation& reservation, std::span<const GpuStatus> gpus, bool owner_waits, WallTime now) {
  return std::ranges::any_of(gpus, [&](const GpuStatus& gpu) {
    return reservation.has(gpu.uuid) && (std::ranges::count(gpu.bookings, reservation.uid, &Booking::uid) > 0 ||
                                         (owner_waits && !is_clear_for(reservation, gpu, now)));
  });
}

}  // namespace gpuyard
