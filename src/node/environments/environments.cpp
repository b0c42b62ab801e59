#include "node/environments/environments.h"

#include "base/text.h"
#include "model/tasks.h"
#include "share/leftovers.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestSettling = 2s;
// A shell's end takes its jobs along within a moment, unless they are meant to stay.
constexpr Duration kTimeForLeftoversToGo = 500ms;

Birthmark birthmark_of(const Holder& holder, const ProcessStat& stat) {
  // Where variables and images cannot be read, the session is the only mark, even if it is not the holder's alone.
  const bool marks_session = stat.session == holder.process.pid || (stat.stack_address == 0 && !holder.wrapper);
  return {.holder = holder.process,
          .since_ticks = holder.since_ticks,
          .session = marks_session ? stat.session : Pid{},
          .group = stat.group == holder.process.pid && !holder.wrapper ? stat.group : Pid{},
          .image = stat.stack_address,
          .image_is_shared = stat.forked,
          .terminal = stat.terminal};
}

}  // namespace

Environments::Environments(Host& host, const Users& users, JobKeeper& keeper, ExitWatch& exits,
                           const std::string& socket, EventLoop::Task wake)
    : host_(host),
      users_(users),
      keeper_(keeper),
      exits_(exits),
      wake_(std::move(wake)),
      processes_(host, socket,
                 [this] {
                   if (!settling_.empty() || searches_.next_step(host_.now())) wake_();
                 }),
      guests_(host, processes_, wake_),
      walks_(host) {}

void Environments::resume(JobUpdate saved) {
  Environment environment{std::move(saved), host_.now()};
  Job& job = environment.live().job();
  if (environment.state().boot != host_.facts().boot) {
    job.ending.remark = "the machine restarted";
    if (!job.ending.exit_code && !job.ending.signal && host_.restarted_soon_after(job.start + job.elapsed))
      job.ending.state = JobState::kNodeFailure;
    environment.end();
    return keeper_.save(environment.take_update());
  }
  for (const ProcessId anchor : environment.anchors()) processes_.adopt(anchor, job.key);
  for (const Holder& holder : environment.booking().holders) exits_.watch(holder.process);
  const JobKey key = job.key;
  live_.emplace(key, std::move(environment));
  resumed_ = true;
}

void Environments::resume_loans(const Snapshot& snapshot) {
  for (const auto& [key, environment] : live_) follow_bookings(key, snapshot);
}

void Environments::notice_work_on_loans(const Snapshot& snapshot) {
  for (auto& [key, environment] : live_) {
    std::set<std::string> uuids;
    for (const std::string& uuid : environment.lent()) {
      const Gpu* gpu = find_gpu(snapshot.driver->gpus, uuid);
      const auto is_member = [&, job = key](const GpuProcess& listed) { return processes_.job_of(listed.pid) == job; };
      if (gpu != nullptr && std::ranges::any_of(listed_on(*gpu), is_member)) uuids.insert(uuid);
    }
    if (environment.works_on_lent(uuids)) follow_bookings(key, snapshot);
  }
}

std::vector<std::string> Environments::withheld_from_loans(const Environment& lender) const {
  std::vector<std::string> uuids{lender.lent().begin(), lender.lent().end()};
  if (lender.booking().holders.empty() &&
      has_work_beside_runs(processes_.all(), processes_.members_of(lender.job().key),
                           std::bind_front(&ProcessReader::is_alive, host_.processes())))
    std::ranges::transform(lender.booking().cards, std::back_inserter(uuids), &EnvironmentBooking::Card::uuid);
  return uuids;
}

void Environments::discover(const Snapshot& snapshot, std::span<const Process> changed) {
  for (const Process& process : changed) processes_.read_again(process.id.pid);
  if (std::exchange(discovered_in_, snapshot.serial) == snapshot.serial) return;
  std::vector<Ties> ties;
  ties.reserve(live_.size());
  for (const auto& [key, environment] : live_) ties.push_back(environment.ties());
  processes_.discover(ties);
  for (auto& [job, holder] : guests_.follow(live_)) {
    if (!holder.kernel) holder.since_ticks = host_.processes()->ticks();
    if (live_.at(job).booking().is_held_by(holder.process)) continue;
    live_.at(job).booking().add_holder(holder);
    take_in_holder(live_.at(job), holder);
  }
}

