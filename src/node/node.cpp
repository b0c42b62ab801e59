#include "node/node.h"

#include "base/log.h"
#include "base/text.h"
#include "formats/link_template.h"
#include "node/booking/queue_listing.h"
#include "service/job_requests.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestWaitForTheDriver = 2500ms;
// A user's commands come in bursts, and starting the driver again can take seconds.
constexpr Duration kTimeBeforeResting = 5s;

std::unique_ptr<SlurmJobs> watch_slurm(Host& host, Accounts& accounts, JobKeeper& keeper, const GpuProcesses& processes,
                                       SlurmJobs::Setup setup, const EventLoop::Task& wake) {
  if (!setup.config.slurm.watch) return nullptr;
  return std::make_unique<SlurmJobs>(host, accounts, keeper, processes, std::move(setup), wake);
}

GrantSettings grant_settings(const Node::Setup& setup, const Links& links, SlurmJobs* slurm) {
  GrantSettings settings{links, setup.job_variables, slurm};
  settings.variables.push_back(fmt::format("{}={}", kDaemonVariable, setup.socket));
  return settings;
}

}  // namespace

Inheritance Inheritance::read(History& history, const std::string& state_dir) {
  const auto read_all = [&] {
    Inheritance found{.running = history.resume_with_spares(state_dir + "/bookings"),
                      .highest_key = history.jobs().highest_key(),
                      .queue = history.settings().in_folder(WaitingRoom::kSettingsFolder),
                      .submissions = Submissions::read(history),
                      .reservations = history.settings().in_folder(ReservationBook::kSettingsFolder),
                      .card_records = history.settings().in_folder(HealthWatch::kSettingsFolder),
                      .exemptions = history.settings().get(ExemptUsers::kSetting).value_or("")};
    found.last_reservation =
        to_number<std::int64_t>(history.settings().get(ReservationBook::kLastIdSetting).value_or("")).value_or(0);
    const auto last = to_number<std::int64_t>(history.settings().get(BookingCommit::kLastIdSetting).value_or(""));
    found.last_environment = std::max(last.value_or(0), history.last_spare());
    return found;
  };
  try {
    return read_all();
  } catch (const Damage& damage) {
    history.recover(damage);
    return read_all();
  }
}

Node::Node(Host& host, Accounts& accounts, Archive& archive, Setup setup)
    : host_(host),
      config_(setup.config),
      links_(setup.links),
      personal_(setup.personal),
      users_(accounts, config_.limits),
      keeper_(archive, setup.inheritance.highest_key),
      exits_(host, wake_),
      gpu_processes_(host.processes()),
      environments_(host, users_, keeper_, exits_, setup.socket, wake_),
      slurm_(watch_slurm(host, accounts, keeper_, gpu_processes_, {config_, links_, setup.socket}, wake_)),
      health_(host, archive, setup.inheritance.card_records),
      survey_(host, accounts, gpu_processes_, health_,
              slurm_ ? std::vector<JobSource*>{&environments_, slurm_.get()} : std::vector<JobSource*>{&environments_},
              config_.excluded_gpus),
      submissions_(host, users_, environments_, keeper_, std::move(setup.inheritance.submissions), wake_),
      planner_(host, users_, environments_, survey_, submissions_, config_.privacy),
      wall_({host, accounts, config_, environments_, survey_, gpu_processes_,
             [this, is_named = setup.is_slurm_node] { return is_named || (slurm_ && slurm_->rules_here()); }},
            archive, setup.inheritance.exemptions, wake_),
      commit_(host, users_, environments_, keeper_, wall_, setup.inheritance.last_environment, wake_),
      waiting_room_(host, exits_, archive),
      reservations_(host, users_, archive, setup.inheritance.reservations, setup.inheritance.last_reservation),
      run_times_(archive),
      idle_notices_(config_.privacy),
      bookings_({host, environments_, survey_, planner_, commit_, waiting_room_},
                grant_settings(setup, links_, slurm_.get()), wake_),
      desk_({host, users_, environments_, planner_, commit_, waiting_room_, submissions_, archive}, links_),
      enforcer_(host, users_, environments_, config_.policy, personal_),
      executor_(host, environments_, commit_, archive),
      stacks_(
          host, config_, [this] { return live_jobs(); },
          [this](const Job& job) {
            const Environment* run = job.is_run ? environments_.with_id(job.id) : nullptr;
            return run == nullptr ? std::nullopt : std::optional{run->booking().wrapper.pid};
          }),
      driver_last_needed_(host.now()) {
  keeper_.when_job_ends([this](const Job& job) { run_times_.add(job); });
  for (JobUpdate& saved : setup.inheritance.running) {
    if (saved.job.kind == JobKind::kEnvironment) {
      environments_.resume(std::move(saved));
    } else if (slurm_) {
      slurm_->resume(std::move(saved));
    } else {
      saved.job.end = saved.job.start + saved.job.elapsed;
      keeper_.save(std::move(saved));
    }
  }
  waiting_room_.resume(setup.inheritance.queue, [this](ProcessId waiter) {
    return environments_.find([&](const Environment& one) { return one.booking().wrapper == waiter; }) != nullptr;
  });
  planner_.renew(waiting_room_.waiters());
  take_snapshot();
  environments_.resume_loans(snapshot_);
  if (slurm_) slurm_->write_notice(snapshot_);
  // The wall goes up in the step that finds the driver started.
  if (config_.wall.enabled) when_driver_is_ready(true, [] {});
}

