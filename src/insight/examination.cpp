#include "insight/examination.h"

#include "base/text.h"

namespace gpuyard {
namespace {

struct FindingKind {
  std::string_view code;
  std::string_view title;
  bool is_urgent = false;  // It leads its rank, whatever hours the others have at stake.
};

constexpr auto kFindingKinds = std::to_array<FindingKind>({
    {"healthy", "The hardware is well used"},
    {"too-short", "Too little to judge"},
    {"gpu-unused", "A GPU did no work"},
    {"cpu-bound", "The GPU waits for the CPU"},
    {"single-core-bound", "The GPU waits for a single core"},
    {"stalled", "Both GPU and CPU wait"},
    {"transfer-bound", "The GPU waits for copies"},
    {"small-workload", "Too little work for this GPU"},
    {"gpu-low", "GPU load is low"},
    {"gpu-busy-waiting", "The GPU is busy waiting"},
    {"gpu-imbalance", "The GPUs are unevenly loaded"},
    {"gpu-memory-full", "GPU memory is full", true},
    {"gpu-throttled", "The GPU is slowed down"},
    {"slow-start", "A long start with idle GPUs"},
    {"idle-tail", "Idle GPUs after the work"},
    {"cpu-overallocated", "More cores than it uses"},
    {"memory-overallocated", "More RAM than it uses"},
    {"out-of-memory", "Out of RAM", true},
});

const FindingKind& kind_of(std::string_view code) {
  return *std::ranges::find(kFindingKinds, code, &FindingKind::code);
}

Severity severity_of(Rank rank) {
  constexpr std::array kByRank{Severity::kCritical, Severity::kWarning, Severity::kNote, Severity::kGood,
                               Severity::kNote};
  return kByRank.at(static_cast<std::size_t>(rank));
}

}  // namespace

Examination::Examination(std::span<const JobPart> parts, const Thresholds& thresholds)
    : thresholds(thresholds), readings(parts), shape(readings, thresholds), nodes(static_cast<double>(parts.size())) {
  for (const auto& [job, series] : parts) {
    kind = job.exported_from.value_or(job.kind);
    running |= !job.end;
    requested |= job.allowance.requested;
    oom_kills += job.oom_kills.value_or(0);
  }
}

bool Examination::has_warning() const {
  return std::ranges::any_of(claims_, [](const Claim& claim) { return claim.rank <= Rank::kWarning; });
}

bool Examination::has_only_parts() const {
  return !readings.gpus.empty() && std::ranges::all_of(readings.gpus, &GpuReadings::is_part);
}

std::vector<Finding> Examination::findings() const {
  std::vector<const Claim*> sorted;
  sorted.reserve(claims_.size());
  for (const Claim& claim : claims_) sorted.push_back(&claim);
  std::ranges::sort(sorted, {}, [](const Claim* claim) {
    return std::tuple{claim->rank, !kind_of(claim->code).is_urgent, -claim->gpu_seconds.value_or(0), claim};
  });
  std::vector<Finding> found;
  for (const Claim* claim : sorted) {
    Finding& finding = found.emplace_back(Finding{.code = std::string{claim->code},
                                                  .severity = severity_of(claim->rank),
                                                  .title = std::string{kind_of(claim->code).title},
                                                  .evidence = claim->evidence,
                                                  .advice = claim->advice});
    const Weights& when = claim->when.empty() ? readings.seconds : claim->when;
    for (std::size_t row = 0; row < when.size(); ++row) {
      if (when[row] <= 0) continue;
      finding.from = finding.from.value_or(readings.starts[row]);
      finding.to = readings.end_of(row);
    }
    for (const GpuReadings* gpu : claim->gpus) finding.gpus.push_back(gpu->place);
    if (claim->gpu_seconds) finding.gpu_hours = rounded(*claim->gpu_seconds / 3600, 4);
  }
  return found;
}

std::string Examination::named(const GpuSet& gpus) const {
  constexpr std::size_t kMostNamed = 8;
  const std::string& node = gpus.front()->node;
  const bool of_one_node = std::ranges::count(gpus, node, &GpuReadings::node) == std::ssize(gpus);
  if (gpus.size() > kMostNamed || !of_one_node) return fmt::format("{} of its GPUs", gpus.size());
  std::vector<std::string> labels;
  for (const GpuReadings* gpu : gpus) labels.push_back(gpu->label);
  const std::string list =
      gpus.size() == 1
          ? "GPU " + labels.front()
          : fmt::format("GPUs {} and {}", join(std::span{labels}.first(gpus.size() - 1), ", "), labels.back());
  // A backtick would make part of a name look like a line to paste.
  std::string plain_node = printable(node);
  std::ranges::replace(plain_node, '`', '\'');
  return nodes > 1 ? fmt::format("{} of node {}", list, plain_node) : list;
}

double idle_gpu_seconds(const GpuSet& gpus, const Weights& when) {
  double seconds = 0;
  for (const GpuReadings* gpu : gpus)
    seconds += total(gpu->load.known(when)) * (1 - (gpu->load.mean(when).value_or(0) / 100));
  return seconds;
}

double held_gpu_seconds(const GpuSet& gpus, const Weights& when) {
  double seconds = 0;
  for (const GpuReadings* gpu : gpus) seconds += total(gpu->load.known(when));
  return seconds;
}

}  // namespace gpuyard
