#include <fcntl.h>
#include <sys/file.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/reports/history_client.h"
#include "cli/slurm/mail_commands.h"
#include "formats/mail.h"

namespace gpuyard {
namespace {

/// A mail that has gone out.
struct WeeklyMail {
  std::string user;
  WallTime time;
};

void describe(Json& json, WeeklyMail& mail) {
  json("user", mail.user);
  json("time", mail.time);
}

/// Who has had a mail lately. It holds a lock, so that two runs at once do not both send.
class MailedUsers {
 public:
  MailedUsers(const std::string& folder, Duration every) : path_(folder + "/weekly-mail.json") {
    make_folder(folder, 0700).or_throw();
    lock_ = open_file(path_ + ".lock", O_RDWR | O_CREAT, 0600);
    if (!lock_ || ::flock(lock_.get(), LOCK_EX) != 0)
      throw Failure{fail_errno("cannot lock {}.lock", printable(path_))};
    try {
      mails_ = from_json<std::vector<WeeklyMail>>(read_file(path_, (64_MiB).count).value_or("[]"));
    } catch (const Failure&) {
      throw Failure{
          fail(Fault::kUnavailable, "{} is damaged: delete it, and everybody can be mailed again", printable(path_))};
    }
    std::erase_if(mails_, [&](const WeeklyMail& mail) { return wall_now() - mail.time >= every; });
  }

  [[nodiscard]] bool has(const std::string& user) const {
    return std::ranges::count(mails_, user, &WeeklyMail::user) > 0;
  }

  /// The user is noted first, so that a full disk or a crash cannot lead to a mail at every run.
  Result<> send(const MailSettings& settings, const Mail& mail) {
    mails_.push_back({mail.to, wall_now()});
    save();
    auto sent = send_mail(settings, mail);
    if (!sent) {
      mails_.pop_back();
      save();
    }
    return sent;
  }

 private:
  void save() const { replace_file(path_, to_json(mails_, Json::Times::kExact), 0600).or_throw(); }

