#include "node/node_requests.h"

#include "base/system.h"
#include "base/text.h"
#include "insight/charging.h"
#include "node/job_usage.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestWaitForTheDriver = 2500ms;

bool is_settled(const DriverView& driver) { return driver.settled; }
bool has_started(const DriverView& driver) { return driver.settled && (!driver.starting || !driver.gpus.empty()); }

/// A job that wants no GPU does not wait for the driver.
template <class Request>
bool wants_gpus(const Request& request) {
  if constexpr (std::is_base_of_v<Terms, Request>) return request.gpus > 0 || !request.indices.empty();
  return true;
}

}  // namespace

NodeRequests::NodeRequests(EventLoop loop, Node& node, Enforcer& enforcer, Archive& archive, Accounts& accounts,
                           Links links)
    : Requests(archive, node.config(), std::move(links)),
      loop_(std::move(loop)),
      node_(node),
      enforcer_(enforcer),
      accounts_(accounts) {}

template <class Request, void (Bookings::*Change)(const Caller&, const Request&, const Bookings::Done&)>
void NodeRequests::change(const Call& call) {
  const auto request = call.request->as<Request>();
  if (wants_gpus(request) && wait_for_driver(&NodeRequests::change<Request, Change>, call, has_started)) return;
  if (wants_gpus(request) && !has_started(node_.driver()))
    throw Failure{fail(Fault::kStarting, "the NVIDIA driver is still starting; if that lasts, see dmesg")};
  (node_.bookings().*Change)(call.caller, request, [this, reply = call.reply](Result<Grant> grant) {
    if (grant && grant->environment && grant->environment->time_left) enforcer_.expect_deadline();
    reply(grant ? to_json(std::move(*grant), Json::Times::kExact) : error_line(grant.error()));
  });
}

template <class Request, Enforced (Enforcer::*Act)(Uid, const Request&)>
void NodeRequests::enforce(const Call& call) {
  // A process that is new on a GPU may be known only by its variables, which a look at the machine has read off the
  // loop.
  constexpr Duration kTimeToPlaceProcesses = 50ms;
  if (wait_for_driver(&NodeRequests::enforce<Request, Act>, call, is_settled)) return;
  if (instant_now() - call.received < kTimeToPlaceProcesses) {
    node_.status();
    return loop_.after(kTimeToPlaceProcesses, [this, call] { attempt(&NodeRequests::enforce<Request, Act>, call); });
  }
  reply_once_saved(call, to_json((enforcer_.*Act)(call.caller.uid, call.request->as<Request>())));
}

bool NodeRequests::answer(std::string_view op, const Call& call) {
  struct Route {
    std::string_view op;
    Operation operation;
    bool changes = false;
  };
  static constexpr auto kRoutes = std::to_array<Route>(
      {{BookRequest::kOp, &NodeRequests::change<BookRequest, &Bookings::book>, true},
       {ActivateRequest::kOp, &NodeRequests::change<ActivateRequest, &Bookings::activate>, true},
       {ConfigureRequest::kOp, &NodeRequests::change<ConfigureRequest, &Bookings::configure>, true},
       {AttachRequest::kOp, &NodeRequests::change<AttachRequest, &Bookings::attach>, true},
       {DetachRequest::kOp, &NodeRequests::change<DetachRequest, &Bookings::detach>, true},
       {ExtendRequest::kOp, &NodeRequests::change<ExtendRequest, &Bookings::extend>, true},
       {DeactivateRequest::kOp, &NodeRequests::deactivate, true},
       {ReleaseRequest::kOp, &NodeRequests::release, true},
       {EnvironmentRequest::kOp, &NodeRequests::environment},
       {SharingRequest::kOp, &NodeRequests::sharing},
       {EnforceRequest::kOp, &NodeRequests::enforce<EnforceRequest, &Enforcer::enforce>, true},
       {ExecuteRequest::kOp, &NodeRequests::enforce<ExecuteRequest, &Enforcer::execute>, true},
       {IncidentsRequest::kOp, &NodeRequests::incidents},
       {FinishRequest::kOp, &NodeRequests::finish, true},
       {MarkRequest::kOp, &NodeRequests::mark, true},
       {ContainerRequest::kOp, &NodeRequests::container, true},
       {TaskEndRequest::kOp, &NodeRequests::task_epilog, true},
       {EpilogRequest::kOp, &NodeRequests::epilog, true},
       {NodeRequest::kOp, &NodeRequests::node},
       {UsageRequest::kOp, &NodeRequests::usage},
       {NodesRequest::kOp, &NodeRequests::nodes}});
  const auto* const route = std::ranges::find(kRoutes, op, &Route::op);
  if (route == kRoutes.end()) return false;
  if (route->changes && call.caller.web) throw Failure{fail(Fault::kForbidden, "the web process may only read")};
  if (route->changes) {
    accounts_.when_known(call.caller.uid, [this, route, call] { attempt(route->operation, call); });
  } else {
    attempt(route->operation, call);
  }
  return true;
}

void NodeRequests::attempt(Operation operation, const Call& call) {
  Requests::attempt(call, [&] { (this->*operation)(call); });
}

/// Only just after the daemon's start. True if the operation will be tried again.
bool NodeRequests::wait_for_driver(Operation operation, const Call& call, bool (*ready)(const DriverView&)) {
  if (ready(node_.driver()) || instant_now() - call.received > kLongestWaitForTheDriver) return false;
  loop_.after(5ms, [this, operation, call] { attempt(operation, call); });
  return true;
}

void NodeRequests::introduce(Pong& pong) {
  pong.watches_slurm = node_.slurm() != nullptr;
  pong.has_root = own_uid() == kRoot;
}