void Node::reconfigure(const Config& config, const Links& links) {
  config_ = config;
  links_ = links;
  survey_.exclude(config_.excluded_gpus);
  enforcer_.follow_policy();
  step(Step::kKeepTime);
}

void Node::wake() {
  if (std::exchange(step_is_due_, true)) return;
  host_.loop().post([this] {
    if (step_is_due_) step(Step::kCatchUp);
  });
}

void Node::step(Step kind) {
  step_is_due_ = false;
  if (kind == Step::kSample) notice_clock_steps();
  take_snapshot();
  // That costs a connection for each free GPU. In between, a booking finds out when it tries to claim one.
  if (kind != Step::kCatchUp) survey_.look_at_claims();
  bookings_.conclude(snapshot_);
  if (!commit_.is_saving()) submissions_.catch_up();
  if (kind == Step::kSample) stacks_.collect();
  for (JobSource* source : survey_.sources()) {
    if (kind == Step::kSample) {
      source->sample(snapshot_);
    } else {
      source->catch_up(snapshot_);
    }
  }
  if (kind == Step::kSample) stacks_.steer();
  if (kind != Step::kCatchUp) {
    patrol(kind == Step::kSample);
    planner_.renew(waiting_room_.waiters());
    waiting_room_.keep_time();
    if (slurm_) slurm_->write_notice(snapshot_);
  }
  serve_bookings();
  desk_.catch_up(snapshot_);
  if (kind != Step::kCatchUp) tell_idle_holders();
  serve_driver_waits();
}

Schedule Node::schedule() const {
  return {snapshot_.date, reservations_.all(), std::min(config_.policy.idle_after, kIdleEnoughToPass)};
}

/// Reservations come first, so that one which needs another GPU gets the next that comes free.
void Node::serve_bookings() {
  if (!reservations_.all().empty())
    executor_.carry_out(reservations_.tend(survey_.status(snapshot_), waiting_room_.waiters()), {}, snapshot_);
  bookings_.serve(snapshot_, schedule());
  if (!waiting_room_.waiters().empty()) run_times_.recall();
}

void Node::tell_idle_holders() {
  if (waiting_room_.waiting_for_idle().empty()) return;
  const Sharing sharing = bookings_and_use();
  executor_.carry_out(idle_notices_.due(waiting_room_.waiting_for_idle(), sharing, snapshot_.now), sharing, snapshot_);
}

NodeStatus Node::status() const {
  NodeStatus node = survey_.status(snapshot_);
  add_queue(node, waiting_room_, desk_.starters(), schedule(), run_times_);
  return node;
}

NodeStatus Node::status_of_gpus() const {
  NodeStatus node = survey_.status(snapshot_);
  show_what_is_kept(node, waiting_room_.queue().waiters(), schedule());
  return node;
}

void Node::take_snapshot() {
  const Instant now = host_.now();
  if (!personal_ || !environments_.all().empty() || !waiting_room_.waiters().empty()) driver_last_needed_ = now;
  resting_ = now - driver_last_needed_ > kTimeBeforeResting;
  if (resting_) {
    host_.rest_driver();
  } else {
    host_.read_driver();
  }
  health_.update();
  snapshot_ = {.now = now,
               .interval = config_.interval,
               .machine_cores = host_.facts().cores,
               .driver = &host_.driver(),
               .relation = [this](const Job& job, const Gpu& gpu,
                                  const GpuProcess& process) { return survey_.relation(snapshot_, job, gpu, process); },
               .date = host_.date(),
               .serial = snapshot_.serial + 1,
               .read_cores = std::bind_front(&Node::read_cores, this)};
  idle_seconds_.clear();
  const std::vector<Process> newcomers = gpu_processes_.update(host_.driver(), now);
  if (!newcomers.empty()) environments_.discover(snapshot_, newcomers);
  environments_.notice_work_on_loans(snapshot_);
  survey_.update(snapshot_);
}

