#include "node/booking/bookings.h"

namespace gpuyard {
namespace {

// So that a flood of one user's requests delays neither the others' nor a sample.
constexpr int kMostRequestsOfAUserInAStep = 16;

}  // namespace

void Bookings::add(BookingRequest request) {
  pending_.push_back(std::move(request));
  wake_();
}

void Bookings::serve(const Snapshot& snapshot, const Schedule& schedule) {
  WaitingRoom& room = parts_.waiting_room;
  room.drop_dead();
  if (parts_.commit.is_saving()) return;
  const auto may_wait = [](const BookingRequest& one) { return one.terms() != nullptr && one.terms()->wait; };
  // While the driver is away, nobody is sent off for asking for more than there is.
  if ((!room.waiters().empty() || std::ranges::any_of(pending_, may_wait)) && !snapshot.driver->gpus.empty()) {
    parts_.planner.renew(room.waiters(), true);
    std::vector<GpuStatus> gpus = parts_.survey.status(snapshot).gpus;
    room.arrange(gpus, schedule.now);
    for (BookingRequest& request : room.take_due(std::move(gpus), schedule))
      serve_one(std::move(request), snapshot, schedule);
  }
  std::map<Uid, int> served;
  for (BookingRequest& request : std::exchange(pending_, {})) {
    if (++served[request.caller.uid] > kMostRequestsOfAUserInAStep) {
      add(std::move(request));
    } else {
      serve_one(std::move(request), snapshot, schedule);
    }
  }
  parts_.commit.save();
  parts_.commit.publish(snapshot);
}

void Bookings::serve_one(BookingRequest request, const Snapshot& snapshot, const Schedule& schedule) {
  const auto plan = outcome_of([&] {
    RequestPlan planned = plan_and_claim(request, snapshot, schedule);
    if (planned.waiter) parts_.waiting_room.admit(*planned.waiter, planned.reason_to_wait, request);
    return planned;
  });
  if (!plan) return refuse(std::move(request), plan.error());
  if (!plan->waiter) accept(std::move(request), *plan, snapshot);
}

RequestPlan Bookings::plan_and_claim(const BookingRequest& request, const Snapshot& snapshot,
                                     const Schedule& schedule) {
  // Each race that is lost takes another GPU out of the choice.
  for (std::size_t races = 0; races <= snapshot.driver->gpus.size(); ++races) {
    RequestPlan plan = parts_.planner.plan(request, snapshot, parts_.waiting_room.queue(), schedule);
    if (std::ranges::all_of(plan.changes, [&](const BookingChange& change) { return parts_.commit.claim(change); }))
      return plan;
    parts_.survey.look_at_claims();
  }
  throw Failure{fail(Fault::kPending, "another gpuyard daemon keeps taking the GPUs first: ask again in a moment")};
}

void Bookings::refuse(BookingRequest request, const Error& error) {
  // The job that is in the way may have lost its last process a moment ago.
  if (error.fault == Fault::kRefused && !request.was_refused) {
    request.was_refused = true;
    return parts_.environments.when_settled([this, request] {
      parts_.survey.look_at_claims();
      add(request);
    });
  }
  if (request.terms() != nullptr && request.terms()->wait) parts_.waiting_room.leave(request.caller.pid, false);
  request.done(error);
}

void Bookings::accept(BookingRequest request, const RequestPlan& plan, const Snapshot& snapshot) {
  if (plan.withdraws) {
    parts_.waiting_room.leave(plan.withdraws->pid, false);
    wake_();
  }
  if (std::holds_alternative<DeactivateRequest>(request.body) || std::holds_alternative<ReleaseRequest>(request.body)) {
    if (plan.changes.empty()) return request.done(BookingRequest::Answer{Departures{}});
    Departures departures;
    parts_.environments.discover(snapshot);
    for (const BookingChange& change : plan.changes) {
      departures.environments.push_back(departure_from(change.job_id, snapshot));
      parts_.commit.add(change, snapshot);
    }
    return accepted_.push_back({std::move(request.done), std::move(departures)});
  }
  if (request.terms() != nullptr && request.terms()->wait) parts_.waiting_room.leave(request.caller.pid, true);
  const BookingChange& change = plan.changes.front();
  const Environment& environment = parts_.environments.at(parts_.commit.add(change, snapshot));
  Grant grant = grant_of(environment, snapshot, settings_);
  grant.notes = change.notes;
  if (const Job& job = environment.job(); job.until && !environment.booking().deadline && !change.attach.empty())
    grant.notes.push_back(fmt::format("your quota allows this booking until {}", local_time_text(*job.until)));
  if (const auto* container = std::get_if<ContainerRequest>(&request.body)) {
    grant.ticket = change.ticket ? change.ticket->secret : container->ticket.value_or("");
    grant.wants_container_id = parts_.host.facts().uid != kRoot;
  }
  accepted_.push_back({std::move(request.done), std::move(grant)});
}

void Bookings::conclude(const Snapshot& snapshot) {
  const std::optional<Result<>> saved = parts_.commit.conclude(snapshot);
  if (!saved) return;
  parts_.commit.publish(snapshot);
  for (auto& [done, answer] : std::exchange(accepted_, {})) {
    const auto* departures = std::get_if<Departures>(&answer);
    if (!*saved) {
      done(saved->error());
    } else if (departures != nullptr) {
      // Whether a job has ended is known once its orphans have been looked for.
      parts_.environments.when_settled([this, done = done, left = *departures] { tell_departures(done, left); });
    } else {
      done(std::move(answer));
    }
  }
}

Departures::From Bookings::departure_from(const std::string& job_id, const Snapshot& snapshot) const {
  std::set<ProcessId> on_gpus;
  for (const GpuStatus& gpu : parts_.survey.status(snapshot).gpus) {
    for (const GpuUse& use : gpu.processes) {
      if (use.job_id == job_id) on_gpus.insert(use.process);
    }
  }
  return {.id = job_id,
          .url = settings_.links.job(parts_.environments.with_id(job_id)->job()),
          .processes_on_gpus = on_gpus.size()};
}

void Bookings::tell_departures(const BookingRequest::Done& done, Departures departures) const {
  for (Departures::From& from : departures.environments) {
    const Environment* environment = parts_.environments.with_id(from.id);
    from.ended = environment == nullptr || environment->booking().release;
    if (from.ended) continue;
    from.holders_left = environment->booking().holders.size();
    if (from.holders_left > 0) continue;
    for (const Process& member : parts_.environments.living_members(*environment))
      from.leftovers.push_back(member.id.pid);
  }
  done(BookingRequest::Answer{std::move(departures)});
}

Grant Bookings::look_up(const Caller& caller, const EnvironmentRequest& request, const Snapshot& snapshot) const {
  const Environment& environment = parts_.planner.find(caller, request);
  Grant grant = grant_of(environment, snapshot, settings_);
  if (!request.with_members) return grant;
  grant.members.emplace();
  grant.member_start_ticks.emplace();
  for (const ProcessId member : parts_.environments.processes().members_of(environment.job().key)) {
    grant.members->push_back(member.pid);
    grant.member_start_ticks->push_back(member.start_ticks);
  }
  return grant;
}

}  // namespace gpuyard
