#include "insight/examination.h"

#include "base/text.h"
#include "insight/places.h"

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
    {"transfer-bound", "The GPU waits for copies or syncs"},
    {"cpu-contended", "The GPU waits for cores that others use"},
    {"too-many-threads", "The job's threads wait for each other's cores"},
    {"checkpoint-bound", "The GPU waits while the job saves"},
    {"loader-restarts", "The GPU waits for workers to start again"},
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
    {"time-overallocated", "A far longer time limit than it needs"},
    {"out-of-memory", "Out of RAM", true},
    {"failed", "The job did not succeed"},
    {"gpu-fault", "A GPU had a fault", true},
    {"hung", "The job seems to hang", true},
    {"wrong-gpu", "The job is on the wrong GPU", true},
    {"gpu-contended", "Another process was on its GPU", true},
    {"mostly-idle", "The GPU is held, but mostly idle"},
});

const FindingKind& kind_of(std::string_view code) {
  return *std::ranges::find(kFindingKinds, code, &FindingKind::code);
}

Setting setting_of(const Job& job) {
  const JobKind kind = job.exported_from.value_or(job.kind);
  if (kind == JobKind::kEnvironment) return job.is_run ? Setting::kRun : Setting::kShell;
  return kind == JobKind::kSlurm ? Setting::kSlurm : Setting::kUnknown;
}

/// A cluster view is told any id, and this one goes into a line to paste.
std::string id_to_paste(const Job& job) {
  const auto is_plain = [](char letter) { return letter == 'e' || letter == '_' || (letter >= '0' && letter <= '9'); };
  // One task of a Slurm array has the array's own id, by which scancel would end them all.
  const std::string id = job.array_id() == job.id ? job.task_label() : job.whole_id();
  return !id.empty() && std::ranges::all_of(id, is_plain) ? id : "ID";
}

/// How a job ended may be unknown, as it is in Slurm's TaskEpilog. Then only what was measured is praised.
std::string_view title_for(std::string_view code, const Examination& job) {
  if (code != "healthy" || job.state != JobState::kEnded) return kind_of(code).title;
  return job.readings.gpus.empty() ? "The cores were busy" : "GPU load was high";
}

Severity severity_of(Rank rank) {
  constexpr std::array kByRank{Severity::kCritical, Severity::kWarning, Severity::kNote, Severity::kGood,
                               Severity::kNote};
  return kByRank.at(static_cast<std::size_t>(rank));
}

}  // namespace

std::string_view title_of(std::string_view code) { return kind_of(code).title; }

Examination::Examination(std::span<const JobPart> parts, const Thresholds& thresholds)
    : thresholds(thresholds),
      readings(parts),
      shape(readings, thresholds),
      parts(parts),
      slurm(parts),
      nodes(static_cast<double>(parts.size())) {
  if (parts.empty()) return;
  setting = setting_of(parts.front().job);
  state = telling_part(parts).state();
  if (state == JobState::kRunning) id = id_to_paste(parts.front().job);
  for (const auto& [job, series, profile] : parts) {
    running |= !job.end;
    requested |= job.allowance.requested;
    oom_kills += job.oom_kills.value_or(0);
  }
}

bool Examination::has_warning() const {
  return std::ranges::any_of(claims_, [](const Claim& claim) { return claim.rank <= Rank::kWarning; });
}

bool Examination::warns_of(std::string_view code) const {
  return std::ranges::any_of(claims_,
                             [&](const Claim& claim) { return claim.code == code && claim.rank <= Rank::kWarning; });
}

Examination::Claim* Examination::find(std::string_view code) {
  const auto found = std::ranges::find(claims_, code, &Claim::code);
  return found == claims_.end() ? nullptr : &*found;
}

void Examination::retract(std::string_view code) {
  std::erase_if(claims_, [&](const Claim& claim) { return claim.code == code; });
}

void Examination::retract_within(const Weights& when) {
  std::erase_if(claims_, [&](const Claim& claim) {
    if (!claim.gpu_seconds || kind_of(claim.code).is_urgent) return false;
    double within = 0;
    for (std::size_t row = 0; row < claim.when.size(); ++row) within += when[row] > 0 ? claim.when[row] : 0;
    return 2 * within > total(claim.when);
  });
}

std::vector<const Event*> Examination::events_of(std::string_view kind) const {
  std::vector<const Event*> found;
  for (const JobPart& part : parts) {
    for (const Event& event : part.job.events) {
      if (event.kind == kind) found.push_back(&event);
    }
  }
  return found;
}

bool Examination::misses_nodes() const {
  return std::ranges::any_of(parts, [&](const JobPart& part) { return part.job.node_count.value_or(1) > nodes; });
}

bool Examination::has_only_parts() const {
  return !readings.gpus.empty() && std::ranges::all_of(readings.gpus, &GpuReadings::is_part);
}

std::vector<Finding> Examination::findings() const {
  std::vector<const Claim*> sorted;
  sorted.reserve(claims_.size());
  for (const Claim& claim : claims_) sorted.push_back(&claim);
  std::ranges::sort(sorted, {}, [](const Claim* claim) {
    return std::tuple{claim->code != "failed", claim->rank, !kind_of(claim->code).is_urgent,
                      -claim->gpu_seconds.value_or(0), claim};
  });
  std::vector<Finding> found;
  for (const Claim* claim : sorted) {
    Finding& finding = found.emplace_back(Finding{.code = std::string{claim->code},
                                                  .severity = severity_of(claim->rank),
                                                  .title = std::string{title_for(claim->code, *this)},
                                                  .evidence = claim->evidence,
                                                  .advice = claim->advice});
    const Weights& when = claim->when.empty() ? readings.seconds : claim->when;
    for (std::size_t row = 0; row < when.size(); ++row) {
      if (when[row] <= 0) continue;
      finding.from = finding.from.value_or(readings.starts[row]);
      finding.to = readings.end_of(row);
    }
    for (const GpuReadings* gpu : claim->gpus) finding.gpus.push_back(gpu->place);
    const auto is_cards = [&](const GpuReadings* gpu) { return gpu->has_card_figures(when); };
    if (claim->code != "gpu-contended" && std::ranges::any_of(claim->gpus, is_cards))
      finding.evidence += " These are the whole GPU's figures, since the job's own cannot be told from them.";
    if (!claim->when.empty() && std::ranges::any_of(claim->gpus, &GpuReadings::load_is_activity))
      finding.evidence += " There is no reading of load, so SM activity stands in for it here.";
    // These are the findings about time that the GPUs lost, and the job's code has no part in the last two.
    if (claim->gpu_seconds && claim->code != "gpu-throttled" && claim->code != "gpu-contended")
      finding.for_owner = find_places(*this, *claim);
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
  return nodes > 1 ? fmt::format("{} of node {}", list, plain_text(node)) : list;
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
