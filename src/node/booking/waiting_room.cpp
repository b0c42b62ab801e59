#include "node/booking/waiting_room.h"

#include "probe/procfs.h"

namespace gpuyard {

static void describe(Json& json, Waiter& waiter) {
  json("process", waiter.process);
  json("uid", waiter.asker.uid);
  json("user", waiter.asker.user);
  json.if_set("max_gpus", waiter.asker.quota.max_gpus);
  json.if_set("max_gpu_memory", waiter.asker.quota.max_gpu_memory);
  json("job_id", waiter.asker.job_id);
  json("slurm_job", waiter.asker.slurm_job);
  describe(json, static_cast<GpuChoice&>(waiter.demand));
  json("gpus", waiter.demand.gpus);
  json.if_set("fraction", waiter.demand.fraction);
  json("name", waiter.name);
  json("since", waiter.since);
  json("round", waiter.round);
}

namespace {

constexpr Duration kLongestHold = 3s;
constexpr Duration kLongestAbsence = 8s;
constexpr std::size_t kMostWaitersOfAUser = 1000;
// Those further back hold no connection, of which a user has only so many.
constexpr std::size_t kMostHeldOfAUser = 128;
constexpr Duration kPauseFarBack = 2s;

struct SavedLine {
  std::string boot;
  std::vector<Waiter> waiters;
};

void describe(Json& json, SavedLine& saved) {
  json("boot", saved.boot);
  json("waiters", saved.waiters);
}

bool must_wait(const Placement& placement) {
  return placement.obstacle != Obstacle::kNone && placement.obstacle != Obstacle::kNever;
}

std::size_t count_of(std::span<const Waiter> waiters, Uid user) {
  return static_cast<std::size_t>(
      std::ranges::count_if(waiters, [&](const Waiter& waiter) { return waiter.asker.uid == user; }));
}

}  // namespace

WaitingRoom::WaitingRoom(const EventLoop& loop, Archive& archive, Survey survey)
    : loop_(loop), archive_(archive), survey_(std::move(survey)), exits_(loop, [this](ProcessId process) {
        leave(process, false);
        look_again();
      }) {}

void WaitingRoom::resume(const std::string& saved, const std::function<bool(ProcessId)>& served) {
  if (saved.empty()) return;
  auto earlier = from_json<SavedLine>(saved);
  if (earlier.boot != boot_id()) return;
  std::erase_if(earlier.waiters,
                [&](const Waiter& waiter) { return !is_alive(waiter.process) || served(waiter.process); });
  line_ = Queue{std::move(earlier.waiters)};
  for (const Waiter& waiter : line_.waiters()) {
    seats_[waiter.process] = {.heard = instant_now(), .has_waited = true};
    exits_.watch(waiter.process);
  }
}

bool WaitingRoom::hold(ProcessId process, EventLoop::Task its_turn, Tell tell) {
  const auto found = seats_.find(process);
  if (found == seats_.end() || !line_.waiters()[*line_.place_of(process)].present) return false;
  Seat& seat = found->second;
  if (!seat.placement || !must_wait(*seat.placement)) return false;
  seat.heard = instant_now();
  if (const Waiting waiting = waiting_of(process); waiting.pause > 0s) {
    tell(waiting);
    return true;
  }
  seat.its_turn = std::make_shared<EventLoop::Task>(std::move(its_turn));
  loop_.after(kLongestHold, [this, process, held = seat.its_turn, tell = std::move(tell)] {
    if (std::exchange(*held, {})) tell(waiting_of(process));
  });
  return true;
}

Result<Placement> WaitingRoom::try_turn(Waiter waiter, std::vector<GpuStatus> gpus) {
  const ProcessId process = waiter.process;
  if (!seats_.contains(process) && count_of(line_.waiters(), waiter.asker.uid) >= kMostWaitersOfAUser) {
    return fail(Fault::kRefused, "you have {} requests in line, which is the most: feed the rest in with `xargs -P`",
                kMostWaitersOfAUser);
  }
  line_.join(std::move(waiter));
  Seat& seat = seats_[process];
  seat.heard = instant_now();
  seat.its_turn.reset();
  serve_first(gpus);
  const Placement placement = *seat.placement;
  if (must_wait(placement)) {
    seat.has_waited = true;
    exits_.watch(process);
  } else {
    leave(process, seat.has_waited && placement.obstacle == Obstacle::kNone);
  }
  return placement;
}

std::set<std::size_t> WaitingRoom::serve_first(std::vector<GpuStatus>& gpus) {
  const Instant now = instant_now();
  for (Waiter& waiter : line_.waiters()) waiter.present = now - seats_.at(waiter.process).heard < kLongestAbsence;
  Plan planned = plan(line_, gpus);
  for (std::size_t place = 0; place < planned.placements.size(); ++place) {
    Seat& seat = seats_.at(line_.waiters()[place].process);
    seat.placement = std::move(planned.placements[place]);
    if (!must_wait(*seat.placement) && seat.its_turn && *seat.its_turn) loop_.post(std::exchange(*seat.its_turn, {}));
  }
  return planned.kept;
}

void WaitingRoom::look_again() {
  if (seats_.empty() || std::exchange(looking_, true)) return;
  loop_.post([this] {
    looking_ = false;
    for (auto next = seats_.begin(); next != seats_.end();) {
      const ProcessId process = (next++)->first;
      if (!exits_.watches(process) && !is_alive(process)) leave(process, false);
    }
    std::vector<GpuStatus> gpus = survey_();
    // While the driver is away, nobody is sent off for asking for more than there is.
    if (!gpus.empty()) serve_first(gpus);
  });
}

void WaitingRoom::withdraw(ProcessId process) {
  if (!seats_.contains(process)) return;
  leave(process, false);
  look_again();
}

/// Needs no save: a daemon that finds it on disk sees that it is gone or served.
void WaitingRoom::leave(ProcessId process, bool had_its_turn) {
  line_.leave(process, had_its_turn);
  seats_.erase(process);
}

Waiting WaitingRoom::waiting_of(ProcessId process) const {
  const auto place = line_.place_of(process);
  if (!place) return {};
  const std::span<const Waiter> waiters = line_.waiters();
  const bool far_back = count_of(waiters.first(*place), waiters[*place].asker.uid) >= kMostHeldOfAUser;
  return {.place = *place + 1,
          .length = waiters.size(),
          .reason = seats_.at(process).placement.value_or(Placement{}).reason,
          .pause = far_back ? kPauseFarBack : 0s};
}

void WaitingRoom::tell_place(ProcessId process, Tell tell) {
  after_next_save_.emplace_back([this, process, tell = std::move(tell)] { tell(waiting_of(process)); });
  save();
}

/// One at a time, so that a sweep's arrivals share their writes. If the disk refuses, the line goes on in memory.
void WaitingRoom::save() {
  if (after_next_save_.empty() || std::exchange(saving_, true)) return;
  archive_.submit(
      [text = to_json(SavedLine{boot_id(), line_.waiters()}, Json::Times::kExact)](History& history) {
        history.settings().stage(kSetting, text);
        history.commit(History::Outlasting::kTheDaemon);
        return "";
      },
      [this, tasks = std::exchange(after_next_save_, {})](const Result<std::string>& /*saved*/) {
        saving_ = false;
        for (const EventLoop::Task& task : tasks) task();
        save();
      });
}

std::vector<QueueEntry> WaitingRoom::listing() const {
  std::vector<QueueEntry> places;
  for (const Waiter& waiter : line_.waiters()) {
    places.push_back({.place = places.size() + 1,
                      .uid = waiter.asker.uid,
                      .user = waiter.asker.user,
                      .name = waiter.name,
                      .pid = waiter.process.pid,
                      .gpus = waiter.demand.gpus,
                      .fraction = waiter.demand.fraction,
                      .since = waiter.since,
                      .reason = seats_.at(waiter.process).placement.value_or(Placement{}).reason});
  }
  return places;
}

}  // namespace gpuyard