bool Environments::is_due(const Environment& environment) const {
  const JobKey key = environment.job().key;
  // Somebody waits for the answer, so the news of an end must not be late.
  const auto has_ended = [&](ProcessId process) {
    return settling_.empty() ? exits_.has_ended(process) : !host_.processes()->is_alive(process);
  };
  const auto leftover = leftovers_.find(key);
  return (changed_.contains(key) && !pinned_.contains(key)) || searches_.has(key) ||
         (leftover != leftovers_.end() && has_ended(leftover->second.process)) ||
         std::ranges::any_of(environment.booking().holders, has_ended, &Holder::process);
}

void Environments::catch_up(const Snapshot& snapshot) {
  if (resumed_) return sample(snapshot);
  std::vector<JobKey> due;
  for (const auto& [key, environment] : live_) {
    if (is_due(environment)) due.push_back(key);
  }
  if (due.empty() && settling_.empty() && !guests_.has_news()) return;
  discover(snapshot);
  for (const JobKey key : due) sample_one(key, snapshot);
  plan_next_step();
}

void Environments::sample(const Snapshot& snapshot) {
  resumed_ = false;
  discover(snapshot);
  for (auto next = live_.begin(); next != live_.end();) sample_one((next++)->first, snapshot);
  std::map<JobKey, MemoryMeter*> meters;
  for (auto& [key, environment] : live_) {
    meters[key] = &environment.memory_meter();
    guests_.look_for_kernels(environment);
    users_.name_owner(environment.live().job());
  }
  walks_.serve(meters, snapshot.now);
  plan_next_step();
}

void Environments::sample_one(JobKey job, const Snapshot& snapshot) {
  using Phase = Environment::Phase;
  Environment& environment = live_.at(job);
  if (!pinned_.contains(job)) changed_.erase(job);
  environment.sample(snapshot, processes_.read_usage(job),
                     std::bind_front(&ProcessReader::is_alive, host_.processes()));
  const Phase phase = environment.phase();
  if (phase == Phase::kLeftovers) watch_leftovers(environment, snapshot.now);
  if (phase == Phase::kHeld) leftovers_.erase(job);
  if (phase != Phase::kEmpty) searches_.call_off(job);
  const bool is_over =
      phase == Phase::kOver || (phase == Phase::kEmpty && searches_.advance(job, environment.job().uid, snapshot.now) &&
                                !guests_.may_find_container(environment, searches_.age(job, snapshot.now)));
  if (is_over && !pinned_.contains(job)) end(job, snapshot);
}

void Environments::watch_leftovers(Environment& environment, Instant now) {
  const auto [place, is_new] = leftovers_.try_emplace(environment.job().key, Leftover{.since = now});
  Leftover& leftover = place->second;
  const bool is_to_be_told =
      !leftover.told && now - leftover.since >= kTimeForLeftoversToGo && !environment.booking().cards.empty();
  const bool needs_another = is_new || exits_.has_ended(leftover.process);
  if (!needs_another && !is_to_be_told) return;
  // Only the members that were saved can be found again after a restart, so one of those must be alive.
  if (needs_another) save(environment.job().key);
  const std::vector<Process> living = living_members(environment);
  if (living.empty()) return wake_();
  leftover.process = living.front().id;
  exits_.watch(leftover.process);
  if (!is_to_be_told) return;
  leftover.told = true;
  Job& job = environment.live().job();
  const bool was_noted = std::ranges::count(job.events, kLeftoversEvent, &Event::kind) > 0;
  if (was_noted) return;
  job.note(environment.live().time_at(leftover.since), kLeftoversEvent,
           fmt::format("the {} had gone, and the processes that it left kept the booking",
                       job.is_run ? "command" : "shell"));
  if (!environment.was_abandoned()) return;
  std::set<std::uint32_t> terminals;
  for (const Birthmark& mark : environment.booking().birthmarks) terminals.insert(mark.terminal);
  for (const std::uint32_t terminal : terminals)
    host_.write_to_terminal(terminal, job.uid, leftovers_text(job.id, living));
}

void Environments::end(JobKey job, const Snapshot& snapshot) {
  Environment environment = std::move(live_.extract(job).mapped());
  environment.end();
  searches_.call_off(job);
  leftovers_.erase(job);
  processes_.forget(job);
  const std::string& parent_id = environment.booking().parent;
  for (auto& [key, other] : live_) {
    if (other.booking().parent != environment.job().id) continue;
    other.booking().parent = parent_id;
    // What the job had borrowed and lent on is still its lender's.
    for (EnvironmentBooking::Card& card : other.booking().cards) {
      const auto& cards = environment.booking().cards;
      card.borrowed &=
          std::ranges::any_of(cards, [&](const auto& own) { return own.uuid == card.uuid && own.borrowed; });
    }
  }
  if (const Environment* parent = with_id(parent_id)) {
    // The parent's member that waits for the wrapper takes over its CPU time, which is charged here already.
    if (environment.job().is_run)
      live_.at(parent->job().key).tree_meter().discount(environment.job().cpu_seconds.value_or(0));
    Snapshot present = snapshot;
    present.now = host_.now();
    follow_bookings(parent->job().key, present);
  }
  keeper_.save(environment.take_update());
}

