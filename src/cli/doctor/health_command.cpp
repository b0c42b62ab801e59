#include <thread>

#include "api/connection.h"
#include "api/locations.h"
#include "api/nodes_messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/health_verdict.h"
#include "cli/json_output.h"
#include "cli/reports/login_node.h"
#include "cli/table.h"
#include "model/gpu_fitness.h"

namespace gpuyard {
namespace {

constexpr Duration kBetweenHealthQuestions = 250ms;

struct HealthFlags {
  std::optional<std::string> timeout;
  std::optional<std::string> clear;
  bool force = false;
  bool xids = false;
};

Error elsewhere(std::string_view here) {
  return fail(Fault::kUnavailable, "{}: run this on a GPU node. Here, `gpuyard gpus` counts each node's faulty GPUs",
              here);
}

/// Unlike a Client, it never starts a daemon or waits for one to come back.
class RunningDaemon {
 public:
  explicit RunningDaemon(Duration patience) : deadline_(instant_now() + patience) {}

  /// The reply as JSON. Throws Failure.
  template <class Request>
  std::string ask(const Request& request) {
    const std::string socket = printable(locations_.socket);
    if (is_login_node()) throw Failure{elsewhere("this is a login node")};
    if (locations_.personal && !is_own_private_folder(parent_folder(locations_.socket)))
      throw Failure{fail(Fault::kUnavailable, "no daemon is running: start one with `gpuyard daemon`")};
    auto connection = Connection::open(locations_.socket);
    const auto reply = connection ? connection->exchange(request_line(request), time_left()) : std::nullopt;
    if (!reply) {
      const std::string cause = errno_text();
      throw Failure{
          fail(Fault::kUnavailable, "the daemon at {} does not answer ({}): see that it runs", socket, cause)};
    }
    if (const auto error = error_in(*reply)) {
      // Only a view of several nodes finds fault with a question that names none.
      const bool is_view = std::same_as<Request, NodeRequest> && error->fault == Fault::kInvalid;
      throw Failure{is_view ? elsewhere("this is a cluster view") : *error};
    }
    return *reply;
  }

  [[nodiscard]] Duration time_left() const { return std::max(Duration{}, deadline_ - instant_now()); }

 private:
  Locations locations_ = chosen_locations();
  Instant deadline_;
};

struct HealthAsJson {
  HealthVerdict verdict;
  NodeStatus node;
};

struct CardAsJson {
  GpuStatus gpu;
};

void describe(Json& json, CardAsJson& card) {
  json("index", card.gpu.index);
  json("uuid", card.gpu.uuid);
  json("name", card.gpu.name);
  json("state", card.gpu.state);
  json("health_problems", card.gpu.health_problems);
  json("hardware", card.gpu.hardware);
}

void describe(Json& json, HealthAsJson& health) {
  bool fit = health.verdict.outcome == HealthVerdict::Outcome::kFit;
  std::vector<CardAsJson> cards;
  for (const GpuStatus& gpu : health.node.gpus) {
    if (!gpu.mig_slot) cards.push_back({gpu});
  }
  json("node", health.node.node);
  json("simulated", health.node.driver.simulated);
  json("fit", fit);
  json("reason", health.verdict.reason);
  json("gpus", cards);
}

int check_health(RunningDaemon& daemon) {
  HealthAsJson health;
  // A driver can stall for some seconds under load, so silence counts only if it lasts.
  for (;; std::this_thread::sleep_for(kBetweenHealthQuestions)) {
    health.node = from_json<NodeStatus>(daemon.ask(NodeRequest{}));
    health.verdict = judge_health(health.node);
    if (!health.verdict.may_pass || daemon.time_left() < 4 * kBetweenHealthQuestions) break;
  }
  if (health.verdict.outcome == HealthVerdict::Outcome::kUnknown)
    throw Failure{
        fail(Fault::kUnavailable, "cannot tell whether the GPUs are fit: {}", printable(health.verdict.reason))};
  if (wants_json()) {
    print_json(health);
  } else {
    print_wrapped(health.verdict.reason + "\n" + health_details(health.node));
  }
  return raw(health.verdict.outcome);
}

void print_xids(const XidList& list) {
  if (wants_json()) return print_json(list);
  if (list.xids.empty()) return print_wrapped("No GPU has raised an Xid while the daemon was watching.\n");
  Table table{{"TIME", "GPU", ">XID", ">TIMES", "UUID", "MADE IT UNFIT"}, {"UUID"}};
  for (const LoggedXid& xid : list.xids) {
    table.add({local_time_text(xid.time), std::to_string(xid.index), std::to_string(xid.code),
               std::to_string(xid.count), xid.uuid, std::string{grave_xid_text(xid.code).value_or("-")}});
  }
  print(table.text());
}

Result<Duration> patience_in(const HealthFlags& flags) {
  if (flags.force && !flags.clear) return fail(Fault::kInvalid, "--force goes with --clear, as in `--clear 0 --force`");
  auto patience = parse_duration(flags.timeout.value_or("5s"));
  if (!patience || (*patience > 0s && *patience <= 1h)) return patience;
  return fail(Fault::kInvalid, "--timeout must be above 0 and at most 1h: write one such as 20s");
}

}  // namespace

int health_command(Arguments& arguments) {
  HealthFlags flags;
  arguments.option("--timeout", "DURATION", flags.timeout,
                   "How long to wait for the daemon, and for a silent GPU to answer (default 5s)");
  arguments.flag("--xids", flags.xids, "List the Xid errors in the history");
  arguments.option("--clear", "GPU", flags.clear, "For admins: forget this GPU's Xid errors, after it has been reset");
  arguments.flag("--force", flags.force, "With --clear: book it again even if it still reports a fault");
  arguments.excludes("--xids", "--clear");
  arguments.footer(
      "The status is 0 if every GPU is fit, 1 if one is not, and 3 if gpuyard cannot tell. With 1, the first "
      "line is a reason for draining the node.");
  arguments.parse();
  const auto patience = patience_in(flags);
  if (!patience) {
    tell_failure(patience.error());
    return kUsageError;
  }
  // No failure of ours may end in status 1, on which a node is drained.
  try {
    RunningDaemon daemon{*patience};
    if (flags.xids) {
      print_xids(from_json<XidList>(daemon.ask(XidsRequest{})));
      return 0;
    }
    if (flags.clear) daemon.ask(ClearHealthRequest{*flags.clear, flags.force});
    return check_health(daemon);
  } catch (const Failure& failure) {
    tell_failure(failure.error);
  } catch (const std::exception& error) {
    tell_failure({Fault::kUnavailable, error.what()});
  }
  return raw(HealthVerdict::Outcome::kUnknown);
}

}  // namespace gpuyard
