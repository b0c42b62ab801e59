#include "probe/prometheus/scraped_nodes.h"

#include "base/text.h"
#include "model/gpu_fault.h"
#include "model/gpu_fitness.h"
#include "probe/prometheus/typed_values.h"

namespace gpuyard {
namespace {

constexpr auto kNodeFamilies = std::to_array<std::string_view>(
    {"gpuyard_last_sample_timestamp_seconds", "gpuyard_build_info", "gpuyard_sample_interval_seconds",
     "gpuyard_driver_info", "gpuyard_driver_up", "gpuyard_driver_failing", "gpuyard_gpu_info", "gpuyard_gpu_up",
     "gpuyard_gpu_utilization_ratio", "gpuyard_gpu_memory_used_bytes", "gpuyard_gpu_memory_limit_bytes",
     "gpuyard_gpu_power_watts", "gpuyard_gpu_power_limit_watts", "gpuyard_gpu_temperature_celsius"});

constexpr std::string_view kNoReadings = "it gives no readings: `gpuyard gpus` on its node says why";

void read_node_series(const TimeSeries& series, NodeStatus& node) {
  const std::string_view family = series.family();
  const Duration seconds = time_of(series.value()).time_since_epoch();
  if (family == "gpuyard_last_sample_timestamp_seconds") node.time = WallTime{seconds};
  if (family == "gpuyard_sample_interval_seconds") node.interval = seconds;
  if (family == "gpuyard_build_info") node.version = series.label("version");
  if (family == "gpuyard_driver_info") {
    node.driver.version = unless_empty(std::string{series.label("version")});
    node.driver.simulated = series.label("simulated") == "true";
  }
  if (family == "gpuyard_driver_failing") node.driver.failing = series.value() > 0;
  if (family == "gpuyard_driver_up" && series.value() == 0)
    node.driver.problem = "no driver gives readings there: `gpuyard gpus` on the node says why";
}

/// A newer node may have states that this view does not know. A card in one of those is not for booking.
void read_state(std::string_view name, GpuStatus& gpu) {
  const auto state = from_name<GpuState>(name);
  gpu.state = state.value_or(GpuState::kForbidden);
  if (!state) gpu.problem = fmt::format("its node calls it {}: `gpuyard gpus` there says why", quote(name));
}

void read_problem(const TimeSeries& series, GpuStatus& gpu) {
  HealthProblem problem{.text = std::string{series.label("text")}};
  problem.kind = from_name<HealthProblem::Kind>(series.label("problem")).value_or(problem.kind);
  gpu.health_problems.push_back(std::move(problem));
}

void read_gpu_series(const TimeSeries& series, GpuStatus& gpu) {
  const std::string_view family = series.family();
  const Bytes size = size_of(series.value());
  if (family == "gpuyard_gpu_info") {
    gpu.name = series.label("model");
    gpu.memory_kind = from_name<MemoryKind>(series.label("memory_kind")).value_or(gpu.memory_kind);
    gpu.simulated = series.label("simulated") == "true";
  }
  if (family == "gpuyard_gpu_state") read_state(series.label("state"), gpu);
  if (family == "gpuyard_gpu_health_problem_info") read_problem(series, gpu);
  if (family == "gpuyard_gpu_up" && series.value() == 0) gpu.problem = kNoReadings;
  if (family == "gpuyard_gpu_processes") gpu.state = GpuState::kInUse;
  if (family == "gpuyard_gpu_unbooked_processes") gpu.unbooked.resize(1);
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
    if (!series.family().starts_with("gpuyard_gpu_")) return read_node_series(series, node);
    // A GPU that failed before it could be asked has an index, and no UUID.
    const std::string_view uuid = series.label("uuid");
    const auto [index, mig_slot] = gpu_place(series);
    auto gpu = std::ranges::find_if(node.gpus, [&, index = index](const GpuStatus& known) {
      return known.uuid == uuid && (!uuid.empty() || known.index == index);
    });
    if (gpu == node.gpus.end())
      gpu = node.gpus.insert(gpu, {.index = index, .mig_slot = mig_slot, .uuid = std::string{uuid}});
    read_gpu_series(series, *gpu);
  });
}

