#include "service/privacy_gate.h"

#include "api/enforcement_messages.h"
#include "api/nodes_messages.h"
#include "api/usage_messages.h"
#include "api/visitor.h"
#include "api/waste_messages.h"
#include "base/text.h"
#include "service/accounts.h"

namespace gpuyard {
namespace {

/// A request of someone who may see only their own jobs. Users go by name, since a view's uids need not be the nodes'.
struct GatedCall {
  Caller caller;
  std::string user;
  std::string line;
  ControlServer::Reply reply;
  ControlServer::Handler answer;

  /// `next` gets every reply but an error, which goes to the caller.
  void ask(std::string request, std::function<void(const GatedCall&, std::string)> next) const {
    answer(caller, std::move(request), [call = *this, next = std::move(next)](std::string answered) {
      try {
        if (error_in(answered)) return call.reply(std::move(answered));
        next(call, std::move(answered));
      } catch (const Failure& failure) {
        call.reply(error_line(failure.error));
      }
    });
  }
};

void let_through(const GatedCall& call) { call.answer(call.caller, call.line, call.reply); }

/// A cursor is only a place in the order, so it cannot undo the filter.
template <class Request>
void narrow_to_user(const GatedCall& call) {
  auto request = from_json<Request>(call.line);
  if (request.user && request.user != call.user) {
    throw Failure{fail(Fault::kForbidden, "jobs are private here, and you are {}: leave the user out to see your own",
                       quote(call.user))};
  }
  request.user = call.user;
  call.answer(call.caller, request_line(request), call.reply);
}

/// Others' jobs are not looked at, so they answer as ones that never were, and hide no older job of the same id.
template <class Request>
void among_own_jobs(const GatedCall& call) {
  auto request = from_json<Request>(call.line);
  request.user = call.user;
  call.answer(call.caller, request_line(request), [call](std::string line) {
    const auto error = error_in(line);
    if (!error || error->fault != Fault::kNotFound) return call.reply(std::move(line));
    call.reply(error_line(fail(Fault::kNotFound, "{}. Jobs are private here, so only those of {} count", error->message,
                               quote(call.user))));
  });
}

/// It changes only the caller's own job, but reports on any.
void finish_own_job(const GatedCall& call) {
  call.answer(call.caller, call.line, [call](std::string line) {
    const auto error = error_in(line);
    const bool hidden = error ? error->fault == Fault::kNotFound : from_json<JobReport>(line).user != call.user;
    call.reply(hidden ? error_line({Fault::kNotFound, "you have no such job"}) : std::move(line));
  });
}

template <class Reply>
void hide_others_in(const GatedCall& call) {
  call.ask(call.line, [](const GatedCall& asked, const std::string& line) {
    auto reply = from_json<Reply>(line);
    hide_others(reply, asked.user);
    asked.reply(to_json(std::move(reply)));
  });
}

void own_partitions(const GatedCall& call) {
  call.ask(call.line, [](const GatedCall& asked, const std::string& line) {
    auto list = from_json<OwnerList>(line);
    std::erase_if(list.owners, [&](const Owner& owner) { return owner.user != asked.user; });
    asked.reply(to_json(std::move(list)));
  });
}

void own_usage(const GatedCall& call) {
  const JobsRequest running{{.user = call.user, .since = wall_now()}, {"jobs", "id"}};
  call.ask(request_line(running), [](const GatedCall& listed, const std::string& jobs) {
    listed.ask(listed.line, [own = from_json<JobList>(jobs).jobs](const GatedCall& asked, const std::string& line) {
      auto list = from_json<UsageList>(line);
      std::erase_if(list.jobs,
                    [&](const JobUsage& job) { return std::ranges::count(own, job.id, &JobReport::id) == 0; });
      asked.reply(to_json(std::move(list)));
    });
  });
}

struct GateRule {
  std::string_view op;
  void (*apply)(const GatedCall&);
};

constexpr auto kGateRules = std::to_array<GateRule>({
    {JobsRequest::kOp, narrow_to_user<JobsRequest>},
    {WasteRequest::kOp, narrow_to_user<WasteRequest>},
    {ReportRequest::kOp, among_own_jobs<ReportRequest>},
    {FinishRequest::kOp, finish_own_job},
    {SeriesRequest::kOp, among_own_jobs<SeriesRequest>},
    {ExportRequest::kOp, among_own_jobs<ExportRequest>},
    {NodeRequest::kOp, hide_others_in<NodeStatus>},
    {SharingRequest::kOp, hide_others_in<Sharing>},
    {OwnersRequest::kOp, own_partitions},
    {UsageRequest::kOp, own_usage},
    {NodesRequest::kOp, let_through},  // Only counts.
});

/// These go by the kernel's word on who asks, and tell of nothing but that user's own.
constexpr auto kOpsByPeer =
    std::to_array({BookRequest::kOp, ActivateRequest::kOp, EnvironmentRequest::kOp, ConfigureRequest::kOp,
                   AttachRequest::kOp, DetachRequest::kOp, ExtendRequest::kOp, DeactivateRequest::kOp,
                   ReleaseRequest::kOp, EnforceRequest::kOp, ExecuteRequest::kOp, IncidentsRequest::kOp,
                   TaskEndRequest::kOp, EpilogRequest::kOp, MarkRequest::kOp, ContainerRequest::kOp});

void apply_gate_rule(const std::string& op, const GatedCall& call) {
  try {
    if (call.user.empty())
      throw Failure{fail(Fault::kForbidden, "jobs are private here, and no proxy has said who you are")};
    const auto* const rule = std::ranges::find(kGateRules, op, &GateRule::op);
    if (rule == kGateRules.end())
      throw Failure{fail(Fault::kForbidden, "jobs are private here, and only admins may ask for {}", quote(op))};
    rule->apply(call);
  } catch (const Failure& failure) {
    call.reply(error_line(failure.error));
  }
}

}  // namespace

ControlServer::Handler behind_privacy_gate(const EventLoop& loop, Privacy privacy, ControlServer::Handler answer) {
  if (!privacy.enabled) return answer;
  return [privacy = std::move(privacy), accounts = std::make_shared<Accounts>(loop), answer = std::move(answer)](
             const Caller& caller, std::string line, ControlServer::Reply reply) {
    GatedCall call{.caller = caller, .line = std::move(line), .reply = std::move(reply), .answer = answer};
    std::string op;
    try {
      const JsonDocument request{call.line};
      op = request.as<Envelope>().op;
      if (caller.web) call.user = request.as<Visitor>().name;
    } catch (const Failure& failure) {
      return call.reply(error_line(failure.error));
    }
    if (op == PingRequest::kOp || (!caller.web && std::ranges::count(kOpsByPeer, op) > 0)) return let_through(call);
    if (caller.web) return privacy.shows_all_to(call.user) ? let_through(call) : apply_gate_rule(op, call);
    accounts->when_known(caller.uid, [&privacy, &accounts, op, call]() mutable {
      call.user = accounts->of(call.caller.uid).user;
      if (privacy.shows_all_to(call.user, call.caller.uid)) return let_through(call);
      apply_gate_rule(op, call);
    });
  };
}

}  // namespace gpuyard
