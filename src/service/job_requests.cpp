#include "service/job_requests.h"

#include "api/series_json.h"
#include "api/usage_messages.h"
#include "api/waste_messages.h"
#include "base/child.h"
#include "base/text.h"
#include "formats/series_csv.h"
#include "insight/array_sum.h"
#include "insight/diagnosis.h"
#include "insight/summary.h"
#include "insight/waste.h"
#include "service/privacy_gate.h"

namespace gpuyard {
namespace {

/// These are answered even while the history's disk hangs. Slurm's hooks must never wait in line.
constexpr auto kOpsWithoutHistory =
    std::to_array({PingRequest::kOp, NodeRequest::kOp, NodesRequest::kOp, UsageRequest::kOp, SharingRequest::kOp,
                   EnvironmentRequest::kOp, MarkRequest::kOp, TaskEndRequest::kOp, EpilogRequest::kOp});

/// A link that was made at a job's end names a later time than a view has heard of yet.
bool awaits_scrape(const Job& job, const JobChoice& choice) { return !job.end && choice.at > job.start + job.elapsed; }

bool passes(const JobReport& waiting, const JobFilter& filter) {
  return (!filter.user || waiting.user == *filter.user) &&
         (!filter.partition || waiting.partition == filter.partition) &&
         waiting.start <= filter.until.value_or(waiting.start) && filter.since.value_or(waiting.start) <= wall_now();
}

}  // namespace

Requests::Requests(Archive& archive, const Config& config, Links links)
    : archive_(archive),
      config_(config),
      links_(std::move(links)),
      gate_(behind_privacy_gate(archive.loop(), config.privacy, std::bind_front(&Requests::admit, this))) {}

void Requests::handle(const Caller& caller, const std::string& line, const ControlServer::Reply& reply) {
  gate_(caller, line, reply);
}

void Requests::admit(const Caller& caller, const std::string& line, const ControlServer::Reply& reply) {
  try {
    Call call{caller, std::make_shared<JsonDocument>(line), reply, instant_now()};
    if (std::ranges::count(kOpsWithoutHistory, call.request->as<Envelope>().op) > 0) return dispatch(call);
    const Lane lane{caller.uid, caller.web};
    lanes_[lane].push_back(std::move(call));
    if (lanes_[lane].size() == 1) advance(lane);
  } catch (const Failure& failure) {
    reply(error_line(failure.error));
  }
}

/// A user has one request's work before the history at a time, so everyone else waits for that much at most.
void Requests::advance(Lane lane) {
  const Call& call = lanes_.at(lane).front();
  attempt(call, [&] { dispatch(call); });
  archive_.submit([](History& /*history*/) { return ""; },
                  [this, lane](const Result<std::string>& /*passed*/) {
                    lanes_.at(lane).pop_front();
                    lanes_.at(lane).empty() ? (void)lanes_.erase(lane) : advance(lane);
                  });
}

void Requests::dispatch(const Call& call) {
  struct Route {
    std::string_view op;
    void (Requests::*operation)(const Call&);
  };
  static constexpr auto kRoutes = std::to_array<Route>({{PingRequest::kOp, &Requests::ping},
                                                        {JobsRequest::kOp, &Requests::jobs},
                                                        {ReportRequest::kOp, &Requests::report},
                                                        {SeriesRequest::kOp, &Requests::series},
                                                        {ExportRequest::kOp, &Requests::export_csv},
                                                        {WasteRequest::kOp, &Requests::waste},
                                                        {OwnersRequest::kOp, &Requests::owners}});
  const auto envelope = call.request->as<Envelope>();
  if (envelope.op != PingRequest::kOp) last_use_ = call.received;
  if (envelope.version <= kProtocolVersion) {
    const auto* const route = std::ranges::find(kRoutes, envelope.op, &Route::op);
    if (route != kRoutes.end()) return attempt(call, [&] { (this->*route->operation)(call); });
    if (answer(envelope.op, call)) return;
  }
  throw Failure{fail(Fault::kInvalid,
                     "this daemon ({}) knows no request {} of protocol {}: restart it if gpuyard has been upgraded",
                     GPUYARD_VERSION, quote(envelope.op), envelope.version)};
}

void Requests::attempt(const Call& call, const std::function<void()>& operation) {
  try {
    operation();
  } catch (const Failure& failure) {
    call.reply(error_line(failure.error));
  } catch (const std::exception& error) {
    call.reply(error_line({Fault::kUnavailable, error.what()}));
  }
}

JobReport Requests::report_for(const Caller& caller, std::span<const JobPart> parts, const Links& links) {
  const Job& job = parts.front().job;
  JobReport report = summarize(parts);
  report.url = links.job(job);
  // Command lines hold tokens and paths.
  if (!caller.web && (caller.uid == job.uid || caller.uid == kRoot)) report.command = unless_empty(job.command);
  return report;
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

void Requests::ask_about_job(const Call& call, const JobChoice& choice, JobWork work) {
  const JobChoice wanted{lower_case(trim(choice.id)), choice.at, choice.cluster,
                         call.caller.web ? std::nullopt : std::optional{call.caller.uid}, choice.user};
  look_for(wanted, [this, call, wanted, work = std::move(work)](const std::optional<Error>& absence) {
    ask_history(call, take_updates(wanted.id), [=](History& history) {
      if (auto job = history.search().find(wanted)) {
        if (absence && absence->fault == Fault::kPending && awaits_scrape(*job, wanted)) throw Failure{*absence};
        return work(history, history.search().parts_of(std::move(*job)));
      }
      const auto damage = history.last_damage();
      throw Failure{absence.value_or(
          fail(Fault::kNotFound, "there is no job {}{}: `gpuyard jobs` lists those in the history{}", quote(wanted.id),
               wanted.at || wanted.cluster ? " at that time and place" : "",
               damage ? fmt::format(", which may lack some from before it was found damaged ({})", *damage) : ""))};
    });
  });
}

void Requests::report_on(const Call& call, const JobChoice& choice) {
  ask_about_job(call, choice,
                [caller = call.caller, links = links_, choice, silence = silence()](History& history,
                                                                                    std::vector<JobPart> parts) {
                  Job& job = parts.front().job;
                  history.jobs().add_findings(job);
                  silence.mark(parts);
                  JobReport report = report_for(caller, parts, links);
                  // A task's link has a time, and means that task even if its id is the array's.
                  if (job.array && !choice.at && std::to_string(job.array->job) == trim(choice.id)) {
                    ArraySum sum;
                    history.search().visit_array(job, [&](std::span<const JobPart> task) { sum.add(task); });
                    report.array_summary = sum.summary();
                  }
                  return to_json(std::move(report));
                });
}

void Requests::reply_with_node(const Call& call, NodeStatus status) { call.reply(to_json(std::move(status))); }

void Requests::ping(const Call& call) {
  Pong pong{.url = links_.overview(), .listen = links_.listen, .has_job_link = links_.job_template.has_value()};
  if (!call.caller.web) pong.program = program_folder() + "/gpuyard";
  introduce(pong);
  call.reply(to_json(std::move(pong)));
}

void Requests::jobs(const Call& call) {
  const auto filter = call.request->as<JobsRequest>();
  const bool wants_waiting = std::ranges::count(filter.states, JobState::kWaiting) > 0 && !filter.cursor;
  std::vector<JobReport> waiting = wants_waiting ? waiting_jobs() : std::vector<JobReport>{};
  std::erase_if(waiting, [&](const JobReport& job) { return !passes(job, filter); });
  ask_history(call, take_updates({}),
              [filter, waiting, caller = call.caller, links = links_, silence = silence()](History& history) {
                JobPage page = history.search().list(filter);
                JobList list{.jobs = waiting, .next = std::move(page.next), .problem = silence.problem};
                const bool wants_findings = filter.fields.empty() || std::ranges::count(filter.fields, "findings") > 0;
                for (Job& listed : page.jobs) {
                  std::vector<JobPart> parts = history.search().parts_of(std::move(listed));
                  Job& job = parts.front().job;
                  // A listing is asked for again and again, and a long job's findings change slowly.
                  if (wants_findings)
                    history.jobs().add_findings(job, std::clamp<Duration>(job.elapsed / 20, 2s, 1min));
                  silence.mark(parts);
                  list.jobs.push_back(report_for(caller, parts, links));
                }
                return to_json(std::move(list), filter.fields.empty() ? Json::Times::kRfc3339 : Json::Times::kExact,
                               filter.fields);
              });
}

void Requests::report(const Call& call) { report_on(call, call.request->as<JobChoice>()); }

void Requests::series(const Call& call) {
  ask_about_job(call, call.request->as<JobChoice>(),
                [thresholds = config_.thresholds](History& history, std::vector<JobPart> parts) {
                  if (!history.jobs().add_series(parts)) parts.clear();
                  return series_json(parts, phases_of(parts, thresholds));
                });
}

void Requests::export_csv(const Call& call) {
  ask_about_job(call, call.request->as<JobChoice>(), [](History& history, std::vector<JobPart> parts) {
    if (history.jobs().add_series(parts)) return to_json(Export{series_csv(parts)});
    throw Failure{fail(Fault::kExpired, "the series of job {0} has expired: `gpuyard report {0}` still has its summary",
                       parts.front().job.id)};
  });
}

void Requests::waste(const Call& call) {
  const auto filter = call.request->as<WasteRequest>();
  const Period range = filter.range(wall_now()).or_throw();
  const std::optional<std::string> problem = silence().problem;
  const std::vector<Job> running = problem ? std::vector<Job>{} : charged_now();
  ask_history(call, take_updates({}), [=, links = links_](History& history) {
    const auto link = [&](const Job& job) { return links.job(job); };
    WasteReport report = waste_report(filter, history.waste(filter, range), running, link);
    report.problem = problem;
    return to_json(std::move(report));
  });
}

void Requests::owners(const Call& call) {
  ask_history(call, {}, [](History& history) { return to_json(OwnerList{history.search().owners()}); });
}

}  // namespace gpuyard
