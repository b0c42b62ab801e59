#include "node/node_requests.h"

#include "api/wall_messages.h"
#include "base/text.h"
#include "insight/charging.h"
#include "node/job_usage.h"

namespace gpuyard {

template <class... Requests>
void NodeRequests::add_changes(std::type_identity<std::variant<Requests...>> /*kinds*/) {
  const auto change = [this](const Exchange& exchange, BookingRequest::Body body) {
    node_.change(exchange.caller, std::move(body), [reply = exchange.reply](Result<BookingRequest::Answer> answer) {
      const auto words = [](auto& value) { return to_json(std::move(value), Json::Times::kExact); };
      reply(answer ? std::visit(words, *answer) : error_line(answer.error()));
    });
  };
  (service_.on<Requests>(change), ...);
}

template <class Request, class Answer>
void NodeRequests::add_question(Answer answer) {
  service_.on<Request>([this, answer](const Exchange& exchange, const Request& request) {
    node_.when_driver_is_ready(false,
                               [=] { exchange.attempt([&] { exchange.reply(answer(exchange.caller, request)); }); });
  });
}

NodeRequests::NodeRequests(Service& service, Node& node, Archive& archive, const Links& links)
    : service_(service),
      node_(node),
      archive_(archive),
      links_(links),
      jobs_(service, archive, *this, links, node.config(),
            {.watches_slurm = node.slurm() != nullptr, .has_root = node.host().facts().uid == kRoot}) {
  add_changes(std::type_identity<BookingRequest::Body>{});
  add_submitting();
  add_health();
  add_question<EnvironmentRequest>([this](const Caller& caller, const EnvironmentRequest& request) {
    return to_json(node_.look_up(caller, request), Json::Times::kExact);
  });
  add_question<SharingRequest>([this](const Caller& /*caller*/, SharingRequest /*request*/) {
    node_.look();
    return to_json(node_.sharing());
  });
  add_question<NodesRequest>([this](const Caller& /*caller*/, NodesRequest /*request*/) {
    node_.look();
    return to_json(NodeList{.age = 0s, .nodes = {summary_of(node_.status_of_gpus())}});
  });
  add_question<NodeRequest>([this](const Caller& /*caller*/, const NodeRequest& request) {
    if (const std::string& own = node_.host().facts().name; request.node.value_or(own) != own)
      throw Failure{fail(Fault::kNotFound, "this daemon knows only the node {}, and not {}: ask a cluster view",
                         quote(own), quote(*request.node))};
    node_.look();
    return to_json(node_.status());
  });
  add_question<WallRequest>([this](const Caller& caller, WallRequest /*request*/) {
    node_.keep_time();
    return to_json(node_.wall(caller.uid));
  });
  service.on<UsageRequest>([this](const Exchange& exchange, UsageRequest /*request*/) {
    exchange.reply(to_json(latest_usage(node_.live_jobs())));
  });
  service.on<StartRequest>([this](const Exchange& exchange, const StartRequest& request) {
    node_.start(exchange.caller, request);
    exchange.reply("{}");
  });
  service.on<MarkRequest>([this](const Exchange& exchange, const MarkRequest& request) {
    node_.mark(exchange.caller, request);
    exchange.reply("{}");
  });
  service.on<ReserveRequest>([this](const Exchange& exchange, const ReserveRequest& request) {
    node_.when_driver_is_ready(true, [this, exchange, request] {
      exchange.attempt([&] { node_.reserve(exchange.caller, request, reply_to<Reserved>(exchange)); });
    });
  });
  service.on<UnreserveRequest>([this](const Exchange& exchange, const UnreserveRequest& request) {
    node_.unreserve(exchange.caller, request, reply_to<Unreserved>(exchange));
  });
  service.on<ObserveRequest>([this](const Exchange& exchange, const ObserveRequest& request) {
    node_.observe(exchange.caller, lower_case(trim(request.id)),
                  std::clamp<Duration>(request.time, 500ms, kLongestObservation),
                  [reply = exchange.reply](Result<Profile> stacks) {
                    reply(stacks ? to_json(std::move(*stacks), Json::Times::kExact) : error_line(stacks.error()));
                  });
  });
  service.on<EpilogRequest>([this](const Exchange& exchange, const EpilogRequest& /*request*/) {
    if (exchange.caller.uid != kRoot)
      throw Failure{fail(Fault::kForbidden, "only Slurm's Epilog, as root, can end a Slurm job")};
    node_.epilog_ran();
    exchange.reply("{}");
  });
  service.on<EnforceRequest>(std::bind_front(&NodeRequests::enforce, this));
  service.on<ExecuteRequest>(std::bind_front(&NodeRequests::enforce, this));
  service.on<IncidentsRequest>(std::bind_front(&NodeRequests::incidents, this));
  service.on<FinishRequest>(std::bind_front(&NodeRequests::finish, this));
  service.on<TaskEndRequest>(std::bind_front(&NodeRequests::task_epilog, this));
}

std::vector<Job> NodeRequests::charged_now() const {
  std::vector<Job> running;
  for (const LiveJob* live : node_.live_jobs()) {
    if (is_charged(live->job())) running.push_back(live->job());
  }
  return running;
}

void NodeRequests::add_submitting() {
  service_.on<SubmitRequest>([this](const Exchange& exchange, const SubmitRequest& request) {
    node_.submit(exchange.caller, request, reply_to<Receipt>(exchange));
  });
  service_.on<CancelRequest>([this](const Exchange& exchange, const CancelRequest& request) {
    node_.cancel(exchange.caller.uid, request, reply_to<Cancelled>(exchange));
  });
  service_.on<ProgressRequest>([this](const Exchange& exchange, const ProgressRequest& request) {
    node_.submissions().progress(exchange.caller.uid, request.id, reply_to<Progress>(exchange));
  });
  service_.on<NextJobRequest>([this](const Exchange& exchange, const NextJobRequest& request) {
    node_.starters().ask_next(exchange.caller, request,
                              [reply = exchange.reply](NextJob next) { reply(to_json(std::move(next))); });
  });
}

void NodeRequests::add_health() {
  service_.on<XidsRequest>([this](const Exchange& exchange, XidsRequest /*request*/) {
    jobs_.ask_history(exchange, {}, [](History& history) { return to_json(XidList{history.xids().all()}); });
  });
  service_.on<ClearHealthRequest>([this](const Exchange& exchange, const ClearHealthRequest& request) {
    node_.when_driver_is_ready(false, [this, exchange, request] {
      exchange.attempt([&] { node_.clear_health(exchange.caller.uid, request, [exchange] { exchange.reply("{}"); }); });
    });
  });
}

void NodeRequests::enforce(const Exchange& exchange, std::variant<EnforceRequest, ExecuteRequest> request) {
  node_.when_driver_is_ready(false, [this, exchange, request = std::move(request)] {
    node_.enforce(exchange.caller.uid, request, [this, exchange](Enforced answer) {
      // The reply follows the records of what was done.
      archive_.after_earlier_work([exchange, line = to_json(std::move(answer))] { exchange.reply(line); });
    });
  });
}

void NodeRequests::incidents(const Exchange& exchange, IncidentsRequest request) {
  if (exchange.caller.web)
    throw Failure{fail(Fault::kForbidden, "warnings and stops are shown only to users and root")};
  const auto user = exchange.caller.uid == kRoot ? std::nullopt : std::optional{exchange.caller.uid};
  jobs_.ask_history(exchange, {}, [user, request](History& history) {
    return to_json(IncidentList{history.incidents().newest(user, request.limit)});
  });
}

/// The job ends at once, and only its report waits for a turn.
void NodeRequests::finish(const Exchange& exchange, const FinishRequest& request) {
  node_.finish(exchange.caller, request, [this, exchange, id = request.id] {
    service_.take_turn_at_history(exchange, [this, exchange, id] { jobs_.report(exchange, {{.id = id}}); });
  });
}

/// Only the findings need the history, and a job's end does not wait long for them.
void NodeRequests::task_epilog(const Exchange& exchange, const TaskEndRequest& request) {
  constexpr Duration kLongestWaitForFindings = 400ms;
  const auto ended = node_.task_ended(exchange.caller.pid, request);
  if (!ended) return exchange.reply(to_json(TaskEndReply{}));
  const auto job = std::make_shared<Job>(*ended);
  const auto reply = node_.host().loop().at_the_latest_after(kLongestWaitForFindings, [this, exchange, job] {
    exchange.reply(to_json(TaskEndReply{report_for(exchange.caller, std::array{JobPart{*job}}, links_)}));
  });
  archive_.submit(
      [so_far = *ended](History& history) mutable {
        // A step has ended, with an outcome that the hook is not told, even if the allocation goes on.
        so_far.end = so_far.start + so_far.elapsed;
        history.jobs().add_findings(so_far);
        return so_far.findings;
      },
      [job, reply](Result<std::optional<std::vector<Finding>>> findings) {
        if (findings) job->findings = std::move(*findings);
        reply();
      });
}

}  // namespace gpuyard
