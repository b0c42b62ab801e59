#include "probe/prometheus/scraped_nodes.h"

#include "base/text.h"
#include "probe/prometheus/part_builder.h"

namespace gpuyard {
namespace {

constexpr auto kNodeFamilies = std::to_array<std::string_view>(
    {"gpuyard_last_sample_timestamp_seconds", "gpuyard_build_info", "gpuyard_sample_interval_seconds",
     "gpuyard_driver_info", "gpuyard_gpu_info", "gpuyard_gpu_utilization_ratio", "gpuyard_gpu_memory_used_bytes",
     "gpuyard_gpu_memory_limit_bytes", "gpuyard_gpu_power_watts", "gpuyard_gpu_power_limit_watts",
     "gpuyard_gpu_temperature_celsius"});

void read_node_series(const TimeSeries& series, NodeStatus& node) {
  const std::string_view family = series.family();
  const Duration seconds = from_seconds(std::clamp(series.value(), 0.0, PartBuilder::kLatestTime));
  if (family == "gpuyard_last_sample_timestamp_seconds") node.time = WallTime{seconds};
  if (family == "gpuyard_sample_interval_seconds") node.interval = seconds;
  if (family == "gpuyard_build_info") node.version = series.label("version");
  if (family == "gpuyard_driver_info")
    node.driver = {unless_empty(std::string{series.label("version")}), series.label("simulated") == "true"};
}

void read_gpu_series(const TimeSeries& series, GpuStatus& gpu) {
  const std::string_view family = series.family();
  const Bytes size{static_cast<std::uint64_t>(std::clamp(series.value(), 0.0, 1e18))};
  if (family == "gpuyard_gpu_info") {
    const auto label = split(series.label("gpu"), ':');
    if (!label.empty()) gpu.index = to_number<int>(label[0]).value_or(0);
    if (label.size() > 1) gpu.mig_slot = to_number<int>(label[1]);
    gpu.name = series.label("model");
    gpu.simulated = series.label("simulated") == "true";
  }
  if (family == "gpuyard_gpu_state") gpu.state = from_name<GpuState>(series.label("state")).value_or(gpu.state);
  if (family == "gpuyard_gpu_utilization_ratio") gpu.utilization_percent = rounded(100 * series.value(), 2);
  if (family == "gpuyard_gpu_memory_used_bytes") gpu.memory_used = size;
  if (family == "gpuyard_gpu_memory_limit_bytes") gpu.memory_limit = size;
  if (family == "gpuyard_gpu_power_watts") gpu.power_watts = series.value();
  if (family == "gpuyard_gpu_power_limit_watts") gpu.power_limit_watts = series.value();
  if (family == "gpuyard_gpu_temperature_celsius") gpu.temperature_celsius = series.value();
}

void read_into(const Prometheus& prometheus, const std::string& expression, WallTime time, NodeStatuses& nodes) {
  prometheus.query(expression, time, [&](const TimeSeries& series) {
    const std::string name{series.label("node")};
    if (name.empty()) return;
    NodeStatus& node = nodes[name];
    node.node = name;
    const std::string_view uuid = series.label("uuid");
    if (uuid.empty()) return read_node_series(series, node);
    auto gpu = std::ranges::find(node.gpus, uuid, &GpuStatus::uuid);
    if (gpu == node.gpus.end()) gpu = node.gpus.insert(gpu, {.uuid = std::string{uuid}});
    read_gpu_series(series, *gpu);
  });
}

}  // namespace

NodeStatuses read_nodes(const Prometheus& prometheus, Window window) {
  constexpr std::string_view kLabels = "node, uuid, gpu, model, simulated, version, state";
  constexpr std::array<std::string_view, 1> kState{"gpuyard_gpu_state"};
  const Duration span = window.to - window.from;
  NodeStatuses nodes;
  read_into(prometheus, last_values(kNodeFamilies, "", span, kLabels), window.to, nodes);
  read_into(prometheus, last_values(kState, R"(state!="free")", span, kLabels) + " == 1", window.to, nodes);
  for (auto& [name, node] : nodes) {
    std::ranges::sort(node.gpus, {}, [](const GpuStatus& gpu) { return std::pair{gpu.index, gpu.mig_slot}; });
    for (GpuStatus& gpu : node.gpus) {
      if (gpu.state != GpuState::kHung && gpu.state != GpuState::kLost && gpu.state != GpuState::kForbidden) continue;
      // Its readings are from before that.
      gpu.utilization_percent = gpu.power_watts = gpu.temperature_celsius = std::nullopt;
      gpu.memory_used.reset();
      gpu.problem = "it gives no readings: `gpuyard gpus` on its node says why";
    }
  }
  return nodes;
}

NodeStatuses list_nodes(const Prometheus& prometheus, Window window) {
  NodeStatuses nodes;
  read_into(prometheus, last_values(std::span{kNodeFamilies}.first(1), "", window.to - window.from, "node"), window.to,
            nodes);
  return nodes;
}

void add_holder(const Job& part, NodeStatuses& nodes) {
  const auto node = nodes.find(part.node);
  if (node == nodes.end() || part.end) return;
  for (const JobGpu& held : part.gpus) {
    const auto gpu = std::ranges::find(node->second.gpus, held.uuid, &GpuStatus::uuid);
    if (gpu == node->second.gpus.end() || !held.held()) continue;
    gpu->bookings.push_back({.job_id = part.id,
                             .job_name = part.name,
                             .user = part.user,
                             .since = held.held_since(),
                             .uid = part.uid,
                             .by_slurm = part.kind == JobKind::kSlurm,
                             .fraction = held.holds.back().fraction,
                             .idle = held.idle_at(part.start + part.elapsed)});
  }
}

std::optional<Duration> read_scrape_interval(const Prometheus& prometheus, WallTime time) {
  std::optional<Duration> interval;
  prometheus.query("quantile(0.5, idelta(gpuyard_last_sample_timestamp_seconds[5m]) > 0)", time,
                   [&](const TimeSeries& series) {
                     interval = std::chrono::seconds{std::lround(std::clamp(series.value(), 1.0, 300.0))};
                   });
  return interval;
}

}  // namespace gpuyard
