// What each request means, and who may make it.

#include "base/system.h"
#include "base/text.h"
#include "node/booking/bookings.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestAlias = 128;
constexpr std::size_t kMostHolders = 1000;

void check_alias(const std::optional<std::string>& alias, std::string_view what) {
  if (!alias || (!alias->empty() && alias->size() <= kLongestAlias && printable(*alias) == *alias)) return;
  throw Failure{fail(Fault::kInvalid, "cannot use the {} {}: write from 1 to {} printable characters", what,
                     quote(*alias), kLongestAlias)};
}

Process own_process(const Caller& caller, Pid pid) {
  auto process = read_process(pid);
  if (!process) throw Failure{fail(Fault::kNotFound, "there is no process {}: name one that is running", raw(pid))};
  if (process->uid == caller.uid || caller.uid == kRoot) return std::move(*process);
  throw Failure{fail(Fault::kForbidden, "process {} is another user's: name one of your own", raw(pid))};
}

/// For a request that is made anew from the loop, where nobody catches.
EventLoop::Task telling_failure(const Bookings::Done& done, EventLoop::Task task) {
  return [done, task = std::move(task)] {
    try {
      task();
    } catch (const Failure& failure) {
      done(failure.error);
    }
  };
}

void stay() {}

}  // namespace

Environment& Bookings::find(const Caller& caller, const Target& target) {
  const bool sees_all = setup_.privacy.shows_all_to(accounts_.of(caller.uid).user, caller.uid);
  Environment* found = nullptr;
  if (target.id) found = environments_.with_id(lower_case(trim(*target.id)));
  if (found != nullptr && !sees_all && found->job().uid != caller.uid) found = nullptr;
  if (found == nullptr && target.eid) found = environments_.with_eid(caller.uid, *target.eid);
  if (found == nullptr && target.eid && sees_all) {
    for (auto& [key, environment] : environments_.all()) {
      if (environment.terms().eid != *target.eid) continue;
      if (std::exchange(found, &environment) == nullptr) continue;
      throw Failure{fail(Fault::kInvalid, "several users have an environment {}: name its job, as `gpuyard jobs` does",
                         quote(*target.eid))};
    }
  }
  if (!target.id && !target.eid) found = environments_.around(caller.pid);
  if (found != nullptr) return *found;
  if (!target.id && !target.eid)
    throw Failure{fail(Fault::kNotFound, "you are not in an environment: name one, as `gpuyard jobs` lists them")};
  throw Failure{fail(Fault::kNotFound, "there is no live environment {}: `gpuyard envs` lists them",
                     quote(target.id ? *target.id : *target.eid))};
}

Environment& Bookings::find_own(const Caller& caller, const Target& target) {
  Environment& environment = find(caller, target);
  const Job& job = environment.job();
  if (job.uid == caller.uid || caller.uid == kRoot) return environment;
  throw Failure{fail(Fault::kForbidden, "environment {} (job {}) is {}'s: only its owner or root can change it",
                     quote(environment.terms().eid), job.id, printable(job.user))};
}

void Bookings::book(const Caller& caller, const BookRequest& request, const Done& done) {
  const Process asker = asking_process(caller);
  if (Environment* known = environments_.run_by(asker.id)) return acknowledge(*known, {}, stay, done);
  const auto again = telling_failure(done, [=, this] { book(caller, request, done); });
  if (stays_in_line(asker, request, again, done)) return;
  const Application application{.asker = asker,
                                .owner = asker.uid,
                                .config = {unless_empty(request.name), request.gpus, request.gpu_memory},
                                .name = request.name,
                                .terms = request,
                                .gpus = request.gpus,
                                .again = again};
  apply(
      application,
      [&] {
        Environment& environment = create(application, std::to_string(raw(caller.pid)), caller.pid, request.command);
        environments_.add_holder(environment, {.process = asker.id, .wrapper = true});
        return std::pair{&environment, EventLoop::Task{[this, id = environment.job().id] {
                           release(id, "its booking could not be saved");
                         }}};
      },
      done);
}

