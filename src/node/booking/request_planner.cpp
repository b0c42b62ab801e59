#include "node/booking/request_planner.h"

#include "base/text.h"
#include "server/randomness.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestAlias = 128;
constexpr std::size_t kLongestWaiterName = 200;
constexpr std::size_t kMostHolders = 1000;
constexpr std::size_t kMostTickets = 256;

void check_alias(const std::optional<std::string>& alias, std::string_view what) {
  if (!alias || (!alias->empty() && alias->size() <= kLongestAlias && printable(*alias) == *alias)) return;
  throw Failure{fail(Fault::kInvalid, "cannot use the {} {}: write from 1 to {} printable characters", what,
                     quote(*alias), kLongestAlias)};
}

Application application_for(ProcessId asker, const Terms& terms, EnvironmentConfig config, std::size_t gpus) {
  return {.process = asker,
          .config = std::move(config),
          .choice = static_cast<const GpuChoice&>(terms),
          .gpus = gpus,
          .time = terms.time,
          .wait = terms.wait};
}

bool is_on_a_gpu(const DriverView& driver, Pid pid) {
  return std::ranges::any_of(
      driver.gpus, [&](const Gpu& gpu) { return std::ranges::count(listed_on(gpu), pid, &GpuProcess::pid) > 0; });
}

}  // namespace

RequestPlan RequestPlanner::plan(const BookingRequest& request, const Snapshot& snapshot, const Queue& queue,
                                 const Schedule& schedule) const {
  return std::visit([&](const auto& body) { return plan({request, request.caller, snapshot, queue, schedule}, body); },
                    request.body);
}

RequestPlan RequestPlanner::plan(const Context& context, const BookRequest& request) const {
  const Process asker = asking_process(context.caller);
  if (const auto* known = environments_.find([&](const Environment& one) { return one.booking().wrapper == asker.id; }))
    return {{{.job_id = known->job().id}}};
  NewEnvironment created = new_environment(asker.uid, asker, request);
  created.eid = std::to_string(raw(asker.id.pid));
  if (const Environment* named = environments_.with_id(request.inside);
      created.parent.empty() && named != nullptr && named->job().uid == asker.uid)
    created.parent = request.inside;
  if (request.submitted) {
    // A refusal would fail the job, and then each one behind it.
    if (request.gpus > 0 && context.snapshot.driver->gpus.empty())
      throw Failure{fail(Fault::kUnavailable, "the driver lists no GPU just now, so the job keeps waiting")};
    created.id = request.submitted;
    created.submitted = submissions_.release_for(asker.uid, *request.submitted, request.token);
    created.parent.clear();
  }
  created.name = request.name;
  created.command = request.command;
  RequestPlan planned = apply_for(
      context, {.owner = asker.uid, .name = request.name, .lender = created.parent},
      application_for(asker.id, request, {unless_empty(request.name), request.gpus, request.gpu_memory}, request.gpus));
  if (planned.waiter) {
    planned.waiter->job_id = request.submitted;
    return planned;
  }
  planned.changes.front().creates = std::move(created);
  planned.changes.front().joins = {.process = asker.id, .wrapper = true};
  return planned;
}

RequestPlan RequestPlanner::plan(const Context& context, const ActivateRequest& request) const {
  check_alias(request.eid, "environment id");
  check_alias(request.kernel_id, "kernel id");
  const Caller& caller = context.caller;
  const Process asker = asking_process(caller);
  std::optional<Process> holder;
  if (request.pid || !request.kernel_id) holder = own_process(caller, request.pid.value_or(caller.pid));
  const Uid kernels_owner = caller.uid == kRoot ? request.uid.value_or(kRoot) : caller.uid;
  const Uid owner = holder ? holder->uid : kernels_owner;
  if (request.uid.value_or(owner) != owner)
    throw Failure{fail(Fault::kForbidden, "--uid {} is not the uid of the process that joins, which is {}",
                       raw(*request.uid), raw(owner))};

  const std::string usual_eid = holder ? std::to_string(raw(holder->id.pid)) : *request.kernel_id;
  const std::string eid = request.eid.value_or(usual_eid);
  const Environment* known = with_eid(owner, eid);
  // A shell that activates again wants GPUs of its own, not those of the job that it left behind.
  if (known != nullptr && holder && eid == usual_eid && !known->booking().is_held_by(holder->id)) known = nullptr;
  if (known != nullptr && known->booking().holders.size() + known->booking().kernels_seen.size() >= kMostHolders)
    throw Failure{fail(Fault::kRefused, "job {} has {} shells and programs in it, which is the limit", known->job().id,
                       kMostHolders)};

  const EnvironmentConfig config =
      request.config.value_or(known != nullptr ? known->booking().config : EnvironmentConfig{});
  Applicant applicant{.owner = owner, .environment = known, .name = config.name.value_or("")};
  if (holder && is_on_a_gpu(*context.snapshot.driver, holder->id.pid)) applicant.holder = holder->id.pid;
  if (const Environment* outer = environments_.around(holder.value_or(asker));
      request.wait && outer != nullptr && outer != known) {
    applicant.lender = outer->job().id;
    applicant.borrows = false;
  }
  RequestPlan planned = apply_for(context, applicant, application_for(asker.id, request, config, request.gpus));
  if (planned.waiter) return planned;
  BookingChange& change = planned.changes.front();
  if (known == nullptr) {
    change.creates = new_environment(owner, holder.value_or(asker), request);
    change.creates->eid = eid;
  }
  if (holder) change.joins = {.process = holder->id};
  change.kernel = request.kernel_id;
  return planned;
}

