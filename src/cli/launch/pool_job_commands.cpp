// `remote cancel`, `remote stop`, `remote wait` and `remote logs`. Each has the hosts run the command of that name.

#include <fcntl.h>

#include <csignal>
#include <thread>

#include "api/submit_messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/booking/supervisor.h"
#include "cli/json_output.h"
#include "cli/launch/launch_commands.h"
#include "cli/launch/pool_jobs.h"
#include "cli/launch/search.h"
#include "cli/launch/session.h"
#include "cli/remote/host_job.h"
#include "cli/reports/report_text.h"
#include "cli/submit/submit_commands.h"

namespace gpuyard {
namespace {

// A `wait` on a host ends by itself after this long, so Ctrl-C leaves none there for good.
constexpr Duration kOneRoundOfWaiting = 1min;
constexpr Duration kLongestOutageOfAHost = 10min;
constexpr Duration kBetweenTriesOfAHost = 5s;

Patience longer_by(Patience patience, Duration more) {
  patience.deadline += more;
  return patience;
}

/// What the hosts have cancelled, and the first host's error, if there is one. The others' jobs are cancelled even
/// then.
struct CancelledInPool {
  std::optional<Error> error;
  std::vector<std::string> ids;
};

void describe(Json& json, CancelledInPool& cancelled) {
  if (ErrorReply reply{cancelled.error}; reply.error) describe(json, reply);
  json("cancelled", cancelled.ids);
}

CancelledInPool cancel_on_hosts(const Pool& pool, std::span<const Question> questions, bool by_name) {
  CancelledInPool cancelled;
  for (const Answer& answer : ask_hosts(questions, longer_by(pool.patience(), kGraceAfterCancel))) {
    const auto error = error_of(answer);
    if (!error) {
      for (const std::string& id : from_json<Cancelled>(answer.output).ids)
        cancelled.ids.push_back(pool_id(answer.host, id));
    } else if (!by_name || error->fault != Fault::kNotFound) {
      say("{}", error->message);
      if (!cancelled.error) cancelled.error = error;
    }
  }
  return cancelled;
}

int print_cancelled(const CancelledInPool& cancelled) {
  if (wants_json()) {
    print_json(cancelled);
  } else if (!cancelled.ids.empty()) {
    print(fmt::format("Cancelled {}.\n", printable(join(cancelled.ids, ", "))));
  } else if (!cancelled.error) {
    print_wrapped("Nothing to cancel: no matching job of yours is waiting or running.\n");
  }
  if (!cancelled.error) return 0;
  return cancelled.error->fault == Fault::kInvalid ? kUsageError : 1;
}

/// A round's answer from each host, in their order. A host whose jobs have all ended is not asked again.
class PoolWait {
 public:
  PoolWait(const Pool& pool, std::vector<JobsOnHost> named)
      : patience_(pool.patience()), named_(std::move(named)), reports_(named_.size()) {}

  /// Throws Failure if a host refuses, or stays away. The first round forgives nothing, so that a mistake shows at
  /// once.
  void round(Duration length) {
    std::vector<Question> questions;
    std::vector<std::size_t> asked;
    for (std::size_t at = 0; at < named_.size(); ++at) {
      if (!reports_[at].empty() && std::ranges::all_of(reports_[at], has_ended, &JobReport::state)) continue;
      std::vector<std::string> words{fmt::format("--timeout={}ms", std::max<std::int64_t>(length / 1ms, 1)), "--"};
      words.insert(words.end(), named_[at].ids.begin(), named_[at].ids.end());
      questions.push_back(question_as_user(named_[at].host, "wait", words));
      asked.push_back(at);
    }
    const std::vector<Answer> answers = ask_hosts(questions, longer_by(patience_, length));
    std::optional<Error> outage;
    for (std::size_t at = 0; at < answers.size(); ++at) {
      const auto error = error_of(answers[at]);
      if (error && (error->fault != Fault::kUnavailable || reports_[asked[at]].empty())) throw Failure{*error};
      if (error) {
        outage = error;
        continue;
      }
      reports_[asked[at]] = from_json<JobList>(answers[at].output).jobs;
      // `last` must go on meaning the same job.
      named_[asked[at]].ids.clear();
      for (const JobReport& job : reports_[asked[at]]) named_[asked[at]].ids.push_back(job.id);
    }
    sit_out(outage, length);
  }

  [[nodiscard]] std::vector<HostJob> jobs() const {
    std::vector<HostJob> all;
    for (std::size_t at = 0; at < named_.size(); ++at) {
      for (const JobReport& job : reports_[at]) all.push_back({named_[at].host, job});
    }
    return all;
  }

  /// As that of `wait`, were it to end now.
  [[nodiscard]] int status() const {
    int status = 0;
    for (const HostJob& one : jobs()) status = std::max(status, wait_status(one.job.state));
    return status;
  }