void Bookings::activate(const Caller& caller, const ActivateRequest& request, const Done& done) {
  check_alias(request.eid, "environment id");
  check_alias(request.kernel_id, "kernel id");
  const Process asker = asking_process(caller);
  const auto again = telling_failure(done, [=, this] { activate(caller, request, done); });
  if (stays_in_line(asker, request, again, done)) return;

  std::optional<Process> holder;
  if (request.pid || !request.kernel_id) holder = own_process(caller, request.pid.value_or(caller.pid));
  const Uid owner = holder ? holder->uid : (caller.uid == kRoot ? request.uid.value_or(kRoot) : caller.uid);
  if (request.uid.value_or(owner) != owner) {
    throw Failure{fail(Fault::kForbidden, "--uid {} is not that of the environment's holder, which is {}",
                       raw(*request.uid), raw(owner))};
  }
  const std::string usual_eid = holder ? std::to_string(raw(holder->id.pid)) : *request.kernel_id;
  const std::string eid = request.eid.value_or(usual_eid);
  Environment* known = environments_.with_eid(owner, eid);
  // A shell that activates again wants GPUs of its own, not those of the job that it left behind.
  if (known != nullptr && holder && eid == usual_eid && !known->is_held_by(holder->id)) known = nullptr;
  if (known != nullptr && known->claim().holders.size() + known->kernel_ids().size() >= kMostHolders)
    throw Failure{fail(Fault::kRefused, "environment {} has {} holders, which is the most", quote(eid), kMostHolders)};

  const EnvironmentConfig config =
      request.config.value_or(known != nullptr ? known->terms().config : EnvironmentConfig{});
  const Application application{.asker = asker,
                                .owner = owner,
                                .environment = known,
                                .config = config,
                                .name = config.name.value_or(""),
                                .terms = request,
                                .gpus = request.gpus,
                                .again = again};
  apply(
      application,
      [&] {
        Environment& environment =
            known != nullptr ? *known : create(application, eid, holder ? holder->id.pid : caller.pid, "");
        if (holder) environments_.add_holder(environment, {.process = holder->id});
        if (request.kernel_id) environments_.add_kernel(environment, *request.kernel_id);
        return std::pair{&environment, EventLoop::Task{[this, known, id = environment.job().id] {
                           if (known == nullptr) release(id, "its booking could not be saved");
                         }}};
      },
      done);
}

void Bookings::configure(const Caller& caller, const ConfigureRequest& request, const Done& done) {
  Environment& environment = find_own(caller, request);
  EnvironmentConfig config = request.fields.empty() ? request.config : environment.terms().config;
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
  apply(
      {.asker = asking_process(caller),
       .owner = environment.job().uid,
       .environment = &environment,
       .config = config,
       .again = telling_failure(done, [=, this] { configure(caller, request, done); })},
      [&] { return std::pair{&environment, EventLoop::Task{stay}}; }, done);
}

void Bookings::attach(const Caller& caller, const AttachRequest& request, const Done& done) {
  Environment& environment = find_own(caller, request);
  const EnvironmentConfig config = environment.terms().config;
  const std::optional<std::uint16_t> total = request.gpus || !request.indices.empty() ? request.gpus : config.gpus;
  if (const auto held = environment.held_gpus(); request.shrink && total && *total < held.size())
    give_up(environment, std::span{held}.subspan(*total));
  apply(
      {.asker = asking_process(caller),
       .owner = environment.job().uid,
       .environment = &environment,
       .config = config,
       .terms = {request},
       .gpus = total.value_or(0),
       .again = telling_failure(done, [=, this] { attach(caller, request, done); })},
      [&] { return std::pair{&environment, EventLoop::Task{stay}}; }, done);
}

void Bookings::detach(const Caller& caller, const DetachRequest& request, const Done& done) {
  Environment& environment = find_own(caller, request);
  std::vector<std::string> uuids = request.indices.empty() ? environment.held_gpus() : std::vector<std::string>{};
  const NodeStatus node = services_.survey(services_.snapshot());
  for (const std::string& name : request.indices) {
    const std::size_t before = uuids.size();
    for (const GpuStatus& gpu : node.gpus) {
      if (is_named(gpu, name)) uuids.push_back(gpu.uuid);
    }
    if (uuids.size() == before)
      throw Failure{fail(Fault::kNotFound, "{} has no GPU {}: `gpuyard gpus` lists them", node.node, quote(name))};
  }
  std::vector<std::string> notes;
  for (const GpuStatus& gpu : node.gpus) {
    const auto left = std::ranges::find(gpu.processes, environment.job().id, &GpuUse::job_id);
    if (left == gpu.processes.end() || std::ranges::count(uuids, gpu.uuid) == 0) continue;
    notes.push_back(fmt::format("process {} ({}) is still on GPU {}, now without a booking", raw(left->process.pid),
                                left->name, gpu_label(gpu.index, gpu.mig_slot)));
  }
  give_up(environment, uuids);
  acknowledge(environment, std::move(notes), stay, done);
}

void Bookings::give_up(Environment& environment, std::span<const std::string> uuids) {
  const Instant now = instant_now();
  for (const std::string& uuid : uuids) environment.live().detach(uuid, now);
  environment.settle_end(now, quota_of(environment.job().uid).value_or(Quota{}).max_time);
  services_.on_giving_up(environment.take_update());
}