std::vector<Job> NodeRequests::charged_now() {
  std::vector<Job> running;
  for (LiveJob* live : node_.live_jobs()) {
    if (is_charged(live->job())) running.push_back(live->job());
  }
  return running;
}

std::vector<JobReport> NodeRequests::waiting_jobs() {
  std::vector<JobReport> jobs;
  for (const QueueEntry& waiter : node_.bookings().waiting_room().listing()) {
    jobs.push_back({.name = waiter.name,
                    .user = waiter.user,
                    .partition = unless_empty(accounts_.of(waiter.uid).group),
                    .nodes = {node_.name()},
                    .start = waiter.since,
                    .state = JobState::kWaiting});
  }
  std::ranges::stable_sort(jobs, std::greater{}, &JobReport::start);
  return jobs;
}

void NodeRequests::environment(const Call& call) {
  if (!wait_for_driver(&NodeRequests::environment, call, is_settled))
    call.reply(
        to_json(node_.bookings().look_up(call.caller, call.request->as<EnvironmentRequest>()), Json::Times::kExact));
}

/// The history works in order, so this comes after the change's own save.
void NodeRequests::reply_once_saved(const Call& call, std::string reply) {
  ask_history(call, {}, [reply = std::move(reply)](History& /*history*/) { return reply; });
}

void NodeRequests::deactivate(const Call& call) {
  if (!wait_for_driver(&NodeRequests::deactivate, call, is_settled))
    reply_once_saved(call, to_json(node_.bookings().deactivate(call.caller, call.request->as<DeactivateRequest>())));
}

void NodeRequests::release(const Call& call) {
  reply_once_saved(call, to_json(node_.bookings().release(call.caller, call.request->as<ReleaseRequest>())));
}

void NodeRequests::sharing(const Call& call) {
  if (wait_for_driver(&NodeRequests::sharing, call, is_settled)) return;
  Sharing sharing = node_.sharing();
  for (EnvironmentStatus& environment : sharing.environments) environment.exempt = enforcer_.spares(environment.uid);
  call.reply(to_json(std::move(sharing)));
}

void NodeRequests::incidents(const Call& call) {
  if (call.caller.web) throw Failure{fail(Fault::kForbidden, "warnings and stops are shown only to users and root")};
  const auto user = call.caller.uid == kRoot ? std::nullopt : std::optional{call.caller.uid};
  ask_history(call, {}, [user, limit = call.request->as<IncidentsRequest>().limit](History& history) {
    return to_json(IncidentList{history.incidents().newest(user, limit)});
  });
}

void NodeRequests::finish(const Call& call) {
  const auto request = call.request->as<FinishRequest>();
  node_.finish(call.caller, request);
  report_on(call, {.id = request.id});
}

void NodeRequests::mark(const Call& call) {
  node_.mark(call.caller, call.request->as<MarkRequest>());
  call.reply("{}");
}

void NodeRequests::container(const Call& call) {
  node_.bookings().expect_container(
      call.caller, call.request->as<ContainerRequest>(), [reply = call.reply](Result<Grant> grant) {
        reply(grant ? to_json(std::move(*grant), Json::Times::kExact) : error_line(grant.error()));
      });
}

/// Only the findings need the history. A job's end does not wait long for them.
void NodeRequests::task_epilog(const Call& call) {
  const auto request = call.request->as<TaskEndRequest>();
  const auto job = node_.slurm() == nullptr ? std::nullopt : node_.slurm()->task_ended(call.caller.pid, request);
  if (!job) return call.reply(to_json(TaskEndReply{}));
  constexpr Duration kLongestWaitForFindings = 400ms;
  const auto reply_once = [reply = call.reply, replied = std::make_shared<bool>()](std::string line) {
    if (!std::exchange(*replied, true)) reply(std::move(line));
  };
  const auto line_about = [caller = call.caller, links = links()](const Job& ended) {
    return to_json(TaskEndReply{report_for(caller, std::array{JobPart{ended}}, links)});
  };
  loop_.after(kLongestWaitForFindings, [=] { reply_once(line_about(*job)); });
  archive().submit(
      [line_about, ended = *job](History& history) mutable {
        // A step has ended, with an outcome that the hook is not told, even if the allocation goes on.
        Job so_far = ended;
        so_far.end = so_far.start + so_far.elapsed;
        history.jobs().add_findings(so_far);
        ended.findings = std::move(so_far.findings);
        return line_about(ended);
      },
      [=](Result<std::string> line) { reply_once(line ? std::move(*line) : line_about(*job)); });
}

void NodeRequests::epilog(const Call& call) {
  if (call.caller.uid != kRoot)
    throw Failure{fail(Fault::kForbidden, "only Slurm's Epilog, as root, can end a Slurm job")};
  if (node_.slurm() != nullptr) node_.slurm()->epilog_ran();
  call.reply("{}");
}

void NodeRequests::node(const Call& call) {
  if (wait_for_driver(&NodeRequests::node, call, is_settled)) return;
  NodeStatus status = node_.status();
  if (const auto name = call.request->as<NodeRequest>().node; name && *name != status.node) {
    throw Failure{fail(Fault::kNotFound, "this daemon knows only the node {}, and not {}: ask a cluster view",
                       quote(status.node), quote(*name))};
  }
  reply_with_node(call, std::move(status));
}

void NodeRequests::nodes(const Call& call) {
  if (!wait_for_driver(&NodeRequests::nodes, call, is_settled))
    call.reply(to_json(NodeList{.age = 0s, .nodes = {summary_of(node_.status())}}));
}

void NodeRequests::usage(const Call& call) { call.reply(to_json(latest_usage(node_.live_jobs()))); }

}  // namespace gpuyard
