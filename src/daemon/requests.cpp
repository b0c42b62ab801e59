#include "daemon/requests.h"

#include "api/series_json.h"
#include "api/waste_messages.h"
#include "base/host.h"
#include "base/text.h"
#include "daemon/job_usage.h"
#include "formats/series_csv.h"
#include "insight/array_sum.h"
#include "insight/diagnosis.h"
#include "insight/summary.h"
#include "insight/waste.h"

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

JobReport report_for(const Caller& caller, const Job& job, const Links& links) {
  JobReport report = summarize(job);
  report.url = links.job(job);
  // Command lines hold tokens and paths.
  if (!caller.web && (caller.uid == job.uid || caller.uid == kRoot)) report.command = unless_empty(job.command);
  return report;
}

}  // namespace

Requests::Requests(EventLoop loop, Node& node, Enforcer& enforcer, Archive& archive, Accounts& accounts, Links links)
    : loop_(std::move(loop)),
      node_(node),
      enforcer_(enforcer),
      archive_(archive),
      accounts_(accounts),
      links_(std::move(links)) {}

void Requests::handle(const Caller& caller, const std::string& line, const ControlServer::Reply& reply) {
  try {
    dispatch({caller, std::make_shared<JsonDocument>(line), reply, instant_now()});
  } catch (const Failure& failure) {
    reply(error_line(failure.error));
  }
}

template <class Request, void (Bookings::*Change)(const Caller&, const Request&, const Bookings::Done&)>
void Requests::change(const Call& call) {
  const auto request = call.request->as<Request>();
  if (wants_gpus(request) && wait_for_driver(&Requests::change<Request, Change>, call, has_started)) return;
  if (wants_gpus(request) && !has_started(node_.driver()))
    throw Failure{fail(Fault::kStarting, "the NVIDIA driver is still starting; if that lasts, see dmesg")};
  (node_.bookings().*Change)(call.caller, request, [this, reply = call.reply](Result<Grant> grant) {
    if (grant && grant->environment && grant->environment->time_left) enforcer_.expect_deadline();
    reply(grant ? to_json(std::move(*grant), Json::Times::kExact) : error_line(grant.error()));
  });
}

template <class Request, Enforced (Enforcer::*Act)(Uid, const Request&)>
void Requests::enforce(const Call& call) {
  // A process that is new on a GPU may be known only by its variables, which a look at the machine has read off the
  // loop.
  constexpr Duration kTimeToPlaceProcesses = 50ms;
  if (wait_for_driver(&Requests::enforce<Request, Act>, call, is_settled)) return;
  if (instant_now() - call.received < kTimeToPlaceProcesses) {
    node_.status();
    return loop_.after(kTimeToPlaceProcesses, [this, call] { attempt(&Requests::enforce<Request, Act>, call); });
  }
  reply_once_saved(call, to_json((enforcer_.*Act)(call.caller.uid, call.request->as<Request>())));
}

void Requests::dispatch(const Call& call) {
  struct Route {
    std::string_view op;
    Operation operation;
    bool changes = false;
  };
  static constexpr auto kRoutes =
      std::to_array<Route>({{PingRequest::kOp, &Requests::ping},
                            {BookRequest::kOp, &Requests::change<BookRequest, &Bookings::book>, true},
                            {ActivateRequest::kOp, &Requests::change<ActivateRequest, &Bookings::activate>, true},
                            {ConfigureRequest::kOp, &Requests::change<ConfigureRequest, &Bookings::configure>, true},
                            {AttachRequest::kOp, &Requests::change<AttachRequest, &Bookings::attach>, true},
                            {DetachRequest::kOp, &Requests::change<DetachRequest, &Bookings::detach>, true},
                            {ExtendRequest::kOp, &Requests::change<ExtendRequest, &Bookings::extend>, true},
                            {DeactivateRequest::kOp, &Requests::deactivate, true},
                            {ReleaseRequest::kOp, &Requests::release, true},
                            {EnvironmentRequest::kOp, &Requests::environment},
                            {SharingRequest::kOp, &Requests::sharing},
                            {EnforceRequest::kOp, &Requests::enforce<EnforceRequest, &Enforcer::enforce>, true},
                            {ExecuteRequest::kOp, &Requests::enforce<ExecuteRequest, &Enforcer::execute>, true},
                            {IncidentsRequest::kOp, &Requests::incidents},
                            {FinishRequest::kOp, &Requests::finish, true},
                            {TaskEndRequest::kOp, &Requests::task_epilog, true},
                            {EpilogRequest::kOp, &Requests::epilog, true},
                            {JobsRequest::kOp, &Requests::jobs},
                            {ReportRequest::kOp, &Requests::report},
                            {SeriesRequest::kOp, &Requests::series},
                            {ExportRequest::kOp, &Requests::export_csv},
                            {WasteRequest::kOp, &Requests::waste},
                            {NodeRequest::kOp, &Requests::node},
                            {UsageRequest::kOp, &Requests::usage},
                            {OwnersRequest::kOp, &Requests::owners}});
  const auto envelope = call.request->as<Envelope>();
  const auto* const route = std::ranges::find(kRoutes, envelope.op, &Route::op);
  if (envelope.version > kProtocolVersion || route == kRoutes.end()) {
    throw Failure{fail(Fault::kInvalid,
                       "this daemon ({}) knows no request {} of protocol {}: restart it if gpuyard has been upgraded",
                       GPUYARD_VERSION, quote(envelope.op), envelope.version)};
  }
  if (route->changes && call.caller.web) throw Failure{fail(Fault::kForbidden, "the web process may only read")};
  if (route->op != PingRequest::kOp) last_use_ = call.received;
  if (!route->changes) return attempt(route->operation, call);
  accounts_.when_known(call.caller.uid, [this, route, call] { attempt(route->operation, call); });
}

