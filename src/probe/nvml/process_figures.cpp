#include "probe/nvml/process_figures.h"

#include <algorithm>
#include <functional>
#include <map>

namespace gpuyard::nvml {
namespace {

/// Less than any CUDA context takes.
constexpr Bytes kLeastContext = 64_MiB;
/// The card's load and its processes' samples cover different stretches of time, so they seldom add up exactly.
constexpr double kLoadTolerancePercent = 10;

/// Whether a GPU whose lists are empty shows signs of a process all the same.
bool hides_processes(const GpuReading& reading, const PidTranslation& translation) {
  const bool busy = reading.utilization_percent && *reading.utilization_percent > 0;
  if (!reading.memory_used) return busy;
  if (*reading.memory_used > kLargestReserve) return true;
  // The load alone does not tell, since it lags behind a process that has just ended.
  const bool reserve_is_apart = reading.memory_usable != reading.memory_total;
  return *reading.memory_used > kLeastContext && (busy || (translation.in_container && reserve_is_apart));
}

/// One PID's samples.
struct Sampled {
  ProcessSample newest{};
  unsigned highest_load = 0;
};

using SamplesByPid = std::map<Pid, Sampled>;

SamplesByPid plausible_samples(const std::vector<ProcessSample>& samples) {
  SamplesByPid by_pid;
  for (const ProcessSample& sample : samples) {
    if (std::max({sample.sm, sample.memory, sample.encoder, sample.decoder}) > 100) continue;
    Sampled& sampled = by_pid[Pid{static_cast<std::int32_t>(sample.pid)}];
    if (sample.microseconds >= sampled.newest.microseconds) sampled.newest = sample;
    sampled.highest_load = std::max(sampled.highest_load, sample.sm);
  }
  return by_pid;
}

/// What the samples say of the listed processes, in the light of the card's own load.
class LoadEvidence {
 public:
  LoadEvidence(const ProcessAnswers& answers, SamplesByPid samples, bool names_match, std::optional<double> card_load)
      : samples_(std::move(samples)), names_match_(names_match) {
    double of_all = 0;
    for (const auto& [pid, sampled] : samples_) of_all += sampled.highest_load;
    double of_listed = 0;
    for (const ListedProcess& process : answers.listed) {
      if (const Sampled* own = own_samples(process)) of_listed += own->highest_load;
      mps_server_is_listed_ |= process.is_mps_server;
    }
    card_is_idle_ = card_load == 0 && of_all == 0;
    // A sample under an unlisted PID may be a listed process's under its host PID, so it leaves no room for error.
    const double tolerance = of_listed > 0 && of_listed == of_all ? kLoadTolerancePercent : 0;
    load_is_explained_ = card_is_idle_ || (names_match_ && card_load && *card_load <= of_listed + tolerance);
  }

  /// The driver samples only busy processes, so one without a sample is idle if the others account for the card's load.
  [[nodiscard]] std::optional<ProcessSample> load_of(const ListedProcess& process) const {
    // MPS's server gets the load of all its clients.
    if (process.is_mps_client && !card_is_idle_) return std::nullopt;
    if (const Sampled* own = own_samples(process)) return own->newest;
    const bool may_be_mps_client = mps_server_is_listed_ && process.computes && !process.is_mps_server;
    if (may_be_mps_client ? card_is_idle_ : load_is_explained_) return ProcessSample{};
    return std::nullopt;
  }

 private:
  [[nodiscard]] const Sampled* own_samples(const ListedProcess& process) const {
    const auto found = samples_.find(process.pid);
    return names_match_ && found != samples_.end() ? &found->second : nullptr;
  }

  SamplesByPid samples_;
  bool names_match_;
  bool mps_server_is_listed_ = false;
  bool card_is_idle_ = false;
  bool load_is_explained_ = false;
};

GpuProcess with_figures(const ListedProcess& listed, bool is_local, std::optional<ProcessSample> load) {
  GpuProcess process{.pid = is_local ? listed.pid : Pid{raw(listed.pid) + kHostPidOffset}, .computes = listed.computes};
  // Every context takes some memory. A driver that cannot find the process by its PID says 0.
  if (listed.memory != Bytes{}) process.memory = listed.memory;
  if (!load) return process;
  process.utilization_percent = load->sm;
  process.memory_busy_percent = load->memory;
  process.encoder_percent = load->encoder;
  process.decoder_percent = load->decoder;
  return process;
}

}  // namespace

void set_processes(const ProcessAnswers& answers, const PidTranslation& translation, GpuReading& reading) {
  const auto any_listed = [&](auto holds) { return std::ranges::any_of(answers.listed, holds); };
  const auto note = [&](BlindSpot spot, bool applies) {
    if (applies) reading.blind_spots.push_back(spot);
  };
  // On older cards MPS's clients work through the server's context, and are not listed.
  const bool lists_none = std::ranges::all_of(answers.listed, &ListedProcess::is_mps_server);
  const bool hidden = lists_none && hides_processes(reading, translation);
  const bool lacks_memory = any_listed([](const ListedProcess& one) { return one.computes && one.memory == Bytes{}; });
  // Samples were the last to be translated, so a driver that cannot find a process's memory does not translate them.
  const bool samples_are_local = translation.samples && !(translation.in_container && lacks_memory);
  const bool names_match = samples_are_local == translation.lists;

  note(BlindSpot::kOutsideProcesses, translation.in_container && translation.lists);
  note(BlindSpot::kProcessList, hidden);
  note(BlindSpot::kPids, !translation.lists || any_listed(std::mem_fn(&ListedProcess::is_foreign)));
  note(BlindSpot::kProcessMemory, lacks_memory);
  note(BlindSpot::kProcessLoad, !names_match);
  note(BlindSpot::kMpsLoad,
       any_listed([](const ListedProcess& one) { return one.is_mps_client || one.is_mps_server; }));
  if (hidden) return;

  std::optional<LoadEvidence> evidence;
  if (answers.samples)
    evidence.emplace(answers, plausible_samples(*answers.samples), names_match, reading.utilization_percent);
  std::vector<GpuProcess>& processes = reading.processes.emplace();
  for (const ListedProcess& listed : answers.listed) {
    const bool is_local = translation.lists && !listed.is_foreign;
    processes.push_back(with_figures(listed, is_local, evidence ? evidence->load_of(listed) : std::nullopt));
  }
}

}  // namespace gpuyard::nvml
