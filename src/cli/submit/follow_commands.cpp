// `wait` and `logs`.

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <thread>

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/reports/job_ids.h"
#include "cli/reports/report_text.h"
#include "cli/submit/runner.h"
#include "cli/submit/submit_commands.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestOutageWhileFollowing = 10min;
constexpr Duration kLongestWaitForTheReport = 5s;

/// Follows a job's state. It outlasts a restart of the daemon, and asks ever more rarely.
class JobFollower {
 public:
  JobFollower(Client& client, std::string id)
      : client_(client), progress_(client.ask_for<Progress>(ProgressRequest{std::move(id)}).or_throw()) {
    // Even if its folder was deleted, so that the job fails and is not awaited for ever.
    if (progress_.token && !progress_.is_over() && progress_.uid == own_uid()) (void)wake_runner(client.locations());
  }

  [[nodiscard]] const Progress& progress() const { return progress_; }

  void pause_and_look(Duration longest_pause) {
    std::this_thread::sleep_for(std::min(longest_pause, std::max<Duration>((instant_now() - began_) / 10, 20ms)));
    if (progress_.state == JobState::kWaiting || !progress_.tasks.empty()) resume_runner();
    auto now = client_.ask_for<Progress>(ProgressRequest{progress_.id});
    if (!now && client_.was_cut_off() && instant_now() - last_answered_ < kLongestOutageWhileFollowing) return;
    progress_ = std::move(now).or_throw();
    last_answered_ = instant_now();
  }

 private:
  Client& client_;
  Progress progress_;
  Instant began_ = instant_now();
  Instant last_answered_ = began_;
};