/// A problem's series has no 0, so it would stay in the window after its end. Those of the last scrape count.
std::string current_problems(Duration span, std::string_view labels) {
  return fmt::format(
      "max by (__name__, {}) (last_over_time(gpuyard_gpu_health_problem_info[{}s]) and "
      "gpuyard_gpu_health_problem_info)",
      labels, std::max(1s, std::chrono::ceil<std::chrono::seconds>(span)).count());
}

/// Gives only the series that say that a GPU is not simply free, which are few.
std::string what_is_not_free(Duration span, std::string_view labels) {
  const auto last = [&](std::string_view family, std::string_view matchers = "") {
    return last_values(std::span{&family, 1}, matchers, span, labels);
  };
  // A node that only exports its GPUs' readings keeps no jobs, and has no states.
  return fmt::format("({} == 1) or ({} > 0) or ({} > 0 unless on (node) {}) or {}",
                     last("gpuyard_gpu_state", R"(state!="free")"), last("gpuyard_gpu_unbooked_processes"),
                     last("gpuyard_gpu_processes"), last("gpuyard_gpu_jobs"), current_problems(span, labels));
}

void explain_unfitness(GpuStatus& gpu) {
  std::ranges::stable_sort(gpu.health_problems, {}, &HealthProblem::kind);
  if (gpu.problem || gpu.state == GpuState::kPartitioned) return;
  gpu.problem = unfitness_text(gpu.health_problems);
  // A node that only exports its GPUs' readings has no states.
  if (gpu.problem && !is_faulty(gpu.state)) gpu.state = GpuState::kUnfit;
}

void finish_node(NodeStatus& node) {
  std::vector<GpuStatus>& gpus = node.gpus;
  if (!gpus.empty()) node.driver.problem.reset();
  std::ranges::sort(gpus, {}, [](const GpuStatus& gpu) { return std::tie(gpu.index, gpu.mig_slot, gpu.uuid); });
  // Around its daemon's restart, a card can be in the window with and without its UUID. The failed one stays.
  const auto is_same_card = [](const GpuStatus& first, const GpuStatus& next) {
    return first.uuid.empty() && first.index == next.index;
  };
  gpus.erase(std::ranges::unique(gpus, is_same_card).begin(), gpus.end());
  for (GpuStatus& gpu : gpus) {
    // The state says as much, and the metrics say no more of the processes.
    if (gpu.state != GpuState::kBooked) gpu.unbooked.clear();
    explain_unfitness(gpu);
    if (is_faulty(gpu.state) && !gpu.problem) gpu.problem = "it cannot be booked: `gpuyard gpus` on its node says why";
    if (gpu.problem != kNoReadings) continue;
    if (!is_faulty(gpu.state)) gpu.state = GpuState::kLost;
    // Its readings are from before that.
    gpu.utilization_percent = gpu.power_watts = gpu.temperature_celsius = std::nullopt;
    gpu.memory_used.reset();
  }
}

}  // namespace

NodeStatuses read_nodes(const Prometheus& prometheus, Window window) {
  constexpr std::string_view kLabels = "node, uuid, gpu, model, memory_kind, simulated, version, state, problem, text";
  const Duration span = window.to - window.from;
  NodeStatuses nodes;
  read_into(prometheus, last_values(kNodeFamilies, "", span, kLabels), window.to, nodes);
  read_into(prometheus, what_is_not_free(span, kLabels), window.to, nodes);
  for (auto& [name, node] : nodes) finish_node(node);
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
                             .idle = held.idle_at(part.start + part.elapsed),
                             .cluster = part.cluster,
                             .array = part.array});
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
