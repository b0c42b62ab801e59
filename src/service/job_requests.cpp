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

namespace gpuyard {
namespace {

/// A link that was made at a job's end names a later time than a view has heard of yet.
bool awaits_scrape(const Job& job, const JobChoice& choice) { return !job.end && choice.at > job.start + job.elapsed; }

/// `sbatch --wait` and `srun` return a moment before Slurm has removed the job from its node.
void require_settled(const Job& job) {
  constexpr Duration kUsualTimeToEnd = 3s;
  if (!job.end && job.script_ended && std::chrono::abs(wall_now() - *job.script_ended) < kUsualTimeToEnd)
    throw Failure{fail(Fault::kPending, "the last task of job {} has just ended: ask again in a moment", job.id)};
}

/// Components can have accounts and partitions of their own. The row covers those that pass the filter, and names them
/// all.
void add_charges(History& history, std::vector<JobPart> parts, const JobFilter& filter, const Rates& rates,
                 JobReport& report) {
  // An environment inside a Slurm job is not charged, since that job is.
  if (!parts.front().job.slurm_job.empty()) return;
  if (parts.front().job.component) {
    const WasteFilter payers{.partition = filter.partition, .account = filter.account, .viewer = filter.viewer};
    std::erase_if(parts, [&](const JobPart& part) { return !payers.admits(part.job); });
    if (parts.empty()) return;
    const auto all = [&](std::string Job::* name) {
      std::vector<std::string> names;
      for (const JobPart& part : parts) {
        if (!(part.job.*name).empty() && std::ranges::count(names, part.job.*name) == 0)
          names.push_back(part.job.*name);
      }
      return unless_empty(join(names, ","));
    };
    report.account = all(&Job::account);
    report.partition = all(&Job::partition);
  }
  const Tally tally = history.jobs().tally_of(parts);
  report.charged = {rounded(to_hours(tally.time.allocated()), 9), bill_of(tally, rates), unless_empty(rates.currency)};
}

bool may_see_code(const Caller& caller, const Job& job, const std::optional<std::string>& owner_key) {
  return is_owner_or_root(caller, job) || (owner_key && !job.owner_key.empty() && is_secret(*owner_key, job.owner_key));
}

std::optional<ArraySummary> sum_of_array(History& history, const Job& task) {
  ArraySum sum;
  history.search().visit_array(task, [&](std::span<const JobPart> parts) { sum.add(parts); });
  ArraySummary summary = sum.summary();
  return summary.tasks == 0 ? std::nullopt : std::optional{std::move(summary)};
}

/// For a job or an array of which the history has nothing yet.
JobReport report_of_waiting(const Caller& caller, const WaitingJobs& waiting, const Links& links) {
  JobReport report = waiting.tasks.empty() ? waiting_report(waiting.job, waiting.reason, links)
                                           : array_report(std::nullopt, &waiting, links);
  if (is_owner_or_root(caller, waiting.job)) report.command = waiting.job.command;
  return report;
}

const WaitingJobs* with_id(std::span<const WaitingJobs> waiting, std::string_view id) {
  const auto found =
      std::ranges::find(waiting, id, [](const WaitingJobs& one) -> std::string_view { return one.job.id; });
  return found == waiting.end() ? nullptr : &*found;
}

}  // namespace

template <class Request, class Handler>
void JobRequests::on_job(Service& service, Handler handler) {
  service.on<Request>([this, handler](const Exchange& exchange, Request request) {
    request.id = lower_case(trim(request.id));
    if (request.id != kLastJob || exchange.caller.web) return std::invoke(handler, this, exchange, request);
    const auto find_last = [user = exchange.caller.uid](History& history) {
      if (auto id = last_job_of(history, user)) return *id;
      throw Failure{fail(Fault::kNotFound, "`last` is your newest job, and you have none on this machine yet")};
    };
    archive_.submit(find_last, [this, handler, exchange, request](Result<std::string> id) mutable {
      exchange.attempt([&] {
        request.id = std::move(id).or_throw();
        std::invoke(handler, this, exchange, request);
      });
    });
  });
}

JobRequests::JobRequests(Service& service, Archive& archive, Newest& newest, const Links& links, const Config& config,
                         Pong introduction)
    : archive_(archive), newest_(newest), links_(links), config_(config), introduction_(std::move(introduction)) {
  service.on<PingRequest>(std::bind_front(&JobRequests::ping, this));
  service.on<JobsRequest>(std::bind_front(&JobRequests::jobs, this));
  on_job<ReportRequest>(service, &JobRequests::report);
  on_job<SeriesRequest>(service, &JobRequests::series);
  on_job<ProfileRequest>(service, &JobRequests::profile);
  on_job<ExportRequest>(service, &JobRequests::export_csv);
  service.on<WasteRequest>(std::bind_front(&JobRequests::waste, this));
  service.on<OwnersRequest>(std::bind_front(&JobRequests::owners, this));
}

bool is_owner_or_root(const Caller& caller, const Job& job) {
  return !caller.web && (caller.uid == job.uid || caller.uid == kRoot);
}

JobReport report_for(const Caller& caller, std::span<const JobPart> parts, const Links& links,
                     const ReportRequest& request) {
  const Job& job = parts.front().job;
  JobReport report = summarize(parts);
  report.url = links.job(job);
  // Command lines hold tokens and paths.
  if (is_owner_or_root(caller, job)) report.command = unless_empty(job.command);
  if (request.without_code || !may_see_code(caller, job, request.owner_key)) return report;
  report.url = links.for_owner(job);
  for (Finding& finding : report.findings) finding.reveal();
  if (report.stacks) report.stacks->unlocked = !job.owner_key.empty();
  return report;
}

void JobRequests::ask_history(const Exchange& exchange, std::vector<JobUpdate> updates,
                              std::function<std::string(History&)> work) {
  archive_.submit(
      [updates = std::move(updates), work = std::move(work)](History& history) mutable {
        stage_all(history, std::move(updates));
        return work(history);
      },
      [reply = exchange.reply](Result<std::string> answer) {
        reply(answer ? std::move(*answer) : error_line(answer.error()));
      });
}

std::optional<WaitingJobs> JobRequests::waiting_job(const JobChoice& choice) const {
  std::vector<WaitingJobs> found = newest_.waiting_jobs(choice.id);
  if (found.empty() || choice.user.value_or(found.front().job.user) != found.front().job.user) return std::nullopt;
  if (const auto place = array_task_in(choice.id))
    return WaitingJobs{found.front().task(place->task), {}, found.front().reason};
  return std::move(found.front());
}

void JobRequests::ask_about_job(const Exchange& exchange, const JobChoice& choice, JobWork work) {
  const JobChoice wanted{.id = choice.id,
                         .at = choice.at,
                         .cluster = choice.cluster,
                         .asker = exchange.caller.web ? std::nullopt : std::optional{exchange.caller.uid},
                         .user = choice.user,
                         .led_accounts = choice.led_accounts};
  newest_.look_for(wanted, [this, exchange, wanted, work = std::move(work)](const std::optional<Error>& absence) {
    const std::optional<WaitingJobs> waiting = waiting_job(wanted);
    ask_history(exchange, newest_.take_updates(wanted.id), [=](History& history) {
      if (auto job = history.search().find(wanted)) {
        if (absence && absence->fault == Fault::kPending && awaits_scrape(*job, wanted)) throw Failure{*absence};
        return work(history, history.search().parts_of(std::move(*job)));
      }
      if (waiting) return work(history, {JobPart{waiting->job}});
      const auto damage = history.last_damage();
      throw Failure{absence.value_or(
          fail(Fault::kNotFound, "there is no job {}{}: `gpuyard jobs` lists those in the history{}", quote(wanted.id),
               wanted.at || wanted.cluster ? " at that time and place" : "",
               damage ? fmt::format(", which may lack some from before it was found damaged ({})", *damage) : ""))};
    });
  });
}

void JobRequests::report(const Exchange& exchange, const ReportRequest& choice) {
  ask_about_job(
      exchange, choice,
      [caller = exchange.caller, links = links_, choice, silence = newest_.silence(), waiting = waiting_job(choice),
       is_view = introduction_.is_view](History& history, std::vector<JobPart> parts) {
        Job& job = parts.front().job;
        require_settled(job);
        if (waiting && job.never_started() && !job.end) return to_json(report_of_waiting(caller, *waiting, links));
        if (job.submitted && job.id != choice.id) {
          JobReport array = array_report(find_stored(history, choice.id), waiting ? &*waiting : nullptr, links);
          array.array_summary = sum_of_array(history, job);
          return to_json(std::move(array));
        }
        history.jobs().add_findings(job);
        silence.mark(parts);
        JobReport report = report_for(caller, parts, links, choice);
        report.from_view = is_view && !report.end;
        // A task's link has a time, and means that task even if its id is the array's.
        if (!choice.at && job.array_id() == choice.id) report.array_summary = sum_of_array(history, job);
        return to_json(std::move(report));
      });
}

void JobRequests::ping(const Exchange& exchange, PingRequest /*request*/) {
  Pong pong = introduction_;
  pong.url = links_.overview();
  pong.listen = links_.listen;
  pong.has_job_link = links_.job_template.has_value();
  if (const auto accounting = newest_.accounting()) {
    pong.uses_accounting = accounting->has_answered;
    pong.accounting_problem = accounting->problem;
  }
  pong.idle_jobs_problem = newest_.idle_jobs_problem();
  if (!exchange.caller.web) pong.program = program_folder() + "/gpuyard";
  exchange.reply(to_json(std::move(pong)));
}

void JobRequests::jobs(const Exchange& exchange, const JobsRequest& filter) {
  const bool wants_waiting = std::ranges::count(filter.states, JobState::kWaiting) > 0 && !filter.cursor;
  const bool counts_waiting = filter.states.empty() && std::ranges::count(filter.fields, "waiting") > 0;
  const std::vector<WaitingJobs> waiting = wants_waiting || counts_waiting || filter.folds_arrays
                                               ? newest_.waiting_jobs(std::nullopt)
                                               : std::vector<WaitingJobs>{};
  ask_history(exchange, newest_.take_updates({}),
              [filter, waiting, wants_waiting, caller = exchange.caller, links = links_, silence = newest_.silence(),
               rates = config_.rates](History& history) {
                JobPage page = history.search().list(filter);
                JobList list{.next = std::move(page.next), .problem = silence.problem};
                if (wants_waiting) list.jobs = waiting_reports(waiting, filter, links);
                if (const std::size_t count = count_submitted(waiting, filter); count > 0) list.waiting = count;
                const bool wants_findings = filter.fields.empty() || std::ranges::count(filter.fields, "findings") > 0;
                for (Job& listed : page.jobs) {
                  if (filter.folds_arrays && listed.submitted && listed.array) {
                    const std::string id = listed.array_id();
                    std::erase_if(list.jobs, [&](const JobReport& row) { return row.id == id; });
                    list.jobs.push_back(array_report(find_stored(history, id), with_id(waiting, id), links));
                    continue;
                  }
                  std::vector<JobPart> parts = history.search().parts_of(std::move(listed));
                  Job& job = parts.front().job;
                  // A listing is asked for again and again, and a long job's findings change slowly.
                  if (wants_findings)
                    history.jobs().add_findings(job, std::clamp<Duration>(job.elapsed / 20, 2s, 1min));
                  silence.mark(parts);
                  list.jobs.push_back(report_for(caller, parts, links));
                  if (filter.with_charges) add_charges(history, std::move(parts), filter, rates, list.jobs.back());
                }
                return to_json(std::move(list), filter.fields.empty() ? Json::Times::kRfc3339 : Json::Times::kExact,
                               filter.fields);
              });
}

void JobRequests::series(const Exchange& exchange, const JobChoice& choice) {
  ask_about_job(exchange, choice, [thresholds = config_.thresholds](History& history, std::vector<JobPart> parts) {
    if (!history.jobs().add_series(parts)) parts.clear();
    return series_json(parts, phases_of(parts, thresholds));
  });
}

void JobRequests::profile(const Exchange& exchange, const JobChoice& choice) {
  ask_about_job(exchange, choice, [caller = exchange.caller, choice](History& history, std::vector<JobPart> parts) {
    const Job& job = parts.front().job;
    if (!may_see_code(caller, job, choice.owner_key)) {
      throw Failure{
          fail(Fault::kForbidden,
               "only job {0}'s owner and root see its files and functions: they get a link from `gpuyard report {0}`",
               job.id)};
    }
    if (auto stacks = history.jobs().profile(job)) return to_json(std::move(*stacks), Json::Times::kExact);
    throw Failure{fail(Fault::kExpired,
                       "the stacks of job {0} have expired: `gpuyard report {0}` still has its findings", job.id)};
  });
}

void JobRequests::export_csv(const Exchange& exchange, const JobChoice& choice) {
  ask_about_job(exchange, choice, [](History& history, std::vector<JobPart> parts) {
    if (history.jobs().add_series(parts)) return to_json(Export{series_csv(parts)});
    throw Failure{fail(Fault::kExpired, "the series of job {0} has expired: `gpuyard report {0}` still has its summary",
                       parts.front().job.id)};
  });
}

void JobRequests::waste(const Exchange& exchange, const WasteRequest& filter) {
  const Period range = filter.range(wall_now()).or_throw();
  const std::optional<std::string> problem = newest_.silence().problem;
  const AccountingStatus accounting = newest_.accounting().value_or(AccountingStatus{});
  const std::vector<Job> running = problem ? std::vector<Job>{} : newest_.charged_now();
  ask_history(exchange, newest_.take_updates({}), [=, links = links_, rates = config_.rates](History& history) {
    const auto link = [&](const Job& job) { return links.job(job); };
    WasteReport report = waste_report(filter, history.waste(filter, range), running, link, rates);
    report.problem = problem;
    if (accounting.has_answered) report.accounting_problem = accounting.problem;
    return to_json(std::move(report));
  });
}

void JobRequests::owners(const Exchange& exchange, OwnersRequest /*request*/) {
  ask_history(exchange, {}, [](History& history) { return to_json(OwnerList{history.search().owners()}); });
}

}  // namespace gpuyard