RequestPlan RequestPlanner::plan(const Context& context, const ConfigureRequest& request) const {
  const Environment& environment = find_own(context.caller, request);
  EnvironmentConfig config = request.fields.empty() ? request.config : environment.booking().config;
  for (const std::string& field : request.fields) {
    if (field == "name") {
      config.name = request.config.name;
    } else if (field == "gpus") {
      config.gpus = request.config.gpus;
    } else if (field == "gpu_memory") {
      config.gpu_memory = request.config.gpu_memory;
    } else {
      throw Failure{fail(Fault::kInvalid, "there is no setting {}: write name, gpus or gpu_memory", quote(field))};
    }
  }
  return apply_for(context, {environment.job().uid, &environment}, {.config = config});
}

RequestPlan RequestPlanner::plan(const Context& context, const AttachRequest& request) const {
  const Environment& environment = find_own(context.caller, request);
  const EnvironmentConfig& config = environment.booking().config;
  const std::optional<std::uint16_t> total = request.gpus || !request.indices.empty() ? request.gpus : config.gpus;
  return apply_for(context, {environment.job().uid, &environment},
                   {.config = config,
                    .choice = static_cast<const GpuChoice&>(request),
                    .gpus = total.value_or(0),
                    .shrink = request.shrink && total});
}

RequestPlan RequestPlanner::plan(const Context& context, const DetachRequest& request) const {
  const EnvironmentStatus environment = find_own(context.caller, request).status(context.snapshot.now);
  return {{plan_detachment(survey_.status(context.snapshot), environment, request.indices).or_throw()}};
}

RequestPlan RequestPlanner::plan(const Context& context, const ExtendRequest& request) const {
  const EnvironmentStatus environment = find_own(context.caller, request).status(context.snapshot.now);
  BookingChange change =
      plan_extension(environment, request.until, context.snapshot.date, users_.assumed_quota_of(environment.uid))
          .or_throw();
  const BookingScene scene{.node = survey_.status(context.snapshot),
                           .environment = environment,
                           .queue = context.queue,
                           .schedule = context.schedule};
  check_later_end(scene, request.until).or_throw();
  return {{std::move(change)}};
}

RequestPlan RequestPlanner::plan(const Context& context, const ContainerRequest& request) const {
  const Environment& environment = find_own(context.caller, request);
  const std::vector<ContainerTicket>& tickets = environment.booking().tickets;
  BookingChange change{.job_id = environment.job().id};
  if (request.container) {
    // Root can stop a member, so a mere name would let anyone have another's container stopped.
    if (host_.facts().uid == kRoot)
      throw Failure{fail(Fault::kForbidden,
                         "this container cannot prove which job it belongs to: pass the variable {} into it",
                         kTicketVariable)};
    check_alias(request.container, "container id");
    if (const auto issued = std::ranges::find(tickets, request.ticket, &ContainerTicket::secret);
        issued != tickets.end()) {
      change.ticket = *issued;
      change.ticket->named_id = *request.container;
    }
    return {{change}};
  }
  change.ticket = {
      .secret = random_secret(), .issued_ticks = host_.processes()->ticks(), .awaits_holder = request.holds};
  if (const auto client = request.rootless ? std::nullopt : host_.processes()->process(context.caller.pid))
    change.ticket->client = client->id;
  if (tickets.size() < kMostTickets) return {{change}};
  const auto spent =
      std::ranges::find_if(tickets, [&](const auto& one) { return !environments_.guests().is_running(one.container); });
  if (spent == tickets.end())
    throw Failure{fail(Fault::kRefused, "job {} has {} containers, which is the limit: stop some first", change.job_id,
                       kMostTickets)};
  change.spent_ticket = spent->secret;
  return {{change}};
}