std::optional<CoreTimes> Node::read_cores(std::span<const Pid> processes) {
  if (idle_seconds_.empty()) idle_seconds_ = host_.processes()->idle_seconds();
  CoreTimes times{.cores = host_.processes()->cores(processes)};
  for (const int core : times.cores) {
    const auto idle = idle_seconds_.find(core);
    // Some containers show only as many cores as they have, under other numbers.
    if (idle == idle_seconds_.end()) return std::nullopt;
    times.idle_seconds += idle->second;
  }
  return times.cores.empty() ? std::nullopt : std::optional{std::move(times)};
}

void Node::look() {
  driver_last_needed_ = host_.now();
  take_snapshot();
  survey_.look_at_claims();
}

/// A job's times go on from its start by a clock that never steps, so they no longer match the date.
void Node::notice_clock_steps() {
  const Instant now = host_.now();
  const Duration lead = host_.date().time_since_epoch() - now.time_since_epoch();
  // The two readings are not of one instant if this process was stopped between them.
  if (host_.now() - now > 1s) return;
  const Duration jump = lead - std::exchange(clock_lead_, lead).value_or(lead);
  if (std::chrono::abs(jump) < 5s) return;
  const std::string text = fmt::format("the machine's clock jumped {} by {}", jump > 0s ? "ahead" : "back",
                                       duration_text(std::chrono::abs(jump)));
  say("{}", text);
  for (LiveJob* live : live_jobs())
    live->job().note(live->time_at(now), "clock", text + ", which this job's times leave out");
}

void Node::patrol(bool sampled) {
  const auto has_deadline = [](const Environment& one) { return one.booking().deadline.has_value(); };
  if (!sampled && !enforcer_.is_busy() && environments_.find(has_deadline) == nullptr) return;
  environments_.discover(snapshot_);
  if (!gpu_processes_.all().empty()) enforcer_.exemptions().follow_links();
  const bool is_empty = environments_.all().empty() && gpu_processes_.all().empty();
  const Sharing sharing = is_empty ? Sharing{} : bookings_and_use();
  executor_.carry_out(enforcer_.patrol(sharing, snapshot_.now, sampled), sharing, snapshot_);
}

Sharing Node::bookings_and_use() const {
  Sharing sharing{.node = survey_.status(snapshot_)};
  for (const auto& [key, environment] : environments_.all()) {
    if (!environment.booking().release) sharing.environments.push_back(environment.status(snapshot_.now));
  }
  return sharing;
}

Sharing Node::sharing() const {
  Sharing sharing = bookings_and_use();
  add_queue(sharing.node, waiting_room_, desk_.starters(), schedule(), run_times_);
  sharing.queue = sharing.node.queue;
  for (EnvironmentStatus& environment : sharing.environments)
    environment.exempt = enforcer_.exemptions().spares_user(environment.uid);
  return sharing;
}

void Node::when_driver_is_ready(bool for_booking, EventLoop::Task task) {
  driver_last_needed_ = host_.now();
  if (host_.driver().has_started()) return task();
  driver_waits_.push_back({for_booking, host_.loop().at_the_latest_after(kLongestWaitForTheDriver, std::move(task))});
  wake();
}

void Node::serve_driver_waits() {
  const DriverView& driver = host_.driver();
  std::erase_if(driver_waits_, [&](const DriverWait& wait) {
    const bool is_ready = wait.for_booking ? driver.has_started() : driver.settled;
    if (is_ready) host_.loop().post(wait.task);
    return is_ready;
  });
  if (driver_waits_.empty() || std::exchange(listens_to_driver_, true)) return;
  host_.when_driver_speaks([this] {
    listens_to_driver_ = false;
    wake();
  });
}