void Bookings::extend(const Caller& caller, const ExtendRequest& request, const Done& done) {
  Environment& environment = find_own(caller, request);
  const std::string& id = environment.job().id;
  const Instant now = instant_now();
  const std::optional<Duration> longest = quota_of(environment.job().uid).value_or(Quota{}).max_time;
  const Duration left = request.until - environment.live().time_at(now);
  if (const auto so_far = environment.booked_for(now); so_far && longest && *so_far + left > *longest) {
    throw Failure{fail(Fault::kRefused, "job {} would be booked for {}, and the quota allows at most {}", id,
                       duration_text(*so_far + left), duration_text(*longest))};
  }
  if (!environment.terms().deadline)
    throw Failure{fail(Fault::kInvalid, "job {} was booked without --time, so it has no end to move", id)};
  if (left <= 0s) throw Failure{fail(Fault::kInvalid, "job {} would still be over its time: give it more", id)};
  environment.terms().deadline = request.until;
  environment.settle_end(now, longest);
  acknowledge(environment, {}, stay, done);
}

void Bookings::expect_container(const Caller& caller, const ContainerRequest& request, const Done& done) {
  Environment& environment = find_own(caller, request);
  const bool is_blind = own_uid() != kRoot;
  std::string ticket = request.ticket.value_or("");
  if (!request.container) {
    ticket = environments_.issue_ticket(environment, request.holds);
  } else if (is_blind) {
    check_alias(request.container, "container id");
    for (ContainerTicket& issued : environment.tickets()) {
      if (issued.secret == ticket) issued.named_id = *request.container;
    }
  } else {
    // Root can stop a member, so a mere name would let anyone have another's container stopped.
    throw Failure{fail(Fault::kForbidden, "a container must show its ticket: pass it in as {}", kTicketVariable)};
  }
  acknowledge(environment, {}, stay, [=](Result<Grant> grant) {
    if (!grant) return done(std::move(grant));
    grant->ticket = ticket;
    grant->wants_container_id = is_blind;
    done(std::move(grant));
  });
}

Grant Bookings::look_up(const Caller& caller, const EnvironmentRequest& request) {
  const Environment& environment = find(caller, request);
  Grant grant = grant_of(environment);
  if (!request.with_members) return grant;
  grant.members.emplace();
  for (const ProcessId member : members(grant.id)) grant.members->push_back(member.pid);
  return grant;
}

Departures::From Bookings::departure_from(const Job& job, std::size_t processes_on_gpus) {
  return {.id = job.id, .url = setup_.links.job(job), .processes_on_gpus = processes_on_gpus};
}

Departures Bookings::deactivate(const Caller& caller, const DeactivateRequest& request) {
  const ProcessId leaver = own_process(caller, request.pid).id;
  waiting_room_.withdraw(leaver);
  std::vector<std::string> ids;
  for (const auto& [key, environment] : environments_.all()) {
    const Job& job = environment.job();
    if (request.id ? job.id == *request.id && (job.uid == caller.uid || caller.uid == kRoot)
                   : environment.is_held_by(leaver))
      ids.push_back(job.id);
  }
  Departures departures;
  const Snapshot snapshot = services_.snapshot();
  for (const std::string& id : ids) {
    Environment& environment = *environments_.with_id(id);
    Departures::From from = departure_from(environment.job(), environments_.count_on_gpus(environment, snapshot));
    environments_.let_go(environment, leaver, snapshot);
    Environment* const after = environments_.with_id(id);
    from.ended = after == nullptr;
    if (after != nullptr) {
      from.holders_left = after->claim().holders.size();
      services_.on_giving_up(after->take_update());
    }
    departures.environments.push_back(std::move(from));
  }
  return departures;
}

Departures Bookings::release(const Caller& caller, const ReleaseRequest& request) {
  Environment& environment = find_own(caller, request);
  Departures::From from =
      departure_from(environment.job(), environments_.count_on_gpus(environment, services_.snapshot()));
  from.ended = true;
  release(from.id, caller.uid == environment.job().uid ? "released by its owner" : "released by root");
  return {{std::move(from)}};
}

void Bookings::release(std::string_view id, std::string remark) {
  if (Environment* environment = environments_.with_id(id))
    environments_.end_now(*environment, std::move(remark), services_.snapshot());
}

void Bookings::take_back(std::string_view id, const std::string& uuid) {
  if (Environment* environment = environments_.with_id(id)) give_up(*environment, std::span{&uuid, 1});
}

void Bookings::note(std::string_view id, std::string_view kind, std::string text) {
  if (Environment* environment = environments_.with_id(id))
    environment->live().job().note(environment->live().time_at(instant_now()), kind, std::move(text));
}

std::vector<ProcessId> Bookings::members(std::string_view id) {
  environments_.discover();
  const Environment* environment = environments_.with_id(id);
  return environment == nullptr ? std::vector<ProcessId>{} : environments_.members_of(*environment);
}

}  // namespace gpuyard
