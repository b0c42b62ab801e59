// Each host applies the rules about its own processes. Quotas are summed here, and the hosts carry out the verdict.

#include <csignal>
#include <set>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "cli/enforce/enforce_commands.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/remote/remote_commands.h"
#include "formats/genv_state.h"
#include "remote/pool_quota.h"

namespace gpuyard {
namespace {

/// A line of what a round found or did.
struct EnforcementLine {
  std::optional<std::string> host;  // None for what is summed over the pool.
  std::string text;
};

void describe(Json& json, EnforcementLine& line) {
  json("host", line.host);
  json("text", line.text);
}

class PoolEnforcement {
 public:
  PoolEnforcement(Pool pool, EnforceRequest request) : pool_(std::move(pool)), request_(std::move(request)) {}

  /// Gives the exit status.
  int round() {
    shown_ = {.key = "lines"};
    const std::vector<PoolHost> reached = apply_host_rules();
    if (request_.max_devices || !request_.max_devices_for.empty()) apply_quotas(reached);
    if (wants_json()) print_json(shown_);
    return reached.empty() ? 1 : 0;
  }

 private:
  void show(const std::optional<PoolHost>& host, std::string_view text) {
    if (!wants_json()) return print(host ? host_lines(*host, text) : text);
    for (const std::string_view line : split(text, '\n'))
      shown_.items.push_back({host ? std::optional{host->name()} : std::nullopt, std::string{line}});
  }

  std::vector<PoolHost> apply_host_rules() {
    Question question{.words = {"enforce", "--interval", "0"}, .as_root = true};
    if (request_.non_env_processes) question.words.emplace_back("--non-env-processes");
    if (!request_.env_devices) question.words.emplace_back("--no-env-devices");
    if (!request_.env_memory) question.words.emplace_back("--no-env-memory");
    const bool only_looks = request_.dry_run || !request_.terminate;
    if (only_looks) {
      question.words.emplace_back("--dry-run");
      question.genv_words = {"version"};
    }
    std::vector<PoolHost> reached;
    const Turnout turnout = pool_.ask(pool_.questions(question), [&](const Answer& answer) {
      reached.push_back(answer.host);
      if (!answer.as_root && told_of_rights_.insert(answer.host.name()).second)
        say("on {} only your own jobs are within reach: log in as root, or allow sudo without a password",
            answer.host.name());
      show(answer.host, only_looks && answer.is_genv ? "Genv has no dry run of its rules" : answer.output);
    });
    shown_.failed = turnout.failed;
    return reached;
  }

  void apply_quotas(std::span<const PoolHost> reached) {
    std::vector<Question> questions;
    for (const PoolHost& host : reached) {
      questions.push_back({.host = host,
                           .words = {"usage", "snapshot", "--under-quota"},
                           .genv_words = {"usage", "snapshot"},
                           .as_root = true});
    }
    std::vector<PoolHost> hosts;
    std::vector<GenvSnapshot> snapshots;
    pool_.ask(questions, [&](const Answer& answer) {
      snapshots.push_back(read_genv_state(answer.output, GenvPart::kAll).or_throw());
      hosts.push_back(answer.host);
    });
    const PoolVerdict verdict = judge_pool_quotas(snapshots, request_);
    for (const PoolExcess& excess : verdict.excesses) {
      show(std::nullopt,
           fmt::format("User {} is using {} devices on {} hosts which is {} more than the maximum allowed\n",
                       printable(excess.user), excess.cards, excess.hosts, excess.too_many));
    }
    questions.clear();
    for (std::size_t at = 0; at < hosts.size(); ++at) {
      const HostOrders& orders = verdict.orders[at];
      if (request_.dry_run) {
        show(hosts[at], intentions_text(orders));
      } else if (!orders.detach.empty()) {
        questions.push_back(
            {.host = hosts[at], .words = {"usage", "execute"}, .input = orders_text(orders), .as_root = true});
      }
    }
    // A host that refuses one order has still carried out the others.
    for (const Answer& answer : ask_hosts(questions, pool_.patience())) {
      show(answer.host, answer.output);
      write_all(STDERR_FILENO, host_lines(answer.host, answer.errors));
      if (answer.problem) pool_.complain(answer.host, *answer.problem);
    }
  }

  static std::string intentions_text(const HostOrders& orders) {
    std::string text;
    for (const GenvProcess& process : orders.terminate)
      text += fmt::format("Would stop process {}\n", raw(process.pid));
    for (const auto& [index, environments] : orders.detach) {
      for (const GenvEnvironment& one : environments)
        text += fmt::format("Would detach environment {} from device {}\n", printable(one.eid), index);
    }
    return text;
  }

  Pool pool_;
  EnforceRequest request_;
  std::set<std::string> told_of_rights_;
  PoolList<EnforcementLine> shown_;  // Of this round, for --json.
};

}  // namespace

int remote_enforce_command(Arguments& arguments, const PoolFlags& flags) {
  const auto [request, pause] = parse_enforce_flags(arguments);
  PoolEnforcement enforcement{Pool{flags}, request};
  // As in Genv, Ctrl-C is the ordinary way to end it.
  std::signal(SIGINT, [](int) { ::_exit(0); });
  const int status = enforcement.round();
  if (status != 0 || request.dry_run || pause == 0s) return status;
  for (;;) {
    std::this_thread::sleep_for(pause);
    enforcement.round();
  }
}

}  // namespace gpuyard