void Requests::attempt(Operation operation, const Call& call) {
  try {
    (this->*operation)(call);
  } catch (const Failure& failure) {
    call.reply(error_line(failure.error));
  } catch (const std::exception& error) {
    call.reply(error_line({Fault::kUnavailable, error.what()}));
  }
}

/// Only just after the daemon's start. True if the operation will be tried again.
bool Requests::wait_for_driver(Operation operation, const Call& call, bool (*ready)(const DriverView&)) {
  if (ready(node_.driver()) || instant_now() - call.received > kLongestWaitForTheDriver) return false;
  loop_.after(5ms, [this, operation, call] { attempt(operation, call); });
  return true;
}

void Requests::ask_history(const Call& call, std::vector<JobUpdate> updates, Archive::Work work) {
  archive_.submit(
      [updates = std::move(updates), work = std::move(work)](History& history) mutable {
        stage_all(history, std::move(updates));
        return work(history);
      },
      [reply = call.reply](Result<std::string> answer) {
        reply(answer ? std::move(*answer) : error_line(answer.error()));
      });
}

void Requests::ask_about_job(const Call& call, const JobChoice& choice,
                             std::function<std::string(History&, const Job&)> work) {
  const JobChoice wanted{lower_case(trim(choice.id)), choice.at, choice.cluster,
                         call.caller.web ? std::nullopt : std::optional{call.caller.uid}};
  ask_history(call, node_.take_updates(wanted.id), [wanted, work = std::move(work)](History& history) {
    if (const auto job = history.find(wanted)) return work(history, *job);
    throw Failure{fail(Fault::kNotFound, "there is no job {}{}: `gpuyard jobs` lists those in the history",
                       quote(wanted.id), wanted.at || wanted.cluster ? " at that time and place" : "")};
  });
}

void Requests::report_on(const Call& call, const JobChoice& choice) {
  ask_about_job(call, choice, [caller = call.caller, links = links_, choice](History& history, Job job) {
    history.add_findings(job);
    JobReport report = report_for(caller, job, links);
    // A task's link has a time, and means that task even if its id is the array's.
    if (job.array && !choice.at && std::to_string(job.array->job) == trim(choice.id)) {
      ArraySum sum;
      history.visit_array(job, [&](const Job& task) { sum.add(task); });
      report.array_summary = sum.summary();
    }
    return to_json(std::move(report));
  });
}

void Requests::ping(const Call& call) {
  call.reply(to_json(Pong{.url = links_.overview(),
                          .listen = links_.listen,
                          .has_job_link = links_.job_template.has_value(),
                          .watches_slurm = node_.slurm() != nullptr,
                          .has_root = own_uid() == kRoot}));
}

void Requests::environment(const Call& call) {
  if (!wait_for_driver(&Requests::environment, call, is_settled))
    call.reply(
        to_json(node_.bookings().look_up(call.caller, call.request->as<EnvironmentRequest>()), Json::Times::kExact));
}

/// The history works in order, so this comes after the change's own save.
void Requests::reply_once_saved(const Call& call, std::string reply) {
  ask_history(call, {}, [reply = std::move(reply)](History& /*history*/) { return reply; });
}

void Requests::deactivate(const Call& call) {
  if (!wait_for_driver(&Requests::deactivate, call, is_settled))
    reply_once_saved(call, to_json(node_.bookings().deactivate(call.caller, call.request->as<DeactivateRequest>())));
}

void Requests::release(const Call& call) {
  reply_once_saved(call, to_json(node_.bookings().release(call.caller, call.request->as<ReleaseRequest>())));
}

void Requests::sharing(const Call& call) {
  if (!wait_for_driver(&Requests::sharing, call, is_settled)) call.reply(to_json(node_.sharing()));
}

