#include "api/series_json.h"

namespace gpuyard {
namespace {

/// Writes straight from the rows, one column at a time.
struct Columns {
  const Series* rows = nullptr;
  Source source{};
};

struct GpuColumns {
  JobGpu gpu;
  Columns columns;
};

struct NodeColumns {
  std::string node;
  std::vector<double> time;
  std::vector<double> seconds;
  Columns columns;
  std::vector<GpuColumns> gpus;
};

struct PhaseColumns {
  Phase::Kind kind{};
  double from = 0;
  double to = 0;
};

struct JobColumns {
  bool expired = false;
  std::optional<double> step_seconds;
  std::vector<NodeColumns> nodes;
  std::vector<PhaseColumns> phases;
};

void describe(Json& json, Columns& columns) {
  std::vector<const Stat*> stats;
  std::vector<std::optional<double>> values;
  for (const ChannelInfo& known : kChannels) {
    stats.clear();
    for (const Row& row : *columns.rows) stats.push_back(row.cells.find(columns.source, known.channel));
    const auto write = [&](std::string_view suffix, double Stat::* figure) {
      values.clear();
      for (const Stat* stat : stats) {
        values.push_back(stat == nullptr ? std::nullopt : std::optional{rounded(stat->*figure, known.decimals)});
      }
      json(fmt::format("{}{}", known.column, suffix), values);
    };
    if (std::ranges::count(stats, nullptr) == std::ssize(stats)) continue;
    write("", &Stat::mean);
    if (known.shows_extremes &&
        std::ranges::any_of(stats, [](const Stat* stat) { return stat && stat->min != stat->max; })) {
      write("_min", &Stat::min);
      write("_max", &Stat::max);
    }
  }
}

void describe(Json& json, GpuColumns& gpu) {
  json("uuid", gpu.gpu.uuid);
  json("index", gpu.gpu.index);
  json("mig_instance", gpu.gpu.mig_slot);
  json("columns", gpu.columns);
}

void describe(Json& json, NodeColumns& node) {
  json("node", node.node);
  json("time", node.time);
  json("seconds", node.seconds);
  json("columns", node.columns);
  json("gpus", node.gpus);
}

void describe(Json& json, PhaseColumns& phase) {
  json("kind", phase.kind);
  json("from", phase.from);
  json("to", phase.to);
}

void describe(Json& json, JobColumns& job) {
  json("expired", job.expired);
  json("step_seconds", job.step_seconds);
  json("nodes", job.nodes);
  json("phases", job.phases);
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

NodeColumns node_columns(const JobPart& part) {
  NodeColumns node{.node = part.job.node, .columns = {&part.series, kHost}};
  for (const Row& row : part.series) {
    // Both ends are rounded, so that rows which touch still touch.
    node.time.push_back(rounded(to_epoch(row.start), 3));
    node.seconds.push_back(rounded(rounded(to_epoch(row.end), 3) - node.time.back(), 3));
  }
  for (const JobGpu& gpu : part.job.gpus)
    node.gpus.push_back({gpu, {&part.series, Source{static_cast<std::uint8_t>(node.gpus.size())}}});
  return node;
}

}  // namespace

std::string series_json(std::span<const JobPart> parts, std::span<const Phase> phases) {
  JobColumns columns{.expired = parts.empty()};
  for (const JobPart& part : parts) columns.nodes.push_back(node_columns(part));
  if (!parts.empty() && !parts.front().series.empty()) columns.step_seconds = median(columns.nodes.front().seconds);
  for (const Phase& phase : phases)
    columns.phases.push_back({phase.kind, rounded(to_epoch(phase.from), 3), rounded(to_epoch(phase.to), 3)});
  return to_json(std::move(columns));
}

}  // namespace gpuyard