void Node::change(const Caller& caller, BookingRequest::Body body, BookingRequest::Done done) {
  BookingRequest request{caller, std::move(body), std::string{}, std::move(done)};
  if (const auto* run = std::get_if<BookRequest>(&request.body); run != nullptr && !run->inside.empty())
    environments_.read_again(caller.pid);
  if (const auto admitted = outcome_of([&] { desk_.admit(request); }); !admitted) return request.done(admitted.error());
  when_plannable(std::move(request), [this](const BookingRequest& ready) { bookings_.add(ready); });
}

void Node::submit(const Caller& caller, const SubmitRequest& request,
                  const std::function<void(Result<Receipt>)>& done) {
  BookRequest trial = static_cast<const BookRequest&>(request);
  trial.wait = true;
  trial.submitted.reset();
  const auto refuse = [done](const Result<BookingRequest::Answer>& answer) { done(answer.error()); };
  when_plannable({caller, trial, std::string{}, refuse}, [this, request, done](const BookingRequest& ready) {
    look();
    desk_.submit(ready, request, snapshot_, schedule(), done);
  });
}

void Node::cancel(Uid caller, const CancelRequest& request, const std::function<void(Result<Cancelled>)>& done) {
  desk_.check_owner(caller, request, [this, caller, request, done](const Result<>& allowed) {
    if (!allowed) return done(allowed.error());
    take_snapshot();
    desk_.cancel(caller, request, snapshot_, done);
    wake();
  });
}

void Node::when_plannable(BookingRequest request, std::function<void(const BookingRequest&)> task) {
  if (slurm_ && slurm_->rules_here()) {
    look();
    const LiveJob* around = slurm_->find_job_around(request.caller.pid, snapshot_);
    request.slurm_job =
        fail(Fault::kRefused,
             "Slurm hands out this machine's GPUs: ask it for some, as with `srun --gres=gpu:1`, or use --gpus 0");
    if (around != nullptr) request.slurm_job = around->job().id;
  }
  if (!request.needs_driver()) return task(request);
  when_driver_is_ready(true, [this, request = std::move(request), task = std::move(task)] {
    if (host_.driver().has_started()) return task(request);
    request.done(fail(Fault::kStarting, "the NVIDIA driver is still starting; if that lasts, see dmesg"));
  });
}

Grant Node::look_up(const Caller& caller, const EnvironmentRequest& request) {
  take_snapshot();
  if (request.with_members || (!request.id && !request.eid)) environments_.discover(snapshot_);
  return bookings_.look_up(caller, request, snapshot_);
}

Environment* Node::run_of(const Caller& caller, const std::string& id, Pid wrapper) {
  const Environment* found = environments_.with_id(id);
  if (found == nullptr || !found->awaits_word_from(wrapper) || found->job().uid != caller.uid) return nullptr;
  return &environments_.at(found->job().key);
}

void Node::start(const Caller& caller, const StartRequest& request) {
  const auto command = host_.processes()->process(caller.pid);
  if (Environment* run = command ? run_of(caller, request.id, command->parent) : nullptr)
    environments_.command_started(*run, *command);
}

void Node::finish(const Caller& caller, const FinishRequest& request, EventLoop::Task done) {
  take_snapshot();
  Environment* run = run_of(caller, request.id, caller.pid);
  if (run == nullptr) return done();
  CommandEnd end{.ending = {.exit_code = request.exit_code, .signal = request.signal},
                 .time = request.time.value_or(snapshot_.now),
                 .children_seconds = request.children_seconds,
                 .largest_process = std::min(request.largest_process, run->job().allowance.memory.value_or(Bytes{})),
                 .children_left = request.children_left};
  if (std::optional<SubmittedFacts>& submitted = run->live().job().submitted; submitted && request.start_failure) {
    submitted->started = false;
    end.ending = {.remark = valid_utf8(*request.start_failure, kLongestRemark), .state = JobState::kFailed};
  }
  environments_.command_ended(*run, end, snapshot_);
  const Environment* after = environments_.with_id(request.id);
  if (after != nullptr && after->phase() == Environment::Phase::kEmpty)
    return environments_.when_settled(std::move(done));
  // The next in the queue comes before this job's report.
  serve_bookings();
  done();
}

