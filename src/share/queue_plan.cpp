#include "share/queue_plan.h"

#include <utility>

#include "share/blockers.h"

namespace gpuyard {
namespace {

/// So many waiters get their own reason even when nothing is left for them.
constexpr std::size_t kWaitersWithReasons = 16;

/// For each GPU that a waiter's job or its lender holds, the place of the last such waiter.
std::map<std::string_view, std::size_t> held_by_waiters(std::span<const Waiter> waiters) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t at = 0; at < waiters.size(); ++at) {
    if (!waiters[at].present) continue;
    for (const std::string& uuid : waiters[at].asker.held) places[uuid] = at;
    for (const std::string& uuid : waiters[at].asker.lender.gpus) places[uuid] = at;
  }
  return places;
}

class QueuePlanner {
 public:
  QueuePlanner(std::span<const Waiter> waiters, std::vector<GpuStatus>& gpus, const Schedule& schedule)
      : waiters_(waiters),
        gpus_(gpus),
        schedule_(schedule),
        held_(held_by_waiters(waiters)),
        idle_(idle_jobs(gpus, schedule)) {}

  Plan plan_first(std::size_t count) && {
    plan_.placements.reserve(count);
    for (std::size_t at = 0; at < count; ++at) plan_.placements.push_back(answer(at));
    return std::move(plan_);
  }

 private:
  Placement answer(std::size_t at) {
    const Waiter& waiter = waiters_[at];
    if (!waiter.present) return {Obstacle::kFault, {}, "its command has stopped answering, so later requests go first"};
    if (at >= kWaitersWithReasons && has_no_chance(waiter)) return {Obstacle::kBusy};
    if (const Placement* earlier = answer_to_its_like(waiter)) return {earlier->obstacle, {}, earlier->reason};

    Placement placement =
        place_in_time(gpus_, waiter.demand, waiter.asker, waiter.time, schedule_, plan_.kept_from(waiter.asker));
    const std::size_t kept_before = plan_.kept.size();
    if (placement.obstacle == Obstacle::kBusy) weigh_idle_jobs(at, placement);
    if (placement.obstacle == Obstacle::kBusy) keep(at, placement);
    if (placement.obstacle == Obstacle::kNone)
      book(gpus_, placement, waiter.asker, waiter.time ? std::optional{schedule_.now + *waiter.time} : std::nullopt);
    if (placement.obstacle == Obstacle::kNone || plan_.kept.size() != kept_before) {
      refused_.clear();
      all_kept_ = are_all_kept();
    } else {
      refused_.push_back(at);
    }
    return placement;
  }

  [[nodiscard]] bool has_no_chance(const Waiter& waiter) const {
    const auto is_users_now = [&](const Reservation& one) {
      return one.uid == waiter.asker.uid && one.is_on_at(schedule_.now);
    };
    return all_kept_ && !waiter.asker.holds_gpus() && schedule_.end_after(waiter.time) > latest_opening_ &&
           std::ranges::none_of(schedule_.reservations, is_users_now);
  }

  /// A sweep's requests are alike, and get the same answer until something is booked or kept. Asking for more time
  /// never helps.
  [[nodiscard]] const Placement* answer_to_its_like(const Waiter& waiter) const {
    for (const std::size_t at : refused_) {
      const Waiter& earlier = waiters_[at];
      if (schedule_.end_after(earlier.time) <= schedule_.end_after(waiter.time) && earlier.asker == waiter.asker &&
          earlier.demand == waiter.demand)
        return &plan_.placements[at];
    }
    return nullptr;
  }

  void weigh_idle_jobs(std::size_t at, Placement& placement) {
    const IdleBlock block = idle_block(gpus_, placement.gpus, waiters_[at].demand, waiters_[at].asker, idle_);
    for (const std::string& job : block.jobs) plan_.idle_in_the_way.try_emplace(job, at);
    if (!block.is_decisive) return;
    placement = {Obstacle::kIdle, {}, placement.reason + "; it waits for an idle booking, so no GPU is kept for it"};
  }