void Environments::when_settled(EventLoop::Task task) {
  settling_.push_back(
      {processes_.discoveries() + 1, host_.loop().at_the_latest_after(kLongestSettling, std::move(task))});
  host_.loop().after(kLongestSettling, [this, discovery = settling_.back().discovery] {
    std::erase_if(settling_, [&](const Settling& one) { return one.discovery <= discovery; });
  });
  wake_();
}

void Environments::plan_next_step() {
  std::erase_if(settling_, [&](const Settling& one) {
    if (processes_.discoveries() < one.discovery || processes_.has_stranger(one.discovery) ||
        searches_.any_begun_by(one.discovery))
      return false;
    // Through the loop, since the task may take a snapshot of its own.
    host_.loop().post(one.task);
    return true;
  });
  constexpr Duration kPauseWhileSettling = 10ms;
  const std::optional<Duration> pause = searches_.next_step(host_.now());
  if (pause == 0s) return wake_();
  if ((!pause && settling_.empty()) || std::exchange(step_planned_, true)) return;
  host_.loop().after(std::min<Duration>(pause.value_or(kPauseWhileSettling), 1s), [this] {
    step_planned_ = false;
    wake_();
  });
}

void Environments::create(Job job, Instant now) {
  const JobKey key = job.key;
  live_.emplace(key, Environment{std::move(job), host_.facts().boot, now});
}

void Environments::sample_before(JobKey job, const BookingChange& change, const Snapshot& snapshot) {
  if (!change.stops_holding && !change.release) return;
  discover(snapshot);
  live_.at(job).sample(snapshot, processes_.read_usage(job),
                       std::bind_front(&ProcessReader::is_alive, host_.processes()));
}

void Environments::apply(JobKey job, const BookingChange& change, const Snapshot& snapshot) {
  Environment& environment = live_.at(job);
  EnvironmentBooking& booking = environment.booking();
  const bool is_new_holder = change.joins && !booking.is_held_by(change.joins->process);
  booking.apply(change, {snapshot.now, environment.live().time_at(snapshot.now), host_.processes()->ticks()});
  if (is_new_holder) take_in_holder(environment, booking.holders.back());
  for (const ProcessId leaver : change.leave) processes_.expel(leaver, job);
  if (!change.leave.empty()) environment.set_roots(processes_.members_of(job));
  if (change.kernel) {
    discover(snapshot);
    guests_.look_for_kernels(environment);
  }
  if (change.release) changed_.insert(job);
  processes_.reconsider();
  follow_bookings(job, snapshot);
}

void Environments::undo(const Undo& undo, const Snapshot& snapshot) {
  Environment& environment = live_.at(undo.job);
  const EnvironmentBooking changed = std::exchange(
      environment.booking(), undo.before.value_or(EnvironmentBooking{.parent = environment.booking().parent}));
  for (const Holder& holder : changed.holders) {
    if (!environment.booking().is_held_by(holder.process)) processes_.expel(holder.process, undo.job);
  }
  for (const Holder& holder : std::vector{environment.booking().holders}) {
    if (!changed.is_held_by(holder.process)) take_in_holder(environment, holder);
  }
  follow_bookings(undo.job, snapshot);
  if (undo.before) return;
  live_.erase(undo.job);
  pinned_.erase(undo.job);
  changed_.erase(undo.job);
  unsaved_.erase(undo.job);
  searches_.call_off(undo.job);
  leftovers_.erase(undo.job);
  processes_.forget(undo.job);
}

void Environments::unpin(JobKey job) {
  if (pinned_.erase(job) == 0) return;
  if (unsaved_.erase(job) > 0) save(job);
  const Environment& environment = live_.at(job);
  const bool may_end = environment.phase() != Environment::Phase::kHeld || environment.booking().holders.empty();
  if (may_end) changed_.insert(job);
}