RequestPlan RequestPlanner::plan(const Context& context, const DeactivateRequest& request) const {
  const Caller& caller = context.caller;
  const ProcessId leaver = own_process(caller, request.pid).id;
  // The command that asks for the shell is its child, and must not count as a process that the shell has left.
  std::vector<ProcessId> leaving;
  walk_up(host_.processes()->process(caller.pid).value_or(Process{}),
          std::bind_front(&ProcessReader::process, host_.processes()),
          [&](const Process& ancestor) { return leaving.emplace_back(ancestor.id) != leaver; });
  if (leaving.back() != leaver) leaving = {leaver};
  // A Python process keeps its CUDA context, and would be a stray on the card that it has just had.
  std::erase_if(leaving, [&](ProcessId process) { return is_on_a_gpu(*context.snapshot.driver, process.pid); });
  RequestPlan planned{.withdraws = leaver};
  for (const auto& [key, environment] : environments_.all()) {
    const Job& job = environment.job();
    const bool is_meant = request.id ? job.id == *request.id && (job.uid == caller.uid || caller.uid == kRoot)
                                     : environment.booking().is_held_by(leaver);
    if (is_meant) planned.changes.push_back({.job_id = job.id, .stops_holding = leaver, .leave = leaving});
  }
  return planned;
}

RequestPlan RequestPlanner::plan(const Context& context, const ReleaseRequest& request) const {
  const Job& job = find_own(context.caller, request).job();
  return {
      {{.job_id = job.id, .release = context.caller.uid == job.uid ? "released by its owner" : "released by root"}}};
}

RequestPlan RequestPlanner::apply_for(const Context& context, const Applicant& applicant,
                                      const Application& application) const {
  const Environment* known = applicant.environment;
  Asker asker = asker_for(applicant.owner, known != nullptr ? known->job().id : "", applicant.lender);
  asker.process = applicant.holder;
  asker.lender.lends = applicant.borrows;
  const Result<std::string>& around = context.request.slurm_job;
  if (asker.slurm_job.empty() && (around || application.gpus > 0 || !application.choice.indices.empty()))
    asker.slurm_job = Result<std::string>{around}.or_throw();
  BookingScene scene{.node = survey_.status(context.snapshot),
                     .asker = asker,
                     .queue = context.queue,
                     .hides_others = !privacy_.shows_all_to(asker.user, asker.uid),
                     .schedule = context.schedule};
  if (known != nullptr) scene.environment = known->status(context.snapshot.now);
  BookingPlan planned = plan_booking(std::move(scene), application).or_throw();
  if (const auto* postponed = std::get_if<Postponement>(&planned)) {
    return {.waiter = Waiter{application.process, asker, postponed->demand,
                             valid_utf8(applicant.name, kLongestWaiterName), context.snapshot.date, postponed->time},
            .reason_to_wait = postponed->reason};
  }
  auto& change = std::get<BookingChange>(planned);
  if (application.time && !host_.has_power_over(applicant.owner))
    change.notes.emplace_back(
        "this daemon is not root's, so it cannot signal your processes: when --time is over, it only takes the booking "
        "back");
  return {{std::move(change)}};
}

NewEnvironment RequestPlanner::new_environment(Uid owner, const Process& first, const GpuChoice& choice) const {
  const auto is_owners = [&](const auto& entry) { return entry.second.job().uid == owner; };
  if (std::ranges::count_if(environments_.all(), is_owners) >= kMostEnvironmentsOfAUser)
    throw Failure{fail(Fault::kRefused, "you have {} environments, which is the limit: end some first",
                       kMostEnvironmentsOfAUser)};
  const Environment* parent = environments_.around(first);
  return {.owner = owner,
          .first_process = first.id.pid,
          .parent = parent != nullptr ? parent->job().id : "",
          .among = choice.among,
          .visible = choice.visible};
}

