#include <fcntl.h>

#include <filesystem>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/reports/current_report.h"
#include "cli/reports/history_client.h"
#include "cli/reports/job_table.h"
#include "cli/reports/log_report.h"
#include "cli/reports/profile_text.h"
#include "cli/reports/report_text.h"
#include "cli/reports/speedscope.h"
#include "formats/page.h"

namespace gpuyard {
namespace {

constexpr int kJobsOnAScreen = 20;

std::optional<WallTime> time_from(const std::optional<std::string>& text) {
  return text ? std::optional{parse_time(*text, wall_now()).or_throw()} : std::nullopt;
}

/// One task of an array has the array's id, which alone would mean them all.
std::optional<std::string> own_slurm_job() {
  const auto id = environment_variable("SLURM_JOB_ID");
  const auto task = environment_variable("SLURM_ARRAY_TASK_ID");
  return id && task && id == environment_variable("SLURM_ARRAY_JOB_ID") ? fmt::format("{}_{}", *id, *task) : id;
}

/// Declares how to name a job, and parses. None is needed once `log` has been given.
JobChoice parse_job_choice(Arguments& arguments, HistoryClient& client,
                           const std::optional<std::string>& log = std::nullopt) {
  std::optional<std::string> id;
  std::optional<std::string> at;
  std::optional<std::string> cluster;
  arguments.positional("ID", id, "The job, as `gpuyard jobs` lists it, or `last`; inside a job, that job by default");
  arguments.option("--at", "TIME", at, "If the id was used again: the job that ran at this time");
  arguments.option("--cluster", "NAME", cluster,
                   "If several clusters have the id: this one. Outside Slurm it is the host's name");
  arguments.parse();
  if (log && (id || at || cluster)) throw Failure{fail(Fault::kInvalid, "name a job or give --from, not both")};
  // No job's id has a dot or a slash, and a file may be called `17`.
  if (std::error_code unknown;
      id && id->find_first_of("./") != std::string::npos && std::filesystem::is_regular_file(*id, unknown))
    throw Failure{fail(Fault::kInvalid, "{} is a file, not a job: write `gpuyard report --from {}`", quote(*id),
                       shell_word(printable(*id)))};
  if (!id) id = environment_variable(kJobVariable);
  if (!id) id = own_slurm_job();
  if (!id && !log) throw Failure{fail(Fault::kInvalid, "ID is required: `gpuyard jobs` lists the jobs")};
  return {.id = id ? client.spelled_out(*id) : "", .at = time_from(at), .cluster = cluster};
}

void write_page(const std::string& path, const std::string& page) {
  const UniqueFd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (!file || !write_all(file.get(), page)) throw Failure{fail_errno("cannot write {}", printable(path))};
}

void save_page(HistoryClient& client, const JobChoice& choice, JobReport job, const std::string& path) {
  // The file is for passing on, so it holds neither the command line nor a personal daemon's secret.
  job.command.reset();
  job.url.clear();
  const bool has_code = job.stacks && job.stacks->unlocked;
  const auto stacks = has_code ? client.profile(choice) : Result<std::string>{Error{}};
  write_page(path, saved_page(to_json(job), client.series(choice), stacks ? *stacks : "null"));
  if (has_code || std::ranges::any_of(job.findings, [](const Finding& finding) { return !finding.where.empty(); })) {
    say("{} has the job's figures and findings, and the names of its files and functions; --no-code leaves the names "
        "out",
        printable(path));
  } else if (job.stacks) {
    say("{} has the job's figures and findings, without the names of its files and functions", printable(path));
  }
}

/// A number, or a duration with its unit. Anything else is 0.
double seconds_in(const std::string& text) {
  const auto duration = parse_duration(text);
  return duration ? to_seconds(*duration) : to_number<double>(text).value_or(0);
}

/// Of a running job, now. Of one that has ended, or with `whole`, all that was stored.
Profile ask_for_profile(HistoryClient& client, const JobChoice& choice, const JobReport& job, bool whole,
                        Duration time) {
  if (!job.end && !whole) return Client{}.ask_for<Profile>(ObserveRequest{job.id, time}, time + 10s).or_throw();
  auto stored = from_json<Profile>(client.profile(choice).or_throw());
  if (!stored.empty()) return stored;
  const std::optional<std::string> problem = job.stacks ? job.stacks->problem : std::nullopt;
  throw Failure{fail(Fault::kNotFound, "there are no stacks of job {}: {}", job.id,
                     printable(problem.value_or("they are sampled only in Python programs, while their GPUs are "
                                                "under-used, and are kept on the job's node")))};
}

void tell_of_unlisted_waiting_jobs(const JobList& list) {
  std::size_t listed = 0;
  for (const JobReport& job : list.jobs) {
    const auto waiting = std::ranges::find(job.task_states, JobState::kWaiting, &TaskGroup::state);
    if (waiting != job.task_states.end()) listed += waiting->tasks.size();
    if (job.task_states.empty() && job.state == JobState::kWaiting && !job.id.empty()) ++listed;
  }
  if (const std::size_t all = list.waiting.value_or(0); all > listed)
    say("{} {} waiting: `gpuyard queue` shows why", counted(all, "submitted job"), all == 1 ? "is" : "are");
}

void report_log(const LogOptions& log, bool json, const std::optional<std::string>& html) {
  std::error_code unknown;
  if (html && std::filesystem::equivalent(*html, log.from.value_or(""), unknown))
    throw Failure{fail(Fault::kInvalid, "--html would overwrite the log: name another file")};
  LogReport report = report_of_log(log, html.has_value());
  if (html) write_page(*html, report.page);
  if (html && ::isatty(STDERR_FILENO) == 1) say("saved the report as {}", printable(*html));
  if (json) print(to_json(report.job) + "\n");
  if (!json && !html) print_wrapped(report_text(report.job, Detail::kFull, std::nullopt, stdout_width()));
}

}  // namespace

int jobs_command(Arguments& arguments) {
  JobsRequest request;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> limit;
  std::optional<std::string> states;
  bool json = false;
  bool csv = false;
  arguments.option("--user", "USER", request.user, "Only this user's jobs");
  arguments.option("--partition", "NAME", request.partition, "Only this partition's jobs");
  arguments.option("--account", "NAME", request.account, "Only this Slurm account's jobs");
  arguments.option("--name", "NAME", request.name, "Only the jobs of this name");
  arguments.option("--state", "STATE,...", states, "Only jobs in these states, such as running or failed");
  arguments.option("--since", "TIME", since,
                   "Only jobs that ran since this time: 2h, 2026-03-02 or 2026-03-02T09:00:00Z");
  arguments.option("--until", "TIME", until, "Only jobs that had started by this time");
  arguments.option("--limit", "N", limit, "At most this many; 20 in a table, otherwise 1000");
  arguments.option("--cursor", "NEXT", request.cursor, "Continue an earlier JSON listing, from its `next` field");
  arguments.flag("--json", json, "Print JSON");
  arguments.flag("--csv", csv, "Print CSV");
  bool tasks = false;
  arguments.flag("--tasks", tasks, "Give each task of a submitted array a row, as --state does");
  arguments.excludes("--json", "--csv");
  HistoryClient client{arguments};
  arguments.parse();
  request.since = time_from(since);
  request.until = time_from(until);
  if (states) request.states = parse_states(*states).or_throw();
  if (!json && !csv) {
    request.limit = kJobsOnAScreen;
    request.fields = jobs_table_fields();
    request.folds_arrays =
        !tasks && std::ranges::all_of(request.states, [](JobState state) { return state == JobState::kWaiting; });
  }
  request.with_charges = csv;
  if (limit) request.limit = parse_count(*limit, "--limit").or_throw();

  const std::string reply = client.jobs(request);
  if (json) {
    print(reply + "\n");
    return 0;
  }
  auto list = from_json<JobList>(reply);
  const std::size_t newest = list.jobs.size();
  if (list.next && !csv && !limit && !states) {
    // Many short jobs would push the running ones out of sight.
    request.states = {JobState::kRunning};
    request.cursor = list.next;
    std::ranges::move(from_json<JobList>(client.jobs(request)).jobs, std::back_inserter(list.jobs));
  }
  print(csv ? jobs_csv(list.jobs) : jobs_table(list.jobs));
  if (list.next && !limit) {
    say("these are the newest {}{}; --limit shows more", newest,
        list.jobs.size() > newest ? fmt::format(", and {} more that still run", list.jobs.size() - newest) : "");
  }
  tell_of_unlisted_waiting_jobs(list);
  if (list.problem) say("the list is out of date: {}", printable(*list.problem));
  return 0;
}

int report_command(Arguments& arguments) {
  bool json = false;
  std::optional<std::string> html;
  arguments.flag("--json", json, "Print JSON");
  arguments.option("--html", "FILE", html, "Save the job's page as one file that needs no daemon");
  bool without_code = false;
  arguments.flag("--no-code", without_code, "Leave out the names of files and functions, to pass it on");
  HistoryClient client{arguments};
  LogOptions log;
  log.declare(arguments);
  const JobChoice choice = parse_job_choice(arguments, client, log.from);
  log.check();
  if (log.from) {
    report_log(log, json, html);
    return 0;
  }

  const auto [reply, job] = current_report(client, choice, without_code);
  if (html) save_page(client, choice, job, *html);
  if (json) print(reply + "\n");
  if (!json && !html) print_wrapped(report_text(job, Detail::kFull, own_tunnel_command(job.url), stdout_width()));
  return 0;
}

int profile_command(Arguments& arguments) {
  std::optional<std::string> seconds;
  std::optional<std::string> speedscope;
  bool whole = false;
  bool json = false;
  arguments.option("--seconds", "N", seconds,
                   "Watch a running job for this many seconds; 2 by default, and at most 20");
  arguments.flag("--all", whole, "Show all that has been sampled so far, as for a job that has ended");
  arguments.option("--speedscope", "FILE", speedscope, "Also save the stacks in the format of speedscope.app");
  arguments.flag("--json", json, "Print JSON");
  arguments.excludes("--all", "--seconds");
  HistoryClient client{arguments};
  const JobChoice choice = parse_job_choice(arguments, client);
  const double time = seconds ? seconds_in(*seconds) : to_seconds(ObserveRequest{}.time);
  if (!(time >= 1 && time <= to_seconds(kLongestObservation)))
    throw Failure{fail(Fault::kInvalid, "--seconds takes a number from 1 to {}, not {}", kLongestObservation / 1s,
                       quote(seconds.value_or("")))};
  const auto job = from_json<JobReport>(client.report(choice));
  if (!job.task_states.empty())
    throw Failure{fail(Fault::kInvalid, "{0} is an array: name one of its tasks, as in `gpuyard profile {0}_{1}`",
                       job.id, job.task_states.front().tasks.front())};
  const Profile profile = ask_for_profile(client, choice, job, whole, from_seconds(time));
  if (!profile.is_consistent()) throw Failure{fail(Fault::kUnavailable, "the daemon's answer is damaged: try again")};
  if (speedscope) write_page(*speedscope, speedscope_json(profile, fmt::format("job {}", job.id)));
  if (json) {
    print(to_json(profile, Json::Times::kExact) + "\n");
    return 0;
  }
  const std::string covers =
      job.end || whole
          ? fmt::format("in the {} for which it was sampled",
                        duration_text(job.stacks.value_or(StacksSummary{}).sampled))
          : fmt::format("now, over {}", duration_text(profile.slices.at(0).to - profile.slices.at(0).from));
  print_wrapped(fmt::format(
      "{}\n{}", printable(fmt::format("job {}{}, {}", job.id, job.name.empty() ? "" : " (" + job.name + ")", covers)),
      profile_text(profile, job)));
  return 0;
}

int export_command(Arguments& arguments) {
  HistoryClient client{arguments};
  const JobChoice choice = parse_job_choice(arguments, client);
  print(wants_json() ? client.series(choice) + "\n" : client.series_csv(choice));
  return 0;
}

}  // namespace gpuyard