void Environments::take_in_holder(Environment& environment, const Holder& holder) {
  const ProcessReader& reader = *host_.processes();
  // What it has used so far is not the job's.
  environment.tree_meter().admit(reader.gauge(holder.process)->read().value_or(ProcessUsage{.id = holder.process}));
  processes_.adopt(holder.process, environment.job().key);
  exits_.watch(holder.process);
  std::vector<Birthmark>& marks = environment.booking().birthmarks;
  std::erase_if(marks, [&](const Birthmark& mark) { return mark.holder == holder.process; });
  const auto stat = reader.stat(holder.process.pid);
  if (!stat) return;
  marks.push_back(birthmark_of(holder, *stat));
  if (environment.state().session == Pid{}) environment.set_session(stat->session);
}

Loans Environments::loans_of(const Environment& lender) const {
  Loans loans;
  for (const auto& [key, child] : live_) {
    if (child.booking().parent != lender.job().id) continue;
    for (const EnvironmentBooking::Card& card : child.booking().cards) {
      if (!card.borrowed) continue;
      const std::optional<Bytes> fraction = child.booking().config.fraction();
      std::optional<Bytes>& lent = loans.try_emplace(card.uuid, Bytes{}).first->second;
      lent = lent && fraction ? std::optional{*lent + *fraction} : std::nullopt;
    }
  }
  return loans;
}

/// Of the job and of its lender.
void Environments::follow_bookings(JobKey job, const Snapshot& snapshot) {
  std::vector<std::pair<LiveJob*, std::string>> begun;
  const Environment* lender = with_id(live_.at(job).booking().parent);
  for (const JobKey key : lender == nullptr ? std::vector{job} : std::vector{lender->job().key, job}) {
    Environment& environment = live_.at(key);
    const std::optional<Quota> quota = users_.quota_of(environment.job().uid);
    for (std::string& uuid :
         environment.follow_booking(snapshot, loans_of(environment), quota ? quota->max_time : std::nullopt))
      begun.emplace_back(&environment.live(), std::move(uuid));
  }
  // On a card that two jobs hold, the device's readings are no longer one job's.
  for (const auto& [live, uuid] : begun) {
    for (auto& [key, other] : live_) {
      if (&other.live() == live || !other.live().holds(uuid)) continue;
      other.live().share(uuid);
      live->share(uuid);
    }
  }
}

void Environments::command_started(Environment& environment, const Process& command) {
  environment.command_started(command);
  processes_.adopt(command.id, environment.job().key);
}

void Environments::command_ended(Environment& environment, const CommandEnd& end, const Snapshot& snapshot) {
  if (end.children_left) discover(snapshot);
  environment.command_ended(end);
  // The finish request can arrive late, so end the job at the time that it carries.
  Snapshot then = snapshot;
  then.now = std::clamp(end.time, std::min(snapshot.now, environment.live().started() + environment.job().elapsed),
                        snapshot.now);
  sample_one(environment.job().key, then);
  plan_next_step();
}

void Environments::save(JobKey job) {
  if (pinned_.contains(job)) {
    unsaved_.insert(job);
  } else {
    keeper_.save(live_.at(job).take_update());
  }
}

std::vector<JobUpdate> Environments::take_updates(std::optional<std::string_view> name) {
  std::vector<JobUpdate> updates;
  for (auto& [key, environment] : live_) {
    if (!pinned_.contains(key) && (!name || is_covered_by(environment.job().id, *name)))
      updates.push_back(environment.take_update());
  }
  return updates;
}

std::vector<LiveJob*> Environments::jobs() {
  std::vector<LiveJob*> jobs;
  jobs.reserve(live_.size());
  for (auto& [key, environment] : live_) jobs.push_back(&environment.live());
  return jobs;
}

const Job* Environments::job_of(Pid pid) const {
  const auto job = processes_.job_of(pid);
  return job ? &live_.at(*job).job() : nullptr;
}

const Environment* Environments::find(const std::function<bool(const Environment&)>& is_it) const {
  const auto found = std::ranges::find_if(live_, [&](const auto& entry) { return is_it(entry.second); });
  return found == live_.end() ? nullptr : &found->second;
}

const Environment* Environments::with_id(std::string_view id) const {
  return id.empty() ? nullptr : find([&](const Environment& one) { return one.job().id == id; });
}

const Environment* Environments::around(const Process& process) const {
  const auto job = processes_.job_around(process);
  return job ? &live_.at(*job) : nullptr;
}

std::vector<Process> Environments::living_members(const Environment& environment) const {
  std::vector<Process> living;
  for (const ProcessId member : processes_.members_of(environment.job().key)) {
    if (member == environment.booking().wrapper || !host_.processes()->is_alive(member)) continue;
    if (auto process = host_.processes()->process(member.pid)) living.push_back(std::move(*process));
  }
  return living;
}

}  // namespace gpuyard
