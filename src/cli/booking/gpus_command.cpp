#include "api/nodes_messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/reports/history_client.h"
#include "cli/reports/report_text.h"
#include "cli/table.h"
#include "share/gpu_text.h"

namespace gpuyard {
namespace {

std::string reservations_text(const NodeStatus& node) {
  if (node.reservations.empty()) return "";
  Table table{{"RESERVATION", "~USER", "~NAME", "HAS", "FROM", "UNTIL"}};
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  for (const Reservation& one : node.reservations) {
    table.add({or_dash(one.id), or_dash(one.user), or_dash(one.name), reserved_gpus_label(one),
               local_time_text(one.from), local_time_text(one.until)});
  }
  return "\n" + table.text();
}

std::string gpus_text(const NodeStatus& node) {
  if (node.gpus.empty())
    return fmt::format("No GPUs: {}\n", printable(node.driver.problem.value_or("the driver lists none")));
  Table table{{"GPU", "NAME", ">LOAD", ">MEMORY", "STATE"}, {"NAME"}};
  for (const GpuStatus& gpu : node.gpus) {
    const std::vector<std::string> standing = standing_parts(gpu, node.time);
    table.add({gpu_label(gpu.index, gpu.mig_slot), gpu.model_text(), percent_text(gpu.utilization_percent),
               gpu.memory_used && gpu.memory_limit ? share_text(*gpu.memory_used, *gpu.memory_limit) : "-",
               standing.front()});
    for (const std::string& more : std::span{standing}.subspan(1)) table.continue_row(more);
  }
  const bool any_unfit = std::ranges::count(node.gpus, GpuState::kUnfit, &GpuStatus::state) > 0;
  // A terminal may be too narrow for the names, which say it too.
  const bool says_simulated = node.driver.simulated && stdout_width() != kAnyWidth;
  return table.text() + (says_simulated ? "These GPUs are simulated.\n" : "") +
         (any_unfit ? "gpuyard books no unfit GPU, but Slurm does until its node is drained.\n`gpuyard health` on that "
                      "machine says what to do.\n"
                    : "") +
         reservations_text(node);
}

std::string nodes_text(const NodeList& list) {
  Table table{{"NODE", ">GPUS", ">FREE", ">KEPT", ">BOOKED", ">IDLE", ">FAULTY", ">LOAD", "STATE"}, {"KEPT"}};
  for (const NodeSummary& node : list.nodes) {
    const auto count = [&](int gpus) { return node.up ? std::to_string(gpus) : "-"; };
    table.add(
        {node.node, std::to_string(node.gpus), count(node.free), count(node.kept), count(node.booked), count(node.idle),
         count(node.faulty), percent_text(node.mean_utilization_percent),
         fmt::format("{}{}{}", node.up ? "up" : "not scraped", node.driver_failing ? ", but its driver fails" : "",
                     node.simulated ? ", simulated GPUs" : "")});
  }
  return table.text() + printable(list.problem.value_or("`gpuyard gpus --node NAME` shows who has a node's GPUs.")) +
         "\n";
}

}  // namespace

int gpus_command(Arguments& arguments) {
  bool json = false;
  arguments.flag("--json", json, "Print JSON");
  NodeRequest request;
  arguments.option("--node", "NAME", request.node,
                   "With a cluster view: show this node's GPUs, not a line for each node");
  HistoryClient client{arguments};
  arguments.parse();
  auto answer = client.node(request);
  // A view of several nodes wants a name.
  if (!answer && !request.node && answer.error().fault == Fault::kInvalid) {
    const std::string nodes = client.nodes().or_throw();
    print(json ? nodes + "\n" : wrapped_text(nodes_text(from_json<NodeList>(nodes)), stdout_width()));
    return 0;
  }
  const std::string reply = std::move(answer).or_throw();
  print(json ? reply + "\n" : wrapped_text(gpus_text(from_json<NodeStatus>(reply)), stdout_width()));
  return 0;
}

}  // namespace gpuyard
