#include "cli/enforce/enforce_commands.h"

#include <csignal>
#include <thread>

#include "api/client.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cli/enforce/enforce_text.h"
#include "cli/json_output.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

/// What Genv's `remote enforce` sends to `usage execute`.
struct GenvOrders {
  struct Process {
    Pid pid{};
    std::optional<std::string> eid;
  };
  struct Processes {
    std::vector<Process> processes;
  };
  struct ByIndex {
    std::vector<ExecuteRequest::Detachment> all;
  };

  std::optional<Processes> terminate;
  std::optional<ByIndex> detach;
};

struct OrderedEnvironment {
  std::string eid;
  std::optional<Uid> uid;
};

struct OrderedEnvironments {
  std::vector<OrderedEnvironment> envs;
};

void describe(Json& json, OrderedEnvironment& environment) {
  json("eid", environment.eid);
  json("uid", environment.uid);
}

void describe(Json& json, OrderedEnvironments& environments) { json("envs", environments.envs); }

void describe(Json& json, GenvOrders::Process& process) {
  json("pid", process.pid);
  json("eid", process.eid);
}

void describe(Json& json, GenvOrders::Processes& processes) { json("processes", processes.processes); }

void describe(Json& json, GenvOrders::ByIndex& detachments) {
  constexpr int kMostGpus = 256;
  for (int index = 0; index < kMostGpus; ++index) {
    OrderedEnvironments environments;
    json(std::to_string(index), environments);
    for (const OrderedEnvironment& one : environments.envs) detachments.all.push_back({one.eid, one.uid, index});
  }
}

void describe(Json& json, GenvOrders& orders) {
  json("terminate", orders.terminate);
  json("detach", orders.detach);
}

GenvOrders read_orders() {
  const std::string text = read_text(STDIN_FILENO).value_or("");
  std::string problem = "it has neither `terminate` nor `detach`";
  try {
    if (auto orders = from_json<GenvOrders>(text); orders.terminate || orders.detach) return orders;
  } catch (const Failure& failure) {
    problem = failure.error.message;
  }
  throw Failure{
      fail(Fault::kInvalid,
           "cannot read the report on stdin ({}): write one such as "
           R"({{"terminate": {{"processes": [{{"pid": 123}}]}}, "detach": {{"0": {{"envs": [{{"eid": "7"}}]}}}}}})",
           problem)};
}

bool signals_are_wanted() { return trim(environment_variable("GENV_TERMINATE_PROCESSES").value_or("")) != "0"; }

void print_enforced(const Enforced& enforced) {
  if (wants_json()) {
    print_json(enforced);
  } else {
    print_wrapped(genv_breach_lines(enforced.breaches) + genv_action_lines(enforced.breaches));
  }
  for (const std::string& line : enforced.skipped) say("{}", printable(line));
  for (const std::string& line : enforced.refused) say("{}", printable(line));
}

EnforceRequest::UserLimit parse_user_limit(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos || equals == 0)
    throw Failure{fail(Fault::kInvalid, "--max-devices-for-user takes USER=N, such as alice=2, not {}", quote(text))};
  return {text.substr(0, equals), parse_count(text.substr(equals + 1), "--max-devices-for-user").or_throw()};
}

Duration parse_pause(const std::string& text) {
  const auto seconds = to_number<std::uint32_t>(text);
  if (seconds) return std::chrono::seconds{*seconds};
  if (const auto pause = parse_duration(text)) return *pause;
  throw Failure{
      fail(Fault::kInvalid, "--interval takes a whole number of seconds, or 0 for once, not {}", quote(text))};
}

int print_incidents() {
  const auto list = Client{}.ask_for<IncidentList>(IncidentsRequest{}).or_throw();
  if (wants_json()) {
    print(to_json(list) + "\n");
  } else {
    print(list.incidents.empty() ? "No warning or stop is on record.\n" : incident_table(list.incidents));
  }
  return 0;
}

[[noreturn]] void keep_enforcing(Client& client, const EnforceRequest& request, Duration pause) {
  for (;;) {
    std::this_thread::sleep_for(pause);
    // A restart of the daemon must not end the watch.
    if (const auto enforced = client.ask_for<Enforced>(request)) {
      print_enforced(*enforced);
    } else {
      tell_failure(enforced.error());
    }
  }
}

}  // namespace

EnforceFlags parse_enforce_flags(Arguments& arguments) {
  struct Switch {
    std::string name;
    bool EnforceRequest::* rule;
    std::string help;
    bool on = false;
    bool off = false;
  };
  auto switches = std::to_array<Switch>(
      {{"non-env-processes", &EnforceRequest::non_env_processes, "Stop GPU processes that have no booking"},
       {"env-devices", &EnforceRequest::env_devices,
        "Stop processes on GPUs that are not their environment's (default)"},
       {"env-memory", &EnforceRequest::env_memory, "Stop processes over their environment's GPU memory (default)"}});
  EnforceRequest request{.terminate = signals_are_wanted()};
  std::optional<std::string> interval;
  std::optional<std::string> per_user;
  std::vector<std::string> for_user;
  arguments.option("--interval", "SECONDS", interval, "Time between rounds; 10 by default, and 0 means once");
  for (Switch& one : switches) {
    arguments.flag("--" + one.name, one.on, one.help);
    arguments.flag("--no-" + one.name, one.off, "Do not apply that rule");
  }
  arguments.option("--max-devices-per-user", "N", per_user, "Take back each user's GPUs beyond this number");
  arguments.option("--max-devices-for-user", "USER=N", for_user, "Another such number for these users");
  arguments.flag("--dry-run", request.dry_run, "Show once what these flags and the daemon's rules would do");
  arguments.parse();

  for (const Switch& one : switches) request.*one.rule = !one.off && (one.on || request.*one.rule);
  if (per_user) request.max_devices = parse_count(*per_user, "--max-devices-per-user").or_throw();
  std::ranges::transform(for_user, std::back_inserter(request.max_devices_for), parse_user_limit);
  return {request, parse_pause(interval.value_or("10"))};
}

int enforce_command(Arguments& arguments) {
  bool log = false;
  arguments.flag("--log", log, "List past warnings and stops, and enforce nothing");
  const auto [request, pause] = parse_enforce_flags(arguments);
  if (log) return print_incidents();

  // As in Genv, Ctrl-C is the ordinary way to end it.
  std::signal(SIGINT, [](int) { ::_exit(0); });
  Client client;
  const auto enforced = client.ask_for<Enforced>(request).or_throw();
  const bool explains = request.dry_run && !wants_json();
  if (explains) {
    print_wrapped(fmt::format("Dry run: nothing is done.{}\n",
                              enforced.breaches.empty() ? "" : " Without --dry-run, this command would act at once:"));
  }
  print_enforced(enforced);
  if (explains) print_wrapped(own_rules_text(enforced));
  if (request.dry_run || pause == 0s) return 0;
  keep_enforcing(client, request, pause);
}

int usage_execute_command(Arguments& arguments) {
  arguments.parse();
  const GenvOrders orders = read_orders();
  ExecuteRequest request{.detachments = orders.detach.value_or(GenvOrders::ByIndex{}).all,
                         .terminate = signals_are_wanted()};
  for (const GenvOrders::Process& process : orders.terminate.value_or(GenvOrders::Processes{}).processes)
    request.processes.push_back({process.pid, process.eid});
  const auto enforced = Client{}.ask_for<Enforced>(request).or_throw();
  print_enforced(enforced);
  return enforced.refused.empty() ? 0 : 1;
}

}  // namespace gpuyard