 private:
  /// A laptop changes networks while it waits.
  void sit_out(const std::optional<Error>& outage, Duration longest_pause) {
    if (!outage) {
      failed_rounds_ = 0;
      return;
    }
    if (++failed_rounds_ * kBetweenTriesOfAHost > kLongestOutageOfAHost) throw Failure{*outage};
    if (failed_rounds_ == 1) say("{}; trying again", outage->message);
    std::this_thread::sleep_for(std::min(kBetweenTriesOfAHost, longest_pause));
  }

  Patience patience_;
  std::vector<JobsOnHost> named_;
  std::vector<std::vector<JobReport>> reports_;
  int failed_rounds_ = 0;
};

}  // namespace

int remote_cancel_command(Arguments& arguments, const PoolFlags& flags) {
  std::vector<std::string> ids;
  std::optional<std::string> name;
  bool all = false;
  bool kill = false;
  arguments.positional("ID", ids, "Jobs, tasks or arrays of yours, as HOST:ID in a pool of several, or `last`");
  arguments.option("--name", "NAME", name, "All of yours with this name, on every host");
  arguments.flag("--all", all, "All of yours, on every host");
  arguments.flag("--kill", kill, "Send SIGKILL at once, with no SIGTERM first");
  arguments.parse();
  if (std::ranges::count(std::array{!ids.empty(), name.has_value(), all}, true) != 1) {
    throw Failure{
        fail(Fault::kInvalid,
             "say what to cancel in one way: by ids such as g1:e17 or `last`, by --name NAME, or with --all")};
  }

  const Pool pool{flags};
  std::vector<JobsOnHost> named;
  if (ids.empty()) {
    for (const PoolHost& host : pool.hosts()) named.push_back({host});
  } else {
    named = jobs_named(pool, ids);
  }
  std::vector<Question> questions;
  for (const JobsOnHost& one : named) {
    std::vector<std::string> words;
    if (kill) words.emplace_back("--kill");
    if (all) words.emplace_back("--all");
    if (name) words.insert(words.end(), {"--name", *name});
    if (!one.ids.empty()) words.insert(words.end(), {"--", join(one.ids, ",")});
    questions.push_back(question_as_user(one.host, "cancel", words));
  }
  const CancelledInPool cancelled = cancel_on_hosts(pool, questions, name.has_value());
  if (name && cancelled.ids.empty() && !cancelled.error) {
    throw Failure{
        fail(Fault::kNotFound,
             "no job of yours named {} waits or runs: `remote jobs --state waiting,running` lists those that do",
             quote(*name))};
  }
  return print_cancelled(cancelled);
}

int remote_wait_command(Arguments& arguments, const PoolFlags& flags) {
  std::vector<std::string> ids;
  std::optional<std::string> timeout;
  arguments.positional("ID", ids, "Jobs, tasks or arrays of yours, as HOST:ID in a pool of several, or `last`");
  arguments.option("--timeout", "DURATION", timeout, "Give up after this long, with the status 124; the jobs go on");
  arguments.parse();
  const Instant deadline = timeout ? instant_now() + parse_duration(*timeout).or_throw() : Instant::max();

  const Pool pool{flags};
  PoolWait waiting{pool, jobs_named(pool, ids)};
  waiting.round(0s);
  while (waiting.status() == kWaitTimedOut && instant_now() < deadline)
    waiting.round(std::min<Duration>(kOneRoundOfWaiting, deadline - instant_now()));
  if (wants_json()) {
    print_json(JsonField{"jobs", waiting.jobs()});
  } else {
    for (const auto& [host, job] : waiting.jobs()) print(host_lines(host, printable(state_line(job))));
  }
  return waiting.status();
}

int remote_logs_command(Arguments& arguments, const PoolFlags& flags) {
  std::string id;
  bool follow = false;
  arguments.positional("ID", id, "A submitted job, task or array of yours, as HOST:ID in a pool of several, or `last`");
  arguments.flag("-f,--follow", follow, "Go on until the job has ended, also from before its start");
  arguments.parse();

  const Pool pool{flags};
  const std::vector<JobsOnHost> named = jobs_named(pool, std::array{id});
  if (named.size() > 1 || named.front().ids.size() > 1)
    throw Failure{fail(Fault::kInvalid, "`logs` takes one id, which may be an array's")};
  Order order{.command = {{"logs"}}, .directory = {"/"}, .is_errand = true};
  if (follow) order.command.push_back({"--follow"});
  if (wants_json()) order.command.push_back({"--json"});
  order.command.insert(order.command.end(), {{"--"}, {named.front().ids.front()}});

  std::signal(SIGPIPE, SIG_IGN);
  // The input of a `while read` loop around this command must stay unread.
  ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  auto attempt = hand_to_pool(pool, order, named.front().host);
  const UniqueFd signals = catch_signals_for_job();
  const auto status = attend(attempt->link(), signals, false);
  if (!status) {
    throw Failure{
        fail(Fault::kUnavailable, "lost {} ({}); the job goes on", attempt->host().name(), attempt->last_words())};
  }
  attempt.reset();
  end_like(*status);
}

}  // namespace gpuyard
