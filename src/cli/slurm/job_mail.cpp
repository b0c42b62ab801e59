#include <unistd.h>

#include <future>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/reports/history_client.h"
#include "cli/reports/report_text.h"
#include "cli/slurm/mail_commands.h"
#include "formats/mail.h"
#include "insight/hindsight.h"

// Whatever goes wrong with the report, the mail that Slurm would have sent still goes out.

namespace gpuyard {
namespace {

/// Slurm kills a MailProg after two minutes, and the mail program may take one.
constexpr Duration kLongestWaitForAReport = 50s;
/// Shorter, so that the mail can still have a report of the nodes that are known.
constexpr Duration kLongestWaitForAllNodes = 45s;

/// What slurmctld tells a MailProg in its variables.
struct MailedJob {
  JobChoice choice;
  std::string user;
  bool is_array = false;
  JobState state = JobState::kEnded;
  Ending ending;
};

/// Nothing for a mail that is not about a job's end.
std::optional<MailedJob> mailed_job(std::string_view subject) {
  const auto text = [](const char* name) { return environment_variable(name).value_or(""); };
  const std::string type = text("SLURM_JOB_MAIL_TYPE");
  if ((type != "Ended" && type != "Failed" && type != "Requeued") || text("SLURM_JOB_ID").empty()) return std::nullopt;
  MailedJob job{.choice = {.id = text("SLURM_JOB_ID"), .cluster = environment_variable("SLURM_CLUSTER_NAME")},
                .user = text("SLURM_JOB_USER"),
                .is_array = subject.starts_with("Slurm Array Summary"),
                .state = type == "Requeued" ? JobState::kRequeued : slurm_state(text("SLURM_JOB_STATE")),
                .ending = slurm_ending(text("SLURM_JOB_EXIT_CODE2"))};
  if (const std::string array = text("SLURM_ARRAY_JOB_ID"); !array.empty())
    job.choice.id = job.is_array ? array : fmt::format("{}_{}", array, text("SLURM_ARRAY_TASK_ID"));
  return job;
}

/// The view may not have heard of this run yet, and then gives an earlier one, or an older job of the same id.
bool is_the_mailed_run(const JobReport& report, const MailedJob& mailed, WallTime sent) {
  constexpr Duration kLongestMailQueue = 1h;
  if (report.user != mailed.user) return false;
  if (mailed.is_array) return report.array_summary && report.array_summary->running == 0;
  const bool is_earlier_run = report.state == JobState::kRequeued && mailed.state != JobState::kRequeued;
  return report.end > sent - kLongestMailQueue && !is_earlier_run;
}

/// Throws Failure if there is nobody to ask.
std::optional<JobReport> await_report(HistoryClient& client, const MailedJob& mailed, WallTime sent) {
  client.prefer_view();
  for (bool is_last_try = false;; std::this_thread::sleep_for(is_last_try ? 0s : 1s)) {
    const auto reply = client.report_without_waiting(mailed.choice);
    if (!reply && reply.error().fault != Fault::kNotFound && reply.error().fault != Fault::kPending)
      throw Failure{reply.error()};
    auto report = reply ? std::optional{from_json<JobReport>(*reply)} : std::nullopt;
    if (report && is_the_mailed_run(*report, mailed, sent)) return report;
    if (is_last_try) return std::nullopt;
    const bool goes_on = report && report->user == mailed.user && (!report->end || report->array_summary);
    is_last_try = !goes_on && !client.awaits_scrape(mailed.choice, sent);
  }
}

/// Nodes are scraped at different times, so a short job can have ended on one before another has shown it at all.
void await_other_nodes(HistoryClient& client, const MailedJob& mailed, WallTime sent, JobReport& report) {
  while (is_seen_in_part(report) && wall_now() - sent < kLongestWaitForAllNodes) {
    std::this_thread::sleep_for(1s);
    const auto reply = client.report_without_waiting(mailed.choice);
    if (!reply) continue;
    if (auto newer = from_json<JobReport>(*reply); is_the_mailed_run(newer, mailed, sent)) report = std::move(newer);
  }
}

/// The view hears of it from sacct only a minute later.
void add_outcome(const MailedJob& mailed, JobReport& report) {
  if (mailed.is_array || mailed.state == JobState::kEnded || report.state == mailed.state) return;
  report.state = mailed.state;
  report.exit_code = mailed.state == JobState::kSucceeded ? 0 : mailed.ending.exit_code;
  report.signal = mailed.ending.signal;
  report.outcome = report.exit_code ? fmt::format("exit {}", *report.exit_code) : std::string{name_of(mailed.state)};
  suit_findings_to(mailed.state, report.findings);
}

std::string report_for_mail(HistoryClient& client, const MailedJob& mailed) {
  const WallTime sent = wall_now();
  auto report = await_report(client, mailed, sent);
  if (!report) return "";
  await_other_nodes(client, mailed, sent, *report);
  // The mail goes wherever --mail-user says.
  report->command.reset();
  add_outcome(mailed, *report);
  return report_text(*report, Detail::kFull, std::nullopt);
}

}  // namespace

int job_mail_command(Arguments& arguments) {
  std::optional<std::string> subject;
  std::string address;
  arguments.option("-s,--subject", "TEXT", subject, "The subject that Slurm passes");
  arguments.positional("ADDRESS", address, "Whom the mail is for");
  HistoryClient client{arguments};
  arguments.parse();
  MailSettings settings;
  std::string body;
  std::future<std::string> report;
  try {
    settings = users_mail_settings();
    if (const auto job = mailed_job(subject.value_or(""))) {
      // On a thread, so that no stuck daemon or proxy holds the mail up.
      std::packaged_task<std::string()> task{[&client, job] { return report_for_mail(client, *job); }};
      report = task.get_future();
      std::thread{std::move(task)}.detach();
      if (report.wait_for(kLongestWaitForAReport) == std::future_status::ready) body = report.get();
    }
  } catch (const std::exception& error) {
    say("the mail goes without a report: {}", error.what());
  }
  const auto sent = send_mail(settings, {address, subject.value_or(""), body});
  if (!sent) tell_failure(sent.error());
  if (sent && wants_json()) print_json(JsonField{"has_report", !body.empty()});
  // The thread is still at work, with `client`.
  if (report.valid()) ::_exit(sent ? 0 : 1);
  return sent ? 0 : 1;
}

}  // namespace gpuyard
