#include "share/blockers.h"

#include "share/inspection.h"

namespace gpuyard {
namespace {

/// The jobs that the request is made from inside are not what it waits for.
bool is_around(const Booking& booking, const Asker& asker) {
  return !booking.job_id.empty() && (booking.job_id == asker.lender.job_id || booking.job_id == asker.slurm_job);
}

/// Whether the GPU would have room if only the bookings for which `stays` holds were left.
bool has_room_beside(const GpuStatus& gpu, const Demand& demand, const Asker& asker, auto stays) {
  const Bytes usable = gpu.memory_limit.value_or(Bytes{});
  Bytes room = usable;
  for (const Booking& booking : gpu.bookings) {
    if (is_around(booking, asker) || !stays(booking)) continue;
    if (!demand.fraction || gpu.takes_one_process) return false;
    room = room - std::max(booking.fraction.value_or(usable), booking.used.value_or(Bytes{}));
  }
  return demand.fraction.value_or(usable) <= room;
}

WallTime room_by_limits(const GpuStatus& gpu, const Demand& demand, const Asker& asker) {
  if (!gpu.unbooked.empty()) return kNoEnd;
  std::set<WallTime> ends{WallTime::min()};
  for (const Booking& booking : gpu.bookings) ends.insert(end_by_limit(booking));
  for (const WallTime time : ends) {
    if (has_room_beside(gpu, demand, asker, [&](const Booking& one) { return end_by_limit(one) > time; })) return time;
  }
  return kNoEnd;
}

}  // namespace

std::optional<WallTime> start_by_limits(std::span<const GpuStatus> gpus, std::span<const std::size_t> wanted,
                                        const Demand& demand, const Asker& asker) {
  if (demand.gpus == 0 || wanted.size() < demand.gpus) return std::nullopt;
  std::vector<WallTime> times;
  times.reserve(wanted.size());
  for (const std::size_t at : wanted) times.push_back(room_by_limits(gpus[at], demand, asker));
  std::ranges::sort(times);
  const WallTime start = times[demand.gpus - 1];
  return start == kNoEnd || start == WallTime::min() ? std::nullopt : std::optional{start};
}

std::set<std::string> idle_jobs(std::span<const GpuStatus> gpus, const Schedule& schedule) {
  std::set<std::string> idle;
  std::vector<const std::string*> others;
  for (const GpuStatus& gpu : gpus) {
    for (const Booking& booking : gpu.bookings) {
      const WallTime end = end_by_limit(booking);
      const bool ends_soon = end >= schedule.now - 1min && end <= schedule.now + schedule.idle_after;
      if (!booking.by_slurm && is_fresh(gpu) && booking.idle >= schedule.idle_after && !ends_soon) {
        idle.insert(booking.job_id);
      } else {
        others.push_back(&booking.job_id);
      }
    }
  }
  for (const std::string* id : others) idle.erase(*id);
  return idle;
}

IdleBlock idle_block(std::span<const GpuStatus> gpus, std::span<const std::size_t> wanted, const Demand& demand,
                     const Asker& asker, const std::set<std::string>& idle) {
  if (idle.empty()) return {};
  const auto is_idle = [&](const Booking& booking) { return idle.contains(booking.job_id); };
  std::size_t beside_idle = 0;
  std::size_t without_idle = 0;
  std::set<std::string> blocking;
  std::set<std::string> alone_in_the_way;
  for (const std::size_t at : wanted) {
    const GpuStatus& gpu = gpus[at];
    const bool fits_beside = has_room_beside(gpu, demand, asker, is_idle);
    const bool fits_without = gpu.unbooked.empty() && has_room_beside(gpu, demand, asker, std::not_fn(is_idle));
    const bool fits_now = has_room_beside(gpu, demand, asker, [](const Booking& /*any*/) { return true; });
    beside_idle += fits_beside ? 1 : 0;
    without_idle += fits_without ? 1 : 0;
    for (const Booking& booking : gpu.bookings) {
      if (!is_idle(booking) || is_around(booking, asker)) continue;
      if (!fits_beside) blocking.insert(booking.job_id);
      if (fits_without && !fits_now) alone_in_the_way.insert(booking.job_id);
    }
  }
  if (beside_idle < demand.gpus && !blocking.empty()) return {std::move(blocking), true};
  return without_idle >= demand.gpus ? IdleBlock{std::move(alone_in_the_way)} : IdleBlock{};
}

}  // namespace gpuyard
