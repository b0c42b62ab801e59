#include "share/schedule.h"

#include "base/text.h"

namespace gpuyard {
namespace {

/// The longest `--time` within `span`, as a person would type it. It leaves them a moment to do so.
std::optional<std::string> time_flag_within(Duration span) {
  if (span > 5min) {
    const auto minutes = (span - 1min) / 1min;
    if (minutes < 60) return fmt::format("{}m", minutes);
    return minutes % 60 == 0 ? fmt::format("{}h", minutes / 60) : fmt::format("{}h{}m", minutes / 60, minutes % 60);
  }
  const auto seconds = span * 4 / 5 / 1s;
  return seconds > 0 ? std::optional{fmt::format("{}s", seconds)} : std::nullopt;
}

std::string reserved_gpus_text(std::span<const GpuStatus> gpus, const Placement& placement, const Schedule& schedule,
                               Uid user, WallTime end) {
  std::map<const Reservation*, std::vector<std::string>> labels;
  for (const std::size_t at : placement.reserved) {
    labels[reservation_in_the_way(schedule, gpus[at].uuid, user, end)].push_back(
        gpu_label(gpus[at].index, gpus[at].mig_slot));
  }
  std::vector<std::string> parts;
  for (const auto& [reservation, those] : labels) {
    const bool has_begun = reservation->from <= schedule.now;
    parts.push_back(fmt::format("GPU{} {} {} reserved {} {}", those.size() > 1 ? "s" : "", join(those, ", "),
                                those.size() > 1 ? "are" : "is", has_begun ? "until" : "from",
                                local_time_text(has_begun ? reservation->until : reservation->from)));
  }
  return join(parts, ", and ");
}

/// The latest end before `end` with which the request could start now.
std::optional<WallTime> latest_end_that_fits(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker,
                                             WallTime end, const Schedule& schedule, const KeptGpus& kept) {
  std::set<WallTime> limits;
  for (const auto& [at, keep] : kept) limits.insert(keep.open_until.value_or(kNoEnd));
  for (const Reservation& reservation : schedule.reservations) limits.insert(reservation.from);
  std::optional<WallTime> latest;
  for (const WallTime limit : limits) {
    if (limit <= schedule.now || limit >= end) continue;
    if (place(gpus, demand, asker, access_for(gpus, schedule, kept, asker.uid, limit)).obstacle != Obstacle::kNone)
      break;
    latest = limit;
  }
  return latest;
}

}  // namespace

const Reservation* reservation_in_the_way(const Schedule& schedule, std::string_view uuid, Uid user, WallTime end) {
  const Reservation* earliest = nullptr;
  for (const Reservation& one : schedule.reservations) {
    if (one.uid == user || !one.overlaps(schedule.now, end) || !one.has(uuid)) continue;
    if (earliest == nullptr || one.from < earliest->from) earliest = &one;
  }
  return earliest;
}

Access access_for(std::span<const GpuStatus> gpus, const Schedule& schedule, const KeptGpus& kept, Uid user,
                  WallTime end) {
  Access access;
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    const auto is_users_now = [&](const Reservation& one) {
      return one.uid == user && one.is_on_at(schedule.now) && one.has(gpus[at].uuid);
    };
    if (reservation_in_the_way(schedule, gpus[at].uuid, user, end) != nullptr) access.reserved.insert(at);
    if (std::ranges::any_of(schedule.reservations, is_users_now)) access.own.insert(at);
  }
  for (const auto& [at, keep] : kept) {
    const bool ends_in_time = keep.open_until && end <= *keep.open_until;
    if (!ends_in_time && !access.own.contains(at)) access.kept.insert(at);
  }
  return access;
}

Placement place_in_time(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker,
                        std::optional<Duration> time, const Schedule& schedule, const KeptGpus& kept) {
  const WallTime end = schedule.end_after(time);
  const Access access = access_for(gpus, schedule, kept, asker.uid, end);
  Placement placement = place(gpus, demand, asker, access);
  if (placement.obstacle == Obstacle::kNone) {
    placement.goes_ahead = std::ranges::any_of(placement.gpus, [&](std::size_t at) {
      return kept.contains(at) && !access.own.contains(at) && std::ranges::count(placement.borrowed, at) == 0;
    });
  }
  if (placement.obstacle != Obstacle::kBusy && placement.obstacle != Obstacle::kReserved) return placement;
  if (!placement.reserved.empty()) {
    placement.reason += placement.reason.empty() ? "" : ", and ";
    placement.reason += reserved_gpus_text(gpus, placement, schedule, asker.uid, end);
  }
  const auto fitting_end = latest_end_that_fits(gpus, demand, asker, end, schedule, kept);
  if (const auto flag = fitting_end ? time_flag_within(*fitting_end - schedule.now) : std::nullopt)
    placement.reason += fmt::format("; with --time {} or less it would start now", *flag);
  return placement;
}

}  // namespace gpuyard
