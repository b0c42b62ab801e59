#include "node/node.h"

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "probe/allowance.h"

namespace gpuyard {
namespace {

/// A slip in the name would leave the card bookable without a sign.
void warn_of_idle_exclusions(std::span<const std::string> names, const DriverView& driver) {
  for (const std::string& name : names) {
    if (std::ranges::any_of(driver.gpus, [&](const Gpu& gpu) { return names_gpu(name, gpu.identity); })) continue;
    say("[gpus] exclude has {}, which is none of this machine's GPUs: see `gpuyard gpus --json`", quote(name));
  }
}

Relation relation_to(const Job& job, const Gpu& gpu, const GpuProcess& process, const Occupant& occupant) {
  if (occupant.sight == Occupant::Sight::kJustEnded) return Relation::kEnded;
  if (is_mps_server(occupant)) return Relation::kMpsServer;
  // The Slurm job around an environment holds its GPU too, but is no neighbour.
  const Job* other = occupant.job != nullptr && occupant.job->id != job.slurm_job ? occupant.job : nullptr;
  const auto holds_it = [&](const JobGpu& booked) { return booked.uuid == gpu.identity.uuid && booked.held(); };
  if (other != nullptr && std::ranges::any_of(other->gpus, holds_it))
    return other->key == job.key ? Relation::kMember : Relation::kNeighbour;
  if (is_display_program(process, occupant, *gpu.reading)) return Relation::kDisplay;
  if (occupant.sight == Occupant::Sight::kUnseen) {
    // With hidepid, /proc shows no other user's process.
    const bool is_hidden = ::getpgid(raw(process.pid)) >= 0 && !read_stat(process.pid);
    return is_hidden ? Relation::kStranger : Relation::kUnknown;
  }
  const bool has_own_gpus = other != nullptr && std::ranges::any_of(other->gpus, &JobGpu::held);
  return occupant.uid == job.uid && !has_own_gpus ? Relation::kOwners : Relation::kStranger;
}

std::vector<std::string> job_variables(const Node::Setup& setup) {
  std::vector<std::string> variables = setup.driver.variables;
  variables.push_back(fmt::format("{}={}", kDaemonVariable, setup.socket));
  return variables;
}

}  // namespace

Inheritance Inheritance::read(History& history, const std::string& state_dir) {
  const auto read_all = [&] {
    Inheritance found{.running = history.resume_with_spares(state_dir + "/bookings"),
                      .highest_key = history.jobs().highest_key(),
                      .line = history.settings().get(WaitingRoom::kSetting).value_or("")};
    const auto last = to_number<std::int64_t>(history.settings().get(Bookings::kLastIdSetting).value_or(""));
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

Node::Node(const EventLoop& loop, Accounts& accounts, Archive& archive, Setup setup)
    : loop_(loop),
      accounts_(accounts),
      archive_(archive),
      config_(std::move(setup.config)),
      name_(config_.slurm.node.value_or(host_name())),
      gpus_(setup.driver),
      occupants_(accounts),
      environments_(
          loop, setup.socket, [this] { return snapshot(); }, [this](JobUpdate last) { job_ended(std::move(last)); }),
      bookings_(loop, accounts, archive, environments_,
                {config_.limits, setup.links, job_variables(setup), setup.inheritance.last_environment, config_.privacy,
                 name_},
                {.snapshot = [this] { return snapshot(); },
                 .survey = [this](const Snapshot& now) { return survey(now); },
                 .new_key = [this] { return JobKey{++last_key_}; },
                 .slurm_job_around = [this](Pid pid) { return slurm_job_around(pid); },
                 .on_giving_up = [this](JobUpdate update) { gpus_given_up(std::move(update)); }}),
      last_key_(raw(setup.inheritance.highest_key)) {
  if (config_.slurm.watch) {
    slurm_.emplace(loop, accounts, config_.slurm, setup.socket,
                   SlurmJobs::Services{
                       .snapshot = [this] { return snapshot(); },
                       .new_key = [this] { return JobKey{++last_key_}; },
                       .save = [this](JobUpdate update, const EventLoop::Task& then) { save(std::move(update), then); },
                       .on_end = [this](JobUpdate last) { job_ended(std::move(last)); }});
  }
  for (JobUpdate& saved : setup.inheritance.running) {
    if (saved.job.kind == JobKind::kEnvironment) {
      environments_.resume(std::move(saved), instant_now());
    } else if (slurm_) {
      slurm_->resume(std::move(saved));
    } else {
      saved.job.end = saved.job.start + saved.job.elapsed;
      job_ended(std::move(saved));
    }
  }
  bookings_.waiting_room().resume(setup.inheritance.line,
                                  [this](ProcessId waiter) { return environments_.run_by(waiter) != nullptr; });
}

Snapshot Node::snapshot() {
  static const double kCores = machine_cores();
  const Instant now = instant_now();
  driver_ = &gpus_.update(now);
  return {.now = now,
          .interval = config_.interval,
          .machine_cores = kCores,
          .driver = driver_,
          .relation = [this, now](const Job& job, const Gpu& gpu, const GpuProcess& process) {
            return relation_to(job, gpu, process, occupant(process.pid, now));
          }};
}

Occupant Node::occupant(Pid pid, Instant now) {
  Occupant occupant = occupants_.identify(pid, now, 2 * config_.interval + 1s);
  occupant.job = environments_.job_of(pid);
  // The rules and their exemptions go by whose container it is, not by who it runs as.
  if (occupant.job != nullptr && occupant.container) {
    occupant.uid = occupant.job->uid;
    occupant.user = occupant.job->user;
  }
  if (const auto key = occupant.job == nullptr && slurm_ ? slurm_->job_on_gpu(pid) : std::nullopt) {
    for (const SlurmJob* job : slurm_->all()) {
      if (job->job().key == *key) occupant.job = &job->job();
    }
  }
  return occupant;
}

/// A job's times go on from its start by a clock that never steps, so they no longer match the date.
void Node::notice_clock_steps() {
  const Instant now = instant_now();
  const Duration lead = wall_now().time_since_epoch() - now.time_since_epoch();
  // The two readings are not of one instant if this process was stopped between them.
  if (instant_now() - now > 1s) return;
  const Duration step = lead - std::exchange(clock_lead_, lead).value_or(lead);
  if (std::chrono::abs(step) < 5s) return;
  const std::string text = fmt::format("the machine's clock jumped {} by {}", step > 0s ? "ahead" : "back",
                                       duration_text(std::chrono::abs(step)));
  say("{}", text);
  for (LiveJob* live : live_jobs())
    live->job().note(live->time_at(now), "clock", text + ", which this job's times leave out");
}

void Node::sample() {
  notice_clock_steps();
  const Snapshot now = snapshot();
  occupants_.update(*now.driver);
  if (!now.driver->gpus.empty() && !std::exchange(exclusions_checked_, true))
    warn_of_idle_exclusions(config_.excluded_gpus, *now.driver);
  for (auto& [key, environment] : environments_.all()) {
    Job& job = environment.live().job();
    // The name may have come late.
    if (const Account& account = accounts_.of(job.uid); !account.group.empty()) {
      job.user = account.user;
      job.partition = account.group;
    }
  }
  environments_.sample_all(now);
  if (slurm_) slurm_->sample_all(now);
  bookings_.waiting_room().look_again();
}

NodeStatus Node::status() { return survey(snapshot()); }

NodeStatus Node::survey(const Snapshot& snapshot) {
  const DriverView& driver = *snapshot.driver;
  if (occupants_.update(driver)) environments_.discover();
  SurveyInput input{.driver = &driver, .now = snapshot.now, .excluded = config_.excluded_gpus};
  for (const LiveJob* live : live_jobs()) input.jobs.push_back(&live->job());
  input.occupant = [&](Pid pid) { return occupant(pid, snapshot.now); };
  input.just_vacated = [&](const Gpu& gpu) {
    const auto found = vacated_.find(gpu.identity.uuid);
    return found != vacated_.end() && gpu.reading->taken < found->second;
  };
  return {.node = name_,
          .time = wall_now(),
          .version = GPUYARD_VERSION,
          .interval = config_.interval,
          .driver = {unless_empty(driver.version), driver.simulated, unless_empty(driver.problem), driver.failing},
          .gpus = survey_gpus(input)};
}

Sharing Node::sharing() {
  const Snapshot now = snapshot();
  Sharing sharing{.node = survey(now), .queue = bookings_.waiting_room().listing()};
  for (const auto& [key, environment] : environments_.all())
    sharing.environments.push_back(environment.status(now.now));
  return sharing;
}

Result<std::string> Node::slurm_job_around(Pid pid) {
  if (!slurm_ || !slurm_->rules_here()) return std::string{};
  if (const SlurmJob* around = slurm_->job_around(pid)) return around->job().id;
  return fail(Fault::kRefused,
              "Slurm hands out this machine's GPUs: ask it for some, as with `srun --gres=gpu:1`, or use --gpus 0");
}

void Node::finish(const Caller& caller, const FinishRequest& request) {
  Environment* environment = environments_.with_id(request.id);
  if (environment == nullptr || !environment->awaits_word_from(caller.pid) || environment->job().uid != caller.uid)
    return;
  const CommandEnd end{
      .ending = {.exit_code = request.exit_code, .signal = request.signal},
      .time = request.time.value_or(instant_now()),
      .children_seconds = request.children_seconds,
      .largest_process = std::min(request.largest_process, environment->job().allowance.memory.value_or(Bytes{}))};
  environments_.finish(*environment, end, request.children_left, snapshot());
}

void Node::mark(const Caller& caller, const MarkRequest& request) {
  const std::string text = valid_utf8(trim(request.text), kLongestMark);
  if (text.empty()) throw Failure{fail(Fault::kInvalid, "a mark needs a text, such as 'epoch 3'")};
  std::vector<LiveJob*> jobs = live_jobs();
  std::erase_if(jobs, [&](const LiveJob* live) {
    return std::ranges::count(request.ids, live->job().id) == 0 ||
           (caller.uid != kRoot && caller.uid != live->job().uid);
  });
  if (jobs.empty()) {
    // A Slurm job may be too young to be known by its id.
    Environment* environment = request.ids.empty() ? environments_.around(caller.pid) : nullptr;
    if (environment != nullptr) jobs.push_back(&environment->live());
    if (SlurmJob* around = slurm_ ? slurm_->job_around(caller.pid) : nullptr) jobs.push_back(&around->live());
  }
  if (jobs.empty())
    throw Failure{
        fail(Fault::kNotFound, "there is no running job of yours to mark: do it inside one, or name it with --job")};
  const Instant now = instant_now();
  for (LiveJob* live : jobs)
    add_mark(live->job().marks, {live->time_at(std::clamp(request.time.value_or(now), live->started(), now)), text});
}

void Node::job_ended(JobUpdate last) {
  const Job job = last.job;
  gpus_given_up(std::move(last));
  if (end_listener_) end_listener_(job);
}

/// Saved before any booking that follows, so that no crash can leave two jobs with one GPU.
void Node::gpus_given_up(JobUpdate update) {
  for (const JobGpu& gpu : update.job.gpus) vacated_[gpu.uuid] = instant_now();
  save(std::move(update), [] {});
  bookings_.waiting_room().look_again();
}

void Node::save(JobUpdate update, const EventLoop::Task& then) {
  archive_.submit([update = std::move(update), loop = loop_, then](History& history) mutable {
    history.jobs().stage(std::move(update));
    history.commit(History::Outlasting::kTheDaemon);
    loop.post(then);
    return "";
  });
}

std::vector<LiveJob*> Node::live_jobs() {
  std::vector<LiveJob*> jobs;
  for (auto& [key, environment] : environments_.all()) jobs.push_back(&environment.live());
  for (SlurmJob* job : slurm_ ? slurm_->all() : std::vector<SlurmJob*>{}) jobs.push_back(&job->live());
  return jobs;
}

std::vector<JobUpdate> Node::take_updates(std::optional<std::string_view> id) {
  std::vector<JobUpdate> updates;
  for (auto& [key, environment] : environments_.all()) {
    if (!id || environment.job().id == *id) updates.push_back(environment.take_update());
  }
  for (SlurmJob* job : slurm_ ? slurm_->all() : std::vector<SlurmJob*>{}) {
    const auto& array = job->job().array;
    if (!id || job->job().id == *id || array_label(array) == *id || (array && std::to_string(array->job) == *id))
      updates.push_back(job->take_update());
  }
  return updates;
}

}  // namespace gpuyard
