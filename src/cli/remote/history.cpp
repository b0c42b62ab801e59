#include "api/messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/remote/host_job.h"
#include "cli/remote/remote_commands.h"
#include "cli/reports/job_table.h"
#include "cli/reports/report_text.h"
#include "remote/ssh.h"

namespace gpuyard {
namespace {

constexpr std::size_t kPoolJobsInATable = 20;
constexpr std::size_t kPoolJobsAsJson = 1000;

/// Read here, since the hosts may be in other zones.
void pass_on_time(std::vector<std::string>& words, std::string_view option, const std::optional<std::string>& text) {
  if (text)
    words.push_back(fmt::format("{}={}", option, rfc3339_milliseconds(parse_time(*text, wall_now()).or_throw())));
}

std::string pool_jobs_table(std::span<const HostJob> found) {
  std::vector<JobReport> jobs;
  std::vector<std::string> hosts;
  for (const HostJob& one : found) {
    jobs.push_back(one.job);
    hosts.push_back(one.host.name());
  }
  return jobs_table(jobs, "HOST", hosts);
}

}  // namespace

int remote_jobs_command(Arguments& arguments, const PoolFlags& flags) {
  std::optional<std::string> user;
  std::optional<std::string> partition;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> limit;
  std::optional<std::string> states;
  bool json = false;
  arguments.option("--user", "USER", user, "Only this user's jobs");
  arguments.option("--partition", "NAME", partition, "Only this partition's jobs");
  arguments.option("--state", "STATE,...", states, "Only jobs in these states, such as running or failed");
  arguments.option("--since", "TIME", since,
                   "Only jobs that ran since this time: 2h, 2026-03-02 or 2026-03-02T09:00:00Z");
  arguments.option("--until", "TIME", until, "Only jobs that had started by this time");
  arguments.option("--limit", "N", limit, "At most this many in all; 20 in a table, otherwise 1000");
  arguments.flag("--json", json, "Print JSON");
  arguments.parse();
  const std::size_t usual = json ? kPoolJobsAsJson : kPoolJobsInATable;
  const std::size_t most = limit ? parse_count(*limit, "--limit").or_throw() : usual;
  // A host may have a [client] url, whose jobs are not its own.
  Question question{.words = {"jobs", "--local", "--json", fmt::format("--limit={}", most)}};
  if (user) question.words.insert(question.words.end(), {"--user", *user});
  if (partition) question.words.insert(question.words.end(), {"--partition", *partition});
  if (states) question.words.insert(question.words.end(), {"--state", states_text(parse_states(*states).or_throw())});
  pass_on_time(question.words, "--since", since);
  pass_on_time(question.words, "--until", until);

  const Pool pool{flags};
  std::vector<HostJob> found;
  bool more = false;
  const Turnout turnout = pool.ask(pool.questions(question), [&](const Answer& answer) {
    auto list = from_json<JobList>(answer.output);
    more |= list.next.has_value();
    for (JobReport& job : list.jobs) found.push_back({answer.host, std::move(job)});
  });
  std::ranges::stable_sort(found, std::greater{}, [](const HostJob& one) { return one.job.start; });
  more |= found.size() > most;
  found.resize(std::min(found.size(), most));
  print(json ? to_json(PoolList<HostJob>{"jobs", found, turnout.failed}) + "\n" : pool_jobs_table(found));
  if (more && !limit) say("these are the newest {}; --limit shows more", found.size());
  return turnout.exit_status();
}

int remote_report_command(Arguments& arguments, const PoolFlags& flags) {
  std::string id;
  std::optional<std::string> at;
  bool json = false;
  arguments.positional("ID", id, "The job, as HOST:ID if several hosts have one of that id");
  arguments.option("--at", "TIME", at, "If the id was used again: the job that ran at this time");
  arguments.flag("--json", json, "Print JSON");
  arguments.parse();
  std::vector<std::string> words{"report", "--local", "--json"};
  pass_on_time(words, "--at", at);
  words.emplace_back("--");

  const Pool pool{flags};
  std::vector<Answer> answers = ask_hosts(pool.questions_about(id, words), pool.patience());
  std::erase_if(answers,
                [](const Answer& answer) { return failure_of(answer).value_or("").starts_with("there is no job "); });
  std::vector<HostJob> found;
  const Turnout turnout = pool.hear(
      answers, [&](const Answer& answer) { found.push_back({answer.host, from_json<JobReport>(answer.output)}); });
  if (found.empty()) {
    throw Failure{fail(Fault::kNotFound, "no host {}has a job {}: `remote jobs` lists them",
                       turnout.failed.hosts.empty() ? "" : "that answered ", quote(id))};
  }
  if (found.size() > 1) {
    std::vector<std::string> choices;
    choices.reserve(found.size());
    for (const HostJob& one : found) choices.push_back(fmt::format("{}:{}", one.host.name(), printable(id)));
    throw Failure{
        fail(Fault::kInvalid, "{} hosts have a job {}: write one of {}", found.size(), quote(id), join(choices, ", "))};
  }
  const auto& [host, job] = found.front();
  if (json) {
    print_json(found.front());
  } else {
    print_wrapped(
        fmt::format("On {}:\n{}", host.name(),
                    report_text(job, Detail::kFull, tunnel_through(ssh_destination(host), job.url), stdout_width())));
  }
  return 0;
}

}  // namespace gpuyard