  std::string path_;
  UniqueFd lock_;
  std::vector<WeeklyMail> mails_;
};

std::string gpu_hours_text(double hours) {
  return fmt::format("{:.{}f}", hours, hours < 0.1 ? 3 : (hours < 100 ? 1 : 0));
}

/// The advice of the job that lost most to this cause, which is in that job's own flags.
std::string fix_for(HistoryClient& client, const WasteRequest& week, const WasteReport& waste,
                    const std::string& code) {
  const auto worst = std::ranges::find(waste.worst_jobs, code, &WasteReport::WorstJob::cause);
  const std::vector<JobReport> jobs =
      worst != waste.worst_jobs.end()
          ? std::vector{from_json<JobReport>(
                client.report({worst->job.id, worst->job.start, worst->job.cluster}, true))}
          : from_json<JobList>(client.jobs({{.user = week.user, .since = week.since, .until = week.until}})).jobs;
  for (const JobReport& job : jobs) {
    const auto finding = std::ranges::find(job.findings, code, &Finding::code);
    if (finding == job.findings.end() || finding->advice.empty()) continue;
    return fmt::format("What to change, as for job {}:\n  {}\n", printable(job.id), printable(finding->advice));
  }
  return "";
}

Mail week_of(HistoryClient& client, const WasteRequest& week) {
  constexpr std::size_t kJobsNamed = 3;
  const auto waste = from_json<WasteReport>(client.waste(week));
  const WasteReport::Figures& total = waste.total;
  Mail mail{week.user.value_or(""), fmt::format("Your jobs left {} of {} GPU-hours idle", gpu_hours_text(total.idle),
                                                gpu_hours_text(total.allocated))};
  mail.body =
      fmt::format("From {} to {}, your {} held {} GPU-hours{}.\n  used        {}\n  idle        {}\n",
                  local_time_text(waste.since), local_time_text(waste.until),
                  counted(static_cast<std::size_t>(total.jobs), "job"), gpu_hours_text(total.allocated),
                  total.simulated ? ", on simulated GPUs" : "", gpu_hours_text(total.used), gpu_hours_text(total.idle));
  if (total.unmeasured > total.allocated / 100)
    mail.body += fmt::format("  unmeasured  {}\n", gpu_hours_text(total.unmeasured));
  if (total.failed > 0)
    mail.body += fmt::format("Of all those, {} went to jobs that failed.\n", gpu_hours_text(total.failed));
  if (!waste.causes.empty()) {
    const WasteReport::Cause& cause = waste.causes.front();
    mail.body +=
        fmt::format("\nThe most common cause, in {}: {}.\n{}", counted(static_cast<std::size_t>(cause.jobs), "job"),
                    printable(cause.title), fix_for(client, week, waste, cause.code));
  }
  if (!waste.worst_jobs.empty()) mail.body += "\nThe jobs that left the most idle:\n";
  for (const auto& worst : std::span{waste.worst_jobs}.first(std::min(kJobsNamed, waste.worst_jobs.size()))) {
    mail.body += fmt::format("  job {}{}, {} GPU-hours\n    {}\n", printable(worst.job.id),
                             worst.job.name.empty() ? "" : " (" + printable(worst.job.name) + ")",
                             gpu_hours_text(worst.figures.idle), printable(worst.job.url));
  }
  return mail;
}

double parse_least_hours(const std::optional<std::string>& text) {
  const auto hours = to_number<double>(trim(text.value_or("1")));
  if (hours >= 0) return *hours;
  throw Failure{
      fail(Fault::kInvalid, "--min-hours takes a number of GPU-hours, such as 10, not {}", quote(text.value_or("")))};
}

}  // namespace

int weekly_mail_command(Arguments& arguments) {
  WasteRequest week;
  std::optional<std::string> since;
  std::optional<std::string> every;
  std::optional<std::string> min_hours;
  std::optional<std::string> except;
  bool dry_run = false;
  arguments.option("--since", "TIME", since, "Sum up the jobs since then; 7d by default");
  arguments.option("--every", "DURATION", every, "Mail nobody more often than this; 6d by default");
  arguments.option("--min-hours", "N", min_hours,
                   "Mail only those who wasted at least this many GPU-hours; 1 by default");
  arguments.option("--user", "USER", week.user, "Only this user");
  arguments.option("--except", "USER,...", except, "Do not mail these users");
  arguments.flag("--dry-run", dry_run, "Print the mails, and send none");
  HistoryClient client{arguments};
  arguments.parse();
  week.until = wall_now();
  week.since = parse_time(since.value_or("7d"), *week.until).or_throw();
  const double least = parse_least_hours(min_hours);
  const std::string spared = except.value_or("");
  const MailSettings settings = users_mail_settings();
  client.prefer_view();
  MailedUsers mailed{personal_state_folder(), parse_duration(every.value_or("6d")).or_throw()};

  const auto all = from_json<WasteReport>(client.waste(week));
  if (all.problem)
    throw Failure{fail(Fault::kUnavailable, "no mail is sent, since the sums lack the newest hours: {}",
                       printable(*all.problem))};
  std::vector<std::string> told;
  int status = 0;
  for (const auto& [user, figures] : all.groups) {
    const double wasted = std::max(figures.idle, figures.failed);
    const auto is_spared = [&, &user = user](std::string_view name) { return trim(name) == user; };
    if (!user || wasted <= 0 || wasted < least || mailed.has(*user) ||
        std::ranges::any_of(split(spared, ','), is_spared))
      continue;
    week.user = user;
    const Mail mail = week_of(client, week);
    if (dry_run && !wants_json())
      print(fmt::format("To: {}\nSubject: {}\n\n{}\n", printable(mail.to), mail.subject, mail.body));
    if (const auto sent = dry_run ? Result<>{} : mailed.send(settings, mail)) {
      told.push_back(*user);
    } else {
      say("{} has not been mailed: {}", printable(*user), sent.error().message);
      status = 1;
    }
  }
  if (wants_json()) print_json(JsonField{"users", std::move(told)});
  return status;
}

}  // namespace gpuyard
