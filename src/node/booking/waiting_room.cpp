#include "node/booking/waiting_room.h"

namespace gpuyard {
namespace {

constexpr Duration kUsualHold = 3s;
constexpr Duration kLongestHold = 10min;
constexpr Duration kLongestAbsence = 8s;
constexpr Duration kPauseWithoutDescriptors = 2s;
// Further back, a waiter keeps no GPU from anybody, so it does not matter whether it listens.
constexpr std::size_t kMostChecked = 16;

struct SavedWaiter {
  std::string boot;
  Waiter waiter;
};

void describe(Json& json, SavedWaiter& saved) {
  Waiter& waiter = saved.waiter;
  json("boot", saved.boot);
  json("process", waiter.process);
  json("uid", waiter.asker.uid);
  json("job_id", waiter.asker.job_id);
  json("slurm_job", waiter.asker.slurm_job);
  json("lender", waiter.asker.lender.job_id);
  json("lender_lends", waiter.asker.lender.lends);
  describe(json, static_cast<GpuChoice&>(waiter.demand));
  json("gpus", waiter.demand.gpus);
  json.if_set("fraction", waiter.demand.fraction);
  json("name", waiter.name);
  json("since", waiter.since);
  json.if_set("time", waiter.time);
  json("round", waiter.round);
}

/// The further back a waiter is, the more rarely it hears that it has moved, so that a long queue costs little.
Duration time_between_notices(std::size_t place) {
  return place <= 3 ? 0s : std::max<Duration>(10s, static_cast<std::int64_t>(place) * 500ms);
}

}  // namespace

void WaitingRoom::resume(std::span<const std::string> saved, const std::function<bool(ProcessId)>& served) {
  std::vector<Waiter> waiters;
  for (const std::string& text : saved) {
    auto [boot, waiter] = from_json<SavedWaiter>(text);
    const ProcessId process = waiter.process;
    if (boot != host_.facts().boot || !host_.processes()->is_alive(process) || served(process)) {
      save(process.pid, std::nullopt, {});
      continue;
    }
    waiter.demand.waits = true;
    waiters.push_back(std::move(waiter));
    seats_[process.pid] = {.process = process, .heard = host_.now()};
    exits_.watch(process);
  }
  queue_ = Queue{std::move(waiters)};
}

void WaitingRoom::admit(Waiter waiter, std::string reason, BookingRequest request) {
  const ProcessId process = waiter.process;
  if (const auto earlier = seats_.find(process.pid); earlier != seats_.end() && earlier->second.process != process)
    leave(process.pid, false);
  const bool is_new = !seats_.contains(process.pid);
  const auto is_same_user = [&](const Waiter& other) { return other.asker.uid == waiter.asker.uid; };
  if (is_new && std::ranges::count_if(queue_.waiters(), is_same_user) >= kMostWaitersOfAUser)
    throw Failure{fail(Fault::kRefused,
                       "you have {} requests in the queue, which is the limit: use `gpuyard submit` for more",
                       kMostWaitersOfAUser)};
  queue_.join(std::move(waiter));
  const std::size_t place = *queue_.place_of(process) + 1;
  Seat& seat = seats_[process.pid];
  if (seat.parked) tell(seat, place);
  seat = {process, std::move(reason), std::nullopt, host_.now(), seat.told_place};
  exits_.watch(process);
  if (is_new) {
    // It is told its place once that is on disk. If the disk refuses, the queue goes on in memory.
    seat.told_place = place;
    const Grant told{.waiting = Waiting{place, queue_.waiters().size(), seat.reason}};
    return save(process.pid, to_json(SavedWaiter{host_.facts().boot, queue_.waiters()[place - 1]}, Json::Times::kExact),
                [done = std::move(request.done), told] { done(BookingRequest::Answer{told}); });
  }
  const auto peer = request.caller.peer.lock();
  seat.parked = std::move(request);
  if (peer && !peer->park()) tell(seat, place, kPauseWithoutDescriptors);
}

void WaitingRoom::save(Pid pid, std::optional<std::string> text, EventLoop::Task then) {
  archive_.submit(
      [name = fmt::format("{}/{}", kSettingsFolder, raw(pid)), text = std::move(text)](History& history) {
        history.settings().stage(name, text);
        // A daemon that finds a waiter on disk sees whether it is gone or served, so a removal needs no commit.
        if (text) history.commit(History::Outlasting::kTheDaemon);
      },
      [then = std::move(then)](const Result<>& /*saved*/) {
        if (then) then();
      });
}

bool WaitingRoom::leave(Pid pid, bool had_its_turn) {
  auto entry = seats_.extract(pid);
  if (!entry) return false;
  Seat& seat = entry.mapped();
  queue_.leave(seat.process, had_its_turn);
  std::erase_if(waiting_for_idle_, [&](const auto& entry) { return entry.second.process == seat.process; });
  save(pid, std::nullopt, {});
  if (seat.parked) seat.parked->done(fail(Fault::kRefused, "the request has left the queue"));
  return seat.parked.has_value();
}

void WaitingRoom::drop_dead() {
  std::vector<Pid> dead;
  for (const Waiter& waiter : queue_.waiters()) {
    if (exits_.has_ended(waiter.process)) dead.push_back(waiter.process.pid);
  }
  for (const Pid pid : dead) leave(pid, false);
}

void WaitingRoom::tell(Seat& seat, std::size_t place, Duration pause) {
  const BookingRequest request = *std::exchange(seat.parked, std::nullopt);
  seat.heard = host_.now();
  seat.told_place = place;
  request.done(BookingRequest::Answer{Grant{.waiting = Waiting{place, queue_.waiters().size(), seat.reason, pause}}});
}

bool WaitingRoom::is_listening(const Seat& seat) const {
  const auto peer = seat.parked->caller.peer.lock();
  return !(peer && peer->has_hung_up()) &&
         host_.processes()->stat(seat.process.pid).value_or(ProcessStat{}).state != 'T';
}

void WaitingRoom::arrange(std::span<const GpuStatus> gpus, WallTime date) {
  const Instant now = host_.now();
  for (Waiter& waiter : queue_.waiters()) {
    const Seat& seat = seats_.at(waiter.process.pid);
    waiter.present = seat.parked || (seat.heard && now - *seat.heard < kLongestAbsence);
  }
  queue_.arrange(gpus, date);
}

std::vector<BookingRequest> WaitingRoom::take_due(std::vector<GpuStatus> gpus, const Schedule& schedule) {
  const Instant now = host_.now();
  Plan planned = plan(queue_.waiters(), gpus, schedule);
  waiting_for_idle_.clear();
  for (const auto& [job, at] : planned.idle_in_the_way) waiting_for_idle_[job] = queue_.waiters()[at];
  std::vector<BookingRequest> due;
  for (std::size_t at = 0; at < planned.placements.size(); ++at) {
    Placement& placement = planned.placements[at];
    Seat& seat = seats_.at(queue_.waiters()[at].process.pid);
    queue_.waiters()[at].held_up = placement.must_wait() && placement.obstacle != Obstacle::kBusy;
    seat.reason = std::move(placement.reason);
    if (placement.must_wait() && seat.reason.empty()) seat.reason = "others are ahead";
    if (placement.must_wait() || !seat.parked) continue;
    if (is_listening(seat)) {
      due.push_back(*std::exchange(seat.parked, std::nullopt));
      seat.heard = now;
    } else {
      tell(seat, at + 1);
      seat.heard.reset();
    }
  }
  return due;
}

void WaitingRoom::keep_time() {
  const Instant now = host_.now();
  std::size_t place = 0;
  std::size_t listening = 0;
  for (const Waiter& waiter : queue_.waiters()) {
    Seat& seat = seats_.at(waiter.process.pid);
    ++place;
    if (!seat.parked) continue;
    if (listening < kMostChecked && !is_listening(seat)) {
      tell(seat, place);
      seat.heard.reset();
      continue;
    }
    ++listening;
    // The next look is a second away, and must not come after the client has given up.
    const Duration hold = std::min(seat.parked->terms()->hold.value_or(kUsualHold), kLongestHold) - 1s;
    if (now - *seat.heard >= (place == seat.told_place ? hold : std::min(hold, time_between_notices(place))))
      tell(seat, place);
  }
}

std::vector<QueueEntry> WaitingRoom::listing() const {
  std::vector<QueueEntry> places;
  for (const Waiter& waiter : queue_.waiters()) {
    places.push_back({.place = places.size() + 1,
                      .uid = waiter.asker.uid,
                      .user = waiter.asker.user,
                      .name = waiter.name,
                      .pid = waiter.process.pid,
                      .gpus = waiter.demand.gpus,
                      .fraction = waiter.demand.fraction,
                      .since = waiter.since,
                      .reason = seats_.at(waiter.process.pid).reason,
                      .time = waiter.time});
  }
  return places;
}

}  // namespace gpuyard
