#include "daemon/privacy_gate.h"

#include "api/enforcement_messages.h"
#include "api/nodes_messages.h"
#include "api/usage_messages.h"
#include "api/visitor.h"
#include "api/waste_messages.h"
#include "base/text.h"
#include "daemon/accounts.h"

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

/// Sends `request`, whose reply is the report of the job that the call names. Gives that to `next` if it is the user's.
void with_own_job(GatedCall call, std::string request, std::function<void(const GatedCall&, std::string)> next) {
  const auto choice = from_json<JobChoice>(call.line);
  // The same words, whether there is no such job or it is somebody else's.
  const std::string none =
      error_line(fail(Fault::kNotFound, "{} has no job {}{}, and jobs are private here", printable(call.user),
                      quote(choice.id), choice.at || choice.cluster ? " at that time and place" : ""));
  GatedCall looking = call;
  looking.reply = [none, reply = call.reply](std::string line) {
    const auto error = error_in(line);
    reply(error && error->fault == Fault::kNotFound ? none : std::move(line));
  };
  looking.ask(std::move(request),
              [none, call = std::move(call), next = std::move(next)](const GatedCall& /*looking*/, std::string report) {
                if (from_json<JobReport>(report).user != call.user) return call.reply(none);
                next(call, std::move(report));
              });
}

void report_own_job(const GatedCall& call) {
  with_own_job(call, call.line, [](const GatedCall& allowed, std::string report) { allowed.reply(std::move(report)); });
}

template <class Request>
void ask_of_own_job(const GatedCall& call) {
  with_own_job(call, request_line(from_json<ReportRequest>(call.line)),
               [](const GatedCall& allowed, const std::string& report) {
                 // Names the very job that was checked, though a newer one may have its id by now.
                 const auto job = from_json<JobReport>(report);
                 auto request = from_json<Request>(allowed.line);
                 request.id = job.id;
                 request.cluster = job.cluster;
                 request.at = request.at.value_or(job.start);
                 allowed.answer(allowed.caller, request_line(request), allowed.reply);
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
    {ReportRequest::kOp, report_own_job},
    {FinishRequest::kOp, report_own_job},  // It changes only the caller's own job, but reports on any.
    {SeriesRequest::kOp, ask_of_own_job<SeriesRequest>},
    {ExportRequest::kOp, ask_of_own_job<ExportRequest>},
    {NodeRequest::kOp, hide_others_in<NodeStatus>},
    {SharingRequest::kOp, hide_others_in<Sharing>},
    {OwnersRequest::kOp, own_partitions},
    {UsageRequest::kOp, own_usage},
    {NodesRequest::kOp, let_through},  // Only counts.
});

/// These go by the kernel's word on who asks, and tell of nothing but that user's own.
constexpr auto kOpsByPeer = std::to_array(
    {BookRequest::kOp, ActivateRequest::kOp, EnvironmentRequest::kOp, ConfigureRequest::kOp, AttachRequest::kOp,
     DetachRequest::kOp, ExtendRequest::kOp, DeactivateRequest::kOp, ReleaseRequest::kOp, EnforceRequest::kOp,
     ExecuteRequest::kOp, IncidentsRequest::kOp, TaskEndRequest::kOp, EpilogRequest::kOp});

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
