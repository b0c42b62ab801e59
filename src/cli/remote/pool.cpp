#include "cli/remote/pool.h"

#include <unistd.h>

#include "api/locations.h"
#include "api/messages.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "formats/config.h"

namespace gpuyard {
namespace {

constexpr std::size_t kWidestFanOut = 200;  // Each ssh takes four descriptors, of the usual 1,024.
constexpr std::size_t kMostRelayedBytes = 4096;

std::vector<PoolHost> chosen_hosts(const PoolFlags& flags) {
  if (flags.host_file) return read_host_file(*flags.host_file).or_throw();
  const std::string config = personal_locations().config;
  std::vector<PoolHost> hosts =
      parse_hosts(flags.hosts ? *flags.hosts : load_config({}, config).or_throw().remote_hosts).or_throw();
  if (!hosts.empty()) return hosts;
  throw Failure{fail(Fault::kInvalid,
                     R"(name the hosts with -H a,b or --hostfile FILE, or in {} as [remote] hosts = ["a", "b"])",
                     printable(config))};
}

Patience chosen_patience(const PoolFlags& flags) {
  Patience patience;
  if (flags.timeout) {
    const bool in_seconds = to_number<double>(*flags.timeout).has_value();
    patience.deadline = parse_duration(*flags.timeout + (in_seconds ? "s" : "")).or_throw();
  }
  if (flags.fan_out) patience.fan_out = to_number<std::size_t>(*flags.fan_out).value_or(0);
  if (patience.fan_out == 0 || patience.fan_out > kWidestFanOut)
    throw Failure{fail(Fault::kInvalid, "--fan-out is from 1 to {}, not {}", kWidestFanOut, quote(*flags.fan_out))};
  return patience;
}

}  // namespace

std::string host_lines(const PoolHost& host, std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(text, '\n')) lines += fmt::format("[{}] {}\n", host.name(), printable(line));
  return lines;
}

void describe(Json& json, FailedHost& failed) {
  json("host", failed.host);
  json("problem", failed.problem);
}

void describe(Json& json, FailedHosts& failed) {
  if (failed.none_answered) {
    const FailedHost& first = failed.hosts.at(0);
    ErrorReply reply{fail(Fault::kUnavailable, "no host answered; {}: {}", first.host, first.problem)};
    describe(json, reply);
  }
  json("failed", failed.hosts);
}

void PoolFlags::declare(Arguments& arguments) {
  const Patience usual;
  arguments.option("-H,--host", "A,B", hosts, "The hosts, each as [USER@]NAME[:PORT] (default: [remote] hosts)");
  arguments.option("--hostfile", "FILE", host_file, "A file with one host a line");
  arguments.option("-l,--username", "USER", user, "The login name, for hosts that name none");
  arguments.option("-t,--timeout", "SECONDS", timeout,
                   fmt::format("How long a host may take to answer (default: {})", usual.deadline / 1s));
  arguments.option("--fan-out", "N", fan_out,
                   fmt::format("How many hosts to ask at once (default: {})", usual.fan_out));
  arguments.flag("-e,--exit-on-error", exit_on_error, "Fail if any host does");
  arguments.flag("-q,--quiet", quiet, "Say nothing about hosts that fail");
  arguments.excludes("--host", "--hostfile");
  arguments.also_spelled("-host", "--host");
  arguments.also_spelled("-hostfile", "--hostfile");
}

Pool::Pool(const PoolFlags& flags)
    : hosts_(chosen_hosts(flags)),
      patience_(chosen_patience(flags)),
      exit_on_error_(flags.exit_on_error),
      quiet_(flags.quiet) {
  for (PoolHost& host : hosts_) {
    if (flags.user && !host.user) host.user = parse_login_name(*flags.user).or_throw();
  }
}

std::vector<Question> Pool::questions(Question question) const {
  std::vector<Question> all;
  for (const PoolHost& host : hosts_) {
    question.host = host;
    all.push_back(question);
  }
  return all;
}

std::vector<Question> Pool::questions_about(const std::string& job, std::vector<std::string> words) const {
  const std::size_t colon = job.rfind(':');
  words.push_back(job.substr(colon + 1));
  std::vector<Question> all = questions({.words = words});
  if (colon == std::string::npos) return all;
  const std::string host = job.substr(0, colon);
  std::erase_if(all, [&](const Question& one) { return lower_case(one.host.name()) != lower_case(host); });
  if (all.empty())
    throw Failure{fail(Fault::kInvalid, "{} is not in the pool: write a host as `remote jobs` does", quote(host))};
  return all;
}

Turnout Pool::ask(std::span<const Question> questions, const std::function<void(const Answer&)>& take) const {
  return hear(ask_hosts(questions, patience_), take);
}

Turnout Pool::hear(std::span<const Answer> answers, const std::function<void(const Answer&)>& take) const {
  Turnout turnout;
  for (const Answer& answer : answers) {
    std::optional<std::string> problem = failure_of(answer);
    try {
      if (!problem) take(answer);
    } catch (const Failure& failure) {
      problem = printable(failure.error.message.substr(0, 300));
    }
    if (problem) {
      complain(answer.host, *problem);
      turnout.failed.hosts.push_back({answer.host.name(), *problem});
    } else {
      write_all(STDERR_FILENO, host_lines(answer.host, answer.errors.substr(0, kMostRelayedBytes)));
      ++turnout.answered;
    }
  }
  turnout.failed.none_answered = turnout.answered == 0 && !answers.empty();
  return turnout;
}

void Pool::complain(const PoolHost& host, std::string_view problem) const {
  if (!quiet_) write_all(STDERR_FILENO, fmt::format("Failed running SSH command on {} ({})\n", host.name(), problem));
  if (!exit_on_error_) return;
  print_json_failure(fail(Fault::kUnavailable, "{}: {}", host.name(), problem));
  throw Exit{1};
}

}  // namespace gpuyard