  void keep(std::size_t at, const Placement& placement) {
    const Waiter& waiter = waiters_[at];
    const auto can_come_free = [&](std::size_t gpu) {
      const auto holder = held_.find(gpus_[gpu].uuid);
      return holder == held_.end() || holder->second <= at;
    };
    holders_may_pass_ |= std::cmp_less(std::ranges::count_if(placement.gpus, can_come_free), waiter.demand.gpus);
    if (std::ranges::all_of(placement.gpus, [&](std::size_t gpu) { return plan_.kept.contains(gpu); })) return;
    const std::optional<WallTime> start = start_by_limits(gpus_, placement.gpus, waiter.demand, waiter.asker);
    for (const std::size_t gpu : placement.gpus) plan_.kept.try_emplace(gpu, Keep{at, start});
    latest_opening_ = std::max(latest_opening_, start.value_or(WallTime::min()));
    if (!holders_may_pass_) plan_.kept_from_holders = plan_.kept;
  }

  [[nodiscard]] bool are_all_kept() const {
    for (std::size_t at = 0; at < gpus_.size(); ++at) {
      const GpuState state = gpus_[at].state;
      const bool can_serve = state == GpuState::kFree || state == GpuState::kBooked || state == GpuState::kInUse;
      if (can_serve && !gpus_[at].excluded && !plan_.kept.contains(at)) return false;
    }
    return !plan_.kept.empty();
  }

  std::span<const Waiter> waiters_;
  std::vector<GpuStatus>& gpus_;
  const Schedule& schedule_;
  std::map<std::string_view, std::size_t> held_;
  std::set<std::string> idle_;
  Plan plan_;
  std::vector<std::size_t> refused_;  // The waiters that were tried in vain since something was last booked or kept.
  WallTime latest_opening_ = WallTime::min();
  bool holders_may_pass_ = false;
  bool all_kept_ = false;
};

KeptFor kept_for_waiter(const Waiter& waiter, std::optional<WallTime> open_until) {
  return {.user = waiter.asker.user, .name = waiter.name, .job_id = waiter.job_id, .open_until = open_until};
}

void show_reservations(GpuStatus& gpu, const Schedule& schedule) {
  for (const Reservation& one : schedule.reservations) {
    if (!one.has(gpu.uuid)) continue;
    if (one.is_on_at(schedule.now)) gpu.kept_for = {.user = one.user, .name = one.name, .reservation_id = one.id};
    if (one.from > schedule.now) gpu.reserved_from = std::min(gpu.reserved_from.value_or(kNoEnd), one.from);
  }
  if (gpu.kept_for && gpu.kept_for->open_until)
    gpu.kept_for->open_until = std::min(*gpu.kept_for->open_until, gpu.reserved_from.value_or(kNoEnd));
}

}  // namespace

Plan plan(std::span<const Waiter> waiters, std::vector<GpuStatus>& gpus, const Schedule& schedule, std::size_t count) {
  if (waiters.empty() || count == 0) return {};
  return QueuePlanner{waiters, gpus, schedule}.plan_first(std::min(count, waiters.size()));
}

Plan show_what_is_kept(NodeStatus& node, std::span<const Waiter> waiters, const Schedule& schedule) {
  std::vector<GpuStatus> planned_gpus = waiters.empty() ? std::vector<GpuStatus>{} : node.gpus;
  Plan planned = plan(waiters, planned_gpus, schedule);
  node.reservations.assign(schedule.reservations.begin(), schedule.reservations.end());
  for (const auto& [at, keep] : planned.kept) {
    const auto open_until = keep.open_until > schedule.now ? keep.open_until : std::nullopt;
    node.gpus[at].kept_for = kept_for_waiter(waiters[keep.waiter], open_until);
  }
  // A waiter whose turn has come has yet to ask again, and nobody else gets its GPUs meanwhile.
  for (std::size_t waiter = 0; waiter < planned.placements.size(); ++waiter) {
    if (planned.placements[waiter].obstacle != Obstacle::kNone) continue;
    for (const std::size_t at : planned.placements[waiter].gpus)
      node.gpus[at].kept_for = kept_for_waiter(waiters[waiter], std::nullopt);
  }
  const std::vector<std::optional<Bytes>> rooms = room_for_fractions(node.gpus);
  for (std::size_t at = 0; at < node.gpus.size(); ++at) {
    GpuStatus& gpu = node.gpus[at];
    show_reservations(gpu, schedule);
    if (gpu.state != GpuState::kFree && rooms[at].value_or(Bytes{}) == Bytes{}) gpu.kept_for.reset();
    gpu.bookable = gpu.kept_for ? Bytes{} : rooms[at];
    if (gpu.kept_for && gpu.state == GpuState::kFree) gpu.state = GpuState::kKept;
  }
  return planned;
}

}  // namespace gpuyard