void Requests::incidents(const Call& call) {
  if (call.caller.web) throw Failure{fail(Fault::kForbidden, "warnings and stops are shown only to users and root")};
  const auto user = call.caller.uid == kRoot ? std::nullopt : std::optional{call.caller.uid};
  ask_history(call, {}, [user, limit = call.request->as<IncidentsRequest>().limit](History& history) {
    return to_json(IncidentList{history.incidents(user, limit)});
  });
}

void Requests::finish(const Call& call) {
  const auto request = call.request->as<FinishRequest>();
  node_.finish(call.caller, request);
  report_on(call, {.id = request.id});
}

/// Only the findings need the history. A job's end does not wait long for them.
void Requests::task_epilog(const Call& call) {
  const auto request = call.request->as<TaskEndRequest>();
  const auto job = node_.slurm() == nullptr ? std::nullopt : node_.slurm()->task_ended(call.caller.pid, request);
  if (!job) return call.reply(to_json(TaskEndReply{}));
  constexpr Duration kLongestWaitForFindings = 400ms;
  const auto reply_once = [reply = call.reply, replied = std::make_shared<bool>()](std::string line) {
    if (!std::exchange(*replied, true)) reply(std::move(line));
  };
  const auto line_about = [caller = call.caller, links = links_](const Job& ended) {
    return to_json(TaskEndReply{report_for(caller, ended, links)});
  };
  loop_.after(kLongestWaitForFindings, [=] { reply_once(line_about(*job)); });
  archive_.submit(
      [line_about, ended = *job](History& history) mutable {
        history.add_findings(ended);
        return line_about(ended);
      },
      [=](Result<std::string> line) { reply_once(line ? std::move(*line) : line_about(*job)); });
}

void Requests::epilog(const Call& call) {
  if (call.caller.uid != kRoot)
    throw Failure{fail(Fault::kForbidden, "only Slurm's Epilog, as root, can end a Slurm job")};
  if (node_.slurm() != nullptr) node_.slurm()->job_ended(call.request->as<EpilogRequest>().id);
  call.reply("{}");
}

void Requests::jobs(const Call& call) {
  const auto filter = call.request->as<JobsRequest>();
  ask_history(call, node_.take_updates(), [filter, caller = call.caller, links = links_](History& history) {
    JobPage page = history.list(filter);
    JobList list{.next = std::move(page.next)};
    const bool wants_findings = filter.fields.empty() || std::ranges::count(filter.fields, "findings") > 0;
    for (Job& job : page.jobs) {
      // A listing is asked for again and again, and a long job's findings change slowly.
      if (wants_findings) history.add_findings(job, std::clamp<Duration>(job.elapsed / 20, 2s, 1min));
      list.jobs.push_back(report_for(caller, job, links));
    }
    return to_json(std::move(list), filter.fields.empty() ? Json::Times::kRfc3339 : Json::Times::kExact, filter.fields);
  });
}

void Requests::report(const Call& call) { report_on(call, call.request->as<JobChoice>()); }

void Requests::series(const Call& call) {
  ask_about_job(call, call.request->as<JobChoice>(),
                [thresholds = node_.config().thresholds](History& history, const Job& job) {
                  std::vector<JobPart> parts;
                  if (auto series = history.series(job)) parts.push_back({job, std::move(*series)});
                  return series_json(parts, phases_of(parts, thresholds));
                });
}

void Requests::export_csv(const Call& call) {
  ask_about_job(call, call.request->as<JobChoice>(), [](History& history, const Job& job) {
    if (const auto series = history.series(job)) return to_json(Export{series_csv(job, *series)});
    throw Failure{fail(Fault::kNotFound,
                       "the series of job {0} has expired: `gpuyard report {0}` still has its summary", job.id)};
  });
}

void Requests::node(const Call& call) {
  if (!wait_for_driver(&Requests::node, call, is_settled)) call.reply(to_json(node_.status()));
}

void Requests::usage(const Call& call) { call.reply(to_json(latest_usage(node_.live_jobs()))); }

void Requests::waste(const Call& call) {
  const auto filter = call.request->as<WasteRequest>();
  const Period range = filter.range(wall_now()).or_throw();
  std::vector<Job> running;
  for (LiveJob* live : node_.live_jobs()) {
    if (is_charged(live->job())) running.push_back(live->job());
  }
  ask_history(call, node_.take_updates(), [=, links = links_](History& history) {
    const auto link = [&](const Job& job) { return links.job(job); };
    return to_json(waste_report(filter, history.waste(filter, range), running, link));
  });
}

void Requests::owners(const Call& call) {
  ask_history(call, {}, [](History& history) { return to_json(OwnerList{history.owners()}); });
}

}  // namespace gpuyard