Asker RequestPlanner::asker_for(Uid owner, const std::string& job_id, const std::string& lender_id) const {
  const auto uuids_of = [&](const Environment& environment) {
    std::vector<std::string> uuids;
    for (Attachment& gpu : environment.status(host_.now()).gpus) uuids.push_back(std::move(gpu.uuid));
    return uuids;
  };
  Asker asker{.uid = owner,
              .user = users_.account_of(owner).user,
              .quota = users_.assumed_quota_of(owner),
              .may_crowd_others = users_.limits().over_subscribe};
  if (const Environment* known = environments_.with_id(job_id)) {
    asker.job_id = job_id;
    asker.slurm_job = known->job().slurm_job;
    asker.held = uuids_of(*known);
  }
  if (const Environment* lender = environments_.with_id(lender_id); lender != nullptr && lender->job().uid == owner) {
    const EnvironmentConfig& config = lender->booking().config;
    asker.lender = {lender_id, uuids_of(*lender)};
    if (!asker.lender.gpus.empty()) asker.lender = {lender_id, asker.lender.gpus, config.fraction(), config.gpu_memory};
    asker.lender.withheld = environments_.withheld_from_loans(*lender);
  }
  return asker;
}

void RequestPlanner::renew(std::span<Waiter> waiters, bool only_borrowers) const {
  std::map<std::tuple<Uid, std::string, std::string>, Asker> renewed;
  for (Waiter& waiter : waiters) {
    Asker& asker = waiter.asker;
    if (only_borrowers && asker.lender.job_id.empty()) continue;
    const auto [fresh, is_new] = renewed.try_emplace({asker.uid, asker.job_id, asker.lender.job_id});
    if (is_new) fresh->second = asker_for(asker.uid, asker.job_id, asker.lender.job_id);
    fresh->second.slurm_job = asker.slurm_job;
    fresh->second.process = asker.process;
    fresh->second.lender.lends = asker.lender.lends;
    asker = fresh->second;
  }
}

const Environment* RequestPlanner::with_eid(Uid owner, std::string_view eid) const {
  return environments_.find([&](const Environment& one) {
    return one.job().uid == owner && one.booking().eid == eid && !one.booking().release;
  });
}

const Environment& RequestPlanner::find(const Caller& caller, const Target& target) const {
  const bool sees_all = privacy_.shows_all_to(users_.account_of(caller.uid).user, caller.uid);
  const Environment* found = nullptr;
  if (target.id) found = environments_.with_id(lower_case(trim(*target.id)));
  if (!target.id && !target.eid)
    found = environments_.around(host_.processes()->process(caller.pid).value_or(Process{}));
  if (found != nullptr && !sees_all && found->job().uid != caller.uid) found = nullptr;
  if (found == nullptr && target.eid) found = with_eid(caller.uid, *target.eid);
  if (found == nullptr && target.eid && sees_all) {
    for (const auto& [key, environment] : environments_.all()) {
      if (environment.booking().eid != *target.eid) continue;
      if (found != nullptr)
        throw Failure{fail(Fault::kInvalid,
                           "several users have an environment {}: name its job, as `gpuyard jobs` does",
                           quote(*target.eid))};
      found = &environment;
    }
  }
  if (found != nullptr && !found->booking().release) return *found;
  if (!target.id && !target.eid)
    throw Failure{fail(Fault::kNotFound, "you are not in an environment: name one, as `gpuyard jobs` lists them")};
  if (target.id)
    throw Failure{fail(Fault::kNotFound,
                       "no job {} has a booking now. A waiting job has none yet, and an array has one for each task: "
                       "`gpuyard jobs --state running` lists them",
                       quote(*target.id))};
  throw Failure{
      fail(Fault::kNotFound, "there is no live environment {}: `gpuyard envs` lists them", quote(*target.eid))};
}

const Environment& RequestPlanner::find_own(const Caller& caller, const Target& target) const {
  const Environment& environment = find(caller, target);
  const Job& job = environment.job();
  if (job.uid == caller.uid || caller.uid == kRoot) return environment;
  throw Failure{
      fail(Fault::kForbidden, "job {} is {}'s: only its owner or root can change it", job.id, printable(job.user))};
}

Process RequestPlanner::asking_process(const Caller& caller) const {
  if (auto asker = host_.processes()->process(caller.pid); asker && asker->uid == caller.uid) return std::move(*asker);
  throw Failure{fail(Fault::kRefused,
                     "the daemon cannot see your process: run it in the same PID namespace, and as a user whom /proc "
                     "shows others' processes")};
}

Process RequestPlanner::own_process(const Caller& caller, Pid pid) const {
  auto process = host_.processes()->process(pid);
  if (!process) throw Failure{fail(Fault::kNotFound, "there is no process {}: name one that is running", raw(pid))};
  if (process->uid == caller.uid || caller.uid == kRoot) return std::move(*process);
  throw Failure{fail(Fault::kForbidden, "process {} is another user's: name one of your own", raw(pid))};
}

}  // namespace gpuyard