void Node::mark(const Caller& caller, const MarkRequest& request) {
  const std::string text = valid_utf8(trim(request.text), kLongestMark);
  if (text.empty()) throw Failure{fail(Fault::kInvalid, "a mark needs a text, such as 'epoch 3'")};
  std::vector<LiveJob*> jobs = live_jobs();
  std::erase_if(jobs, [&](const LiveJob* live) {
    return std::ranges::count(request.ids, live->job().id) == 0 ||
           (caller.uid != kRoot && caller.uid != live->job().uid);
  });
  // A Slurm job may be too young to be known by its id.
  if (jobs.empty()) {
    look();
    environments_.discover(snapshot_);
    const Environment* around = environments_.around(host_.processes()->process(caller.pid).value_or(Process{}));
    if (around != nullptr && request.ids.empty()) jobs.push_back(&environments_.at(around->job().key).live());
    if (LiveJob* slurm_job = slurm_ ? slurm_->find_job_around(caller.pid, snapshot_) : nullptr)
      jobs.push_back(slurm_job);
  }
  if (jobs.empty())
    throw Failure{fail(Fault::kNotFound, "this is not inside a running job of yours. Name one with --job")};
  const Instant now = host_.now();
  for (LiveJob* live : jobs)
    add_mark(live->job().marks, {live->time_at(std::clamp(request.time.value_or(now), live->started(), now)), text});
}

void Node::reserve(const Caller& caller, const ReserveRequest& request, std::function<void(Result<Reserved>)> done) {
  look();
  if (slurm_ && slurm_->rules_here())
    throw Failure{fail(Fault::kRefused, "Slurm hands out this machine's GPUs: ask its admin for a reservation")};
  if (!host_.driver().has_started())
    throw Failure{fail(Fault::kStarting, "the NVIDIA driver is still starting; if that lasts, see dmesg")};
  const ProcessId asker = host_.processes()->process(caller.pid).value_or(Process{}).id;
  reservations_.reserve(caller.uid, asker, request, survey_.status(snapshot_),
                        [this, done = std::move(done)](Result<Reserved> reply) {
                          if (reply && personal_)
                            reply->notes.emplace_back(
                                "this is your personal daemon, so other users can still book these GPUs: keeping them "
                                "out needs the system daemon");
                          done(std::move(reply));
                        });
}

void Node::unreserve(const Caller& caller, const UnreserveRequest& request,
                     std::function<void(Result<Unreserved>)> done) {
  const bool sees_all = config_.privacy.shows_all_to(users_.account_of(caller.uid).user, caller.uid);
  reservations_.unreserve(caller.uid, request, sees_all, [this, done = std::move(done)](Result<Unreserved> reply) {
    wake();
    done(std::move(reply));
  });
}

void Node::enforce(Uid caller, std::variant<EnforceRequest, ExecuteRequest> request,
                   std::function<void(Enforced)> done) {
  enforcer_.exemptions().follow_links();
  // A process that is new on a GPU may be known only by its variables.
  environments_.when_settled([this, caller, request = std::move(request), done = std::move(done)] {
    look();
    environments_.discover(snapshot_);
    const Sharing sharing = bookings_and_use();
    auto [answer, actions] =
        std::visit([&](const auto& body) { return enforcer_.decide(sharing, snapshot_.now, caller, body); }, request);
    std::ranges::move(executor_.carry_out(actions, sharing, snapshot_), std::back_inserter(answer.refused));
    done(std::move(answer));
  });
}

void Node::clear_health(Uid caller, const ClearHealthRequest& request, EventLoop::Task done) {
  look();
  health_.clear(caller, request, std::move(done));
  wake();
}

void Node::observe(const Caller& caller, const std::string& id, Duration time, StackWatch::Done done) {
  for (LiveJob* live : live_jobs()) {
    const Job& job = live->job();
    const bool is_named = job.id == id || (job.array && job.task_label() == id);
    if (is_named && is_owner_or_root(caller, job)) return stacks_.observe(*live, time, std::move(done));
  }
  throw Failure{
      fail(Fault::kNotFound, "no job {} of yours is running on this machine: `gpuyard jobs` lists them", quote(id))};
}

std::optional<Job> Node::task_ended(Pid asker, const TaskEndRequest& request) {
  if (!slurm_) return std::nullopt;
  look();
  return slurm_->task_ended(asker, request, snapshot_);
}

void Node::epilog_ran() {
  if (!slurm_) return;
  look();
  slurm_->epilog_ran(snapshot_);
}

std::vector<JobUpdate> Node::take_updates(std::optional<std::string_view> name) {
  std::vector<JobUpdate> updates;
  for (JobSource* source : survey_.sources())
    std::ranges::move(source->take_updates(name), std::back_inserter(updates));
  return updates;
}

}  // namespace gpuyard