/// A starter locks its log before it tells the daemon of the end, and exits once it has written the report there.
void await_report_in(const std::string& path) {
  const UniqueFd log = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  for (const Instant deadline = instant_now() + kLongestWaitForTheReport; log && instant_now() < deadline;) {
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (::fcntl(log.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return;
    std::this_thread::sleep_for(5ms);
  }
}

/// The job, or each task of the array that has left the queue.
std::vector<std::string> ids_with_logs(const Progress& job) {
  if (job.tasks.empty()) return {job.id};
  TaskNumbers tasks;
  for (const TaskGroup& group : job.tasks) {
    if (group.state != JobState::kWaiting) tasks.insert(tasks.end(), group.tasks.begin(), group.tasks.end());
  }
  std::ranges::sort(tasks);
  std::vector<std::string> ids;
  for (const std::uint32_t task : tasks) ids.push_back(fmt::format("{}_{}", job.id, task));
  return ids;
}

/// Prints logs, each from where it was left.
class LogPrinter {
 public:
  LogPrinter(const JobFolders& folders, std::string token, bool json, bool names_jobs)
      : folders_(folders), token_(std::move(token)), json_(json), names_jobs_(names_jobs) {}

  /// False if there is no such log.
  bool print_more(const std::string& id) {
    constexpr std::size_t kPiece = std::size_t{1} << 20U;
    const UniqueFd log = open_file(folders_.log_path(token_, id), O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!log) return false;
    struct stat file{};
    ::fstat(log.get(), &file);
    off_t& printed = printed_[{file.st_dev, file.st_ino}];
    // Its owner may have emptied it to make room.
    if (file.st_size < printed) printed = 0;
    ::lseek(log.get(), printed, SEEK_SET);
    for (std::string text; !(text = read_rest(log, kPiece).value_or("")).empty();) {
      printed += static_cast<off_t>(text.size());
      if (names_jobs_ && !json_ && last_ != id) print(fmt::format("{}==> {} <==\n", last_.empty() ? "" : "\n", id));
      last_ = id;
      print(json_ ? to_json(Piece{id, valid_utf8(text)}) + "\n" : text);
    }
    return true;
  }

  /// So that there is one line of JSON even if the log is empty.
  void finish(const std::string& id) const {
    if (json_ && last_.empty()) print(to_json(Piece{id, ""}) + "\n");
  }

 private:
  struct Piece {
    std::string id;
    std::string text;

    friend void describe(Json& json, Piece& piece) {
      json("id", piece.id);
      json("text", piece.text);
    }
  };

  const JobFolders& folders_;
  std::string token_;
  bool json_;
  bool names_jobs_;
  std::map<std::pair<dev_t, ino_t>, off_t> printed_;  // By file, since tasks may share one.
  std::string last_;
};

bool share_one_log(const JobFolders& folders, const std::string& token) {
  const auto recipe = folders.load(token);
  return recipe && recipe->log && !is_log_pattern(recipe->log.value_or(RawText{}).bytes);
}

Error why_no_log(Client& client, const Progress& job, const std::string& path) {
  const std::string cause = errno_text();
  const auto report = client.ask_for<JobReport>(ReportRequest{{.id = job.id}}).or_throw();
  if (!job.is_over())
    return fail(Fault::kPending, "job {0} has not started: `gpuyard logs -f {0}` waits for it", job.id);
  if (report.never_started)
    return fail(Fault::kNotFound, "job {} never started: {}", job.id, printable(report.outcome.value_or("")));
  if (!job.tasks.empty()) return fail(Fault::kNotFound, "no task of {0} has a log: see `gpuyard report {0}`", job.id);
  return fail(Fault::kNotFound, "cannot read the log {}: {}", printable(path), cause);
}

/// The token of a job whose log is the caller's to read.
std::string token_for_logs(const Progress& job) {
  if (job.uid != own_uid())
    throw Failure{fail(Fault::kForbidden, "job {} is another user's, and only they read its log", job.id)};
  if (job.token) return *job.token;
  throw Failure{fail(
      Fault::kInvalid,
      "job {} has no log, since it wrote to the terminal or pipe that started it: `gpuyard submit` keeps one", job.id)};
}

/// Returns once the job has ended and its log is complete, or at the deadline.
Progress await_job(Client& client, const std::string& id, std::optional<Instant> deadline) {
  JobFollower follower{client, id};
  while (!follower.progress().is_over() && (!deadline || instant_now() < *deadline))
    follower.pause_and_look(std::min<Duration>(1s, deadline.value_or(Instant::max()) - instant_now()));
  const Progress& job = follower.progress();
  if (job.is_over() && job.token) {
    const JobFolders folders{client.locations()};
    for (const std::string& one : ids_with_logs(job)) await_report_in(folders.log_path(*job.token, one));
  }
  return job;
}

}  // namespace

int wait_command(Arguments& arguments) {
  std::vector<std::string> words;
  std::optional<std::string> timeout;
  bool json = false;
  arguments.positional("ID", words, "Jobs of yours, tasks or whole arrays");
  arguments.option("--timeout", "DURATION", timeout, "Give up after this long, with the status 124; the jobs go on");
  arguments.flag("--json", json, "Print the jobs' reports as JSON");
  arguments.parse();
  const auto deadline = timeout ? std::optional{instant_now() + parse_duration(*timeout).or_throw()} : std::nullopt;

  Client client;
  const std::vector<std::string> ids = required_job_ids(client, words);
  // A mistake in the last id must not show only when the first job has ended.
  for (const std::string& id : ids) client.ask_for<Progress>(ProgressRequest{id}).or_throw();
  int status = 0;
  JobList reports;
  for (const std::string& id : ids) {
    status = std::max(status, wait_status(await_job(client, id, deadline).state));
    const auto& report =
        reports.jobs.emplace_back(client.ask_for<JobReport>(ReportRequest{{.id = id}}, 1min).or_throw());
    if (!json) print_wrapped(printable(state_line(report)) + "\n");
  }
  if (json) print(to_json(reports) + "\n");
  return status;
}

int logs_command(Arguments& arguments) {
  std::string word;
  bool follow = false;
  bool json = false;
  arguments.positional("ID", word, "A submitted job of yours, a task, or an array for all of its tasks");
  arguments.flag("-f,--follow", follow, "Go on until the job has ended, also from before its start");
  arguments.flag("--json", json, "Print JSON, a line for each piece");
  arguments.parse();

  Client client;
  const JobFolders folders{client.locations()};
  const std::string id = job_id(client, word);
  if (const auto known = client.ask(ProgressRequest{id}); !known && known.error().fault == Fault::kNotFound)
    folders.prune(client, true);
  JobFollower follower{client, id};
  const Progress& job = follower.progress();
  const std::string token = token_for_logs(job);
  LogPrinter printer{folders, token, json, count_tasks(job.tasks) > 1 && !share_one_log(folders, token)};
  if (follow && job.state == JobState::kWaiting) say("job {} has not started yet: waiting for it", id);
  std::set<std::string> complete;
  bool has_log = false;
  for (;; follower.pause_and_look(250ms)) {
    const auto running = std::ranges::find(job.tasks, JobState::kRunning, &TaskGroup::state);
    for (const std::string& one : ids_with_logs(job)) {
      if (complete.contains(one)) continue;
      const bool is_over = job.tasks.empty() ? job.is_over()
                                             : running == job.tasks.end() ||
                                                   !std::ranges::binary_search(
                                                       running->tasks, array_task_in(one).value_or(ArrayTask{}).task);
      if (is_over) await_report_in(folders.log_path(token, *complete.insert(one).first));
      has_log |= printer.print_more(one);
    }
    if (!follow || job.is_over()) break;
  }
  if (has_log) {
    printer.finish(id);
    // Its starter did not live to write the report, so the log would look like that of a job which still runs.
    if (job.state == JobState::kEnded || job.state == JobState::kNodeFailure)
      say("{}", printable(state_line(client.ask_for<JobReport>(ReportRequest{{.id = id}}).or_throw())));
    return 0;
  }
  const Error error = why_no_log(client, job, folders.log_path(token, id));
  // An empty log is the right answer for a job that waits.
  if (error.fault != Fault::kPending || json) throw Failure{error};
  say("{}", error.message);
  return 0;
}

}  // namespace gpuyard
