#include "metrics/job_families.h"

#include <boost/mp11/algorithm.hpp>
#include <ranges>
#include <set>
#include <unordered_set>

#include "base/text.h"
#include "metrics/channels.h"
#include "model/gpu.h"

namespace gpuyard {
namespace {

using namespace channels;
using enum Channel;

/// A job, or one of its GPUs.
struct JobOrGpu {
  Labels labels;
  const Job* job = nullptr;
  const EndedJob* ended = nullptr;
  const Cells* totals = nullptr;
  const Cells* latest = nullptr;
  Source source = kHost;

  [[nodiscard]] bool is_judged() const { return ended != nullptr && job->findings; }
  [[nodiscard]] const JobGpu& gpu() const { return job->gpus[raw(source)]; }
};

void job_info(const JobOrGpu& part, Samples samples) {
  const Job& job = *part.job;
  Labels labels;
  labels.add("name", job.name).add("kind", name_of(job.kind)).add("requested", truth(job.allowance.requested));
  labels.add("uid", std::to_string(raw(job.uid)));
  if (job.is_run) labels.add("run", "true");
  if (!job.slurm_job.empty()) labels.add("slurm_job", job.slurm_job);
  if (job.node_count) labels.add("node_count", std::to_string(*job.node_count));
  if (!job.account.empty()) labels.add("account", job.account);
  if (job.component) {
    labels.add("het_job_id", std::to_string(job.component->job))
        .add("het_offset", std::to_string(job.component->offset));
  }
  if (job.request) labels.add("request", to_json(*job.request));
  if (job.array) {
    labels.add("array_job_id", std::to_string(job.array->job)).add("array_task_id", std::to_string(job.array->task));
  }
  samples.add(labels);
}

/// A query over a range finds the series of every revision, and this label tells it which are the newest.
Labels revision_label(const EndedJob& ended) {
  return ended.revision == 0 ? Labels{} : Labels{}.add("revision", std::to_string(ended.revision));
}

std::string end_text(const Job& job) { return std::to_string((job.start + job.elapsed).time_since_epoch() / 1s); }

void job_state(const JobOrGpu& part, Samples samples) {
  if (part.ended == nullptr) return;
  samples.add(revision_label(*part.ended).add("state", name_of(part.job->state())).add("end", end_text(*part.job)));
}

void job_outcome(const JobOrGpu& part, Samples samples) {
  if (part.ended != nullptr) samples.add(revision_label(*part.ended).add("outcome", part.ended->outcome));
}

void job_finding_count(const JobOrGpu& part, Samples samples) {
  if (part.is_judged()) samples.add(revision_label(*part.ended), part.job->findings->size());
}

void job_findings(const JobOrGpu& part, Samples samples) {
  if (!part.is_judged()) return;
  for (const Finding& finding : *part.job->findings)
    samples.add(Labels{}.add("code", finding.code).add("severity", name_of(finding.severity)));
}

/// Only of ended jobs, whose words change no more: each change would be a new series.
void job_finding_texts(const JobOrGpu& part, Samples samples) {
  if (!part.is_judged()) return;
  for (int number = 0; const Finding& finding : *part.job->findings) {
    Labels labels = revision_label(*part.ended);
    labels.add("number", std::to_string(number++)).add("end", end_text(*part.job));
    labels.add("code", finding.code).add("severity", name_of(finding.severity)).add("title", finding.title);
    labels.add("evidence", finding.evidence).add("advice", finding.advice);
    if (finding.from) labels.add("from", fmt::format("{}", to_epoch(*finding.from)));
    if (finding.to) labels.add("to", fmt::format("{}", to_epoch(*finding.to)));
    if (finding.gpu_hours) labels.add("gpu_hours", fmt::format("{}", *finding.gpu_hours));
    std::vector<std::string> places;
    std::ranges::transform(finding.gpus, std::back_inserter(places), [](int place) { return std::to_string(place); });
    samples.add(labels.add("places", join(places, ",")));
  }
}

void job_events(const JobOrGpu& part, Samples samples) {
  for (int number = 0; const Event& event : part.job->events) {
    Labels labels = part.ended == nullptr ? Labels{} : revision_label(*part.ended);
    samples.add(labels.add("number", std::to_string(number++)).add("kind", event.kind).add("text", event.text),
                to_epoch(event.time));
  }
}

void job_marks(const JobOrGpu& part, Samples samples) {
  // The time tells apart marks of one text. A number would change whenever an earlier one is dropped.
  const Mark* last = nullptr;
  for (const Mark& mark : part.job->marks) {
    if (last != nullptr && last->time == mark.time) continue;
    last = &mark;
    samples.add(Labels{}.add("from", fmt::format("{:.6f}", to_epoch(mark.time))).add("text", mark.text));
  }
}

void job_pressure(const JobOrGpu& part, Samples samples) {
  if (!part.job->pressure) return;
  samples.add(Labels{}.add("resource", "cpu"), part.job->pressure->cpu);
  samples.add(Labels{}.add("resource", "memory"), part.job->pressure->memory);
  samples.add(Labels{}.add("resource", "io"), part.job->pressure->io);
}

template <Value (*kFigure)(const WrongGpu&)>
void of_wrong_gpus(const JobOrGpu& part, Samples samples) {
  for (const WrongGpu& gpu : part.job->wrong_gpus)
    samples.add(Labels{}.add("gpu", gpu.label).add("uuid", gpu.uuid), kFigure(gpu));
}

Value wrong_seconds(const WrongGpu& gpu) { return to_seconds(gpu.time); }
Value wrong_from(const WrongGpu& gpu) { return to_epoch(gpu.from); }
Value wrong_to(const WrongGpu& gpu) { return to_epoch(gpu.to); }
Value wrong_peak_load(const WrongGpu& gpu) { return scaled(gpu.peak_utilization_percent, 0.01); }
Value wrong_peak_memory(const WrongGpu& gpu) { return real(gpu.peak_memory); }

void job_gpu_info(const JobOrGpu& part, Samples samples) {
  const JobGpu& gpu = part.gpu();
  samples.add(Labels{}.add("model", gpu.name).add("simulated", truth(gpu.simulated)).add("shared", truth(gpu.shared)));
}

void hold_starts(const JobOrGpu& part, Samples samples) {
  const JobGpu& gpu = part.gpu();
  for (int number = 0; const Hold& hold : gpu.holds) {
    Labels labels;
    labels.add("hold", std::to_string(number++)).add("place", std::to_string(raw(part.source)));
    if (gpu.usable_memory) labels.add("usable_bytes", std::to_string(gpu.usable_memory->count));
    if (hold.fraction) labels.add("fraction_bytes", std::to_string(hold.fraction->count));
    if (hold.with_others) labels.add("with_others", "true");
    samples.add(labels, to_epoch(hold.from));
  }
}

void hold_ends(const JobOrGpu& part, Samples samples) {
  for (int number = 0; const Hold& hold : part.gpu().holds) {
    if (hold.to) samples.add(Labels{}.add("hold", std::to_string(number)), to_epoch(*hold.to));
    ++number;
  }
}

Value seconds_idle(const JobOrGpu& part) {
  if (!part.gpu().held() || !(part.gpu().idle_since || latest<kGpuUtilization>(part))) return std::nullopt;
  return to_seconds(part.gpu().idle_at(part.job->start + part.job->elapsed).value_or(Duration{}));
}

/// With a 0 for the other reasons, so that a query over a range does not find an earlier one.
void unread_reasons(const JobOrGpu& part, Samples samples) {
  if (!part.gpu().unread || seconds_sampled<kGpuUtilization>(part)) return;
  for (const auto& [reason, name] : names(Unread{}))
    samples.add(Labels{}.add("reason", name), reason == part.gpu().unread);
}

Value seconds_allocated(const JobOrGpu& part) {
  const WallTime last_sample = part.job->start + part.job->elapsed;
  Duration sum{};
  for (const Hold& hold : part.gpu().holds) sum += std::max(Duration{}, hold.to.value_or(last_sample) - hold.from);
  return to_seconds(sum);
}

constexpr auto kJobFamilies = std::to_array<Family<JobOrGpu>>({
    {"gpuyard_job_info", "Always 1. Unless requested is true, the job asked for no cores or RAM and has the machine's.",
     "name kind requested account array_job_id array_task_id uid run slurm_job node_count request het_job_id "
     "het_offset",
     job_info},
    {"gpuyard_job_running", "1 while the job runs, then 0.",
     [](const JobOrGpu& part) -> Value { return part.ended == nullptr; }},
    {"gpuyard_job_start_time_seconds", "When the job started, since the epoch.",
     [](const JobOrGpu& part) -> Value { return to_epoch(part.job->start); }},
    {"gpuyard_job_end_time_seconds", "When the job ended, since the epoch.",
     [](const JobOrGpu& part) { return part.job->end ? Value{to_epoch(*part.job->end)} : std::nullopt; }},
    {"gpuyard_job_elapsed_seconds_total", "Time from the job's start to the sample that its counters are from.",
     [](const JobOrGpu& part) -> Value { return to_seconds(part.job->elapsed); }},
    {"gpuyard_job_state_info", "Always 1. The state of an ended job, such as succeeded, failed or timeout.",
     "revision state end", job_state},
    {"gpuyard_job_outcome_info", "Always 1. How an ended job ended, in the words of its report.", "revision outcome",
     job_outcome},
    {"gpuyard_job_exit_code", "The status that an ended job exited with.",
     [](const JobOrGpu& part) { return as_value(part.job->ending.exit_code); }},
    {"gpuyard_job_exit_signal", "The number of the signal that ended the job.",
     [](const JobOrGpu& part) { return as_value(part.job->ending.signal); }},
    {"gpuyard_job_finding_info", "Always 1. One series for each finding of an ended job.", "code severity",
     job_findings},
    {"gpuyard_job_findings", "How many findings an ended job has, once it has been judged.", "revision",
     job_finding_count},
    {"gpuyard_job_finding_text_info", "Always 1. Each finding of an ended job in full, for a cluster view.",
     "revision number end code severity title evidence advice from to places gpu_hours", job_finding_texts},
    {"gpuyard_job_event_time_seconds", "When something happened to the job, since the epoch.",
     "revision number kind text", job_events},
    {"gpuyard_job_mark_info", "Always 1. Each of the job's own marks, with its time since the epoch.", "from text",
     job_marks},
    {"gpuyard_job_cpu_seconds_total", "CPU time of all the job's processes.",
     [](const JobOrGpu& part) { return part.job->cpu_seconds; }},
    {"gpuyard_job_cpu_cores", "Cores busy in the last sample.", latest<kCpuCores>},
    {"gpuyard_job_cpu_peak_cores", "Most cores busy in any sample.", peak<kCpuCores>},
    {"gpuyard_job_cpu_allocated_cores", "Cores that the job may use.",
     [](const JobOrGpu& part) { return part.job->allowance.cores; }},
    {"gpuyard_job_memory_used_bytes", "RAM, anonymous plus shared, in the last sample.", latest<kMemoryUsed>},
    {"gpuyard_job_memory_peak_bytes", "Most RAM so far.", peak<kMemoryUsed>},
    {"gpuyard_job_memory_limit_bytes", "RAM that the job may use.",
     [](const JobOrGpu& part) { return real(part.job->allowance.memory); }},
    {"gpuyard_job_memory_byte_seconds_total", "RAM times the time for which it was held.", integral<kMemoryUsed>},
    {"gpuyard_job_memory_sampled_seconds_total", "Time with a reading of RAM.", seconds_sampled<kMemoryUsed>},
    {"gpuyard_job_io_read_bytes_total", "Bytes that the job read.",
     [](const JobOrGpu& part) { return part.job->io ? Value{part.job->io->read_bytes} : std::nullopt; }},
    {"gpuyard_job_io_written_bytes_total", "Bytes that the job wrote.",
     [](const JobOrGpu& part) { return part.job->io ? Value{part.job->io->written_bytes} : std::nullopt; }},
    {"gpuyard_job_pressure_seconds_total", "Time for which some of the job's processes waited for cpu, memory or io.",
     "resource", job_pressure},
    {"gpuyard_job_oom_kills_total", "Processes that the kernel killed for want of RAM.",
     [](const JobOrGpu& part) { return as_value(part.job->oom_kills); }},
    {"gpuyard_job_wrong_gpu_seconds_total", "Time for which the job's processes were on a GPU that it was not given.",
     "gpu uuid", of_wrong_gpus<wrong_seconds>},
    {"gpuyard_job_wrong_gpu_start_time_seconds", "When they were first seen on it, since the epoch.", "gpu uuid",
     of_wrong_gpus<wrong_from>},
    {"gpuyard_job_wrong_gpu_end_time_seconds", "When they were last seen on it, since the epoch.", "gpu uuid",
     of_wrong_gpus<wrong_to>},
    {"gpuyard_job_wrong_gpu_utilization_peak_ratio", "Their highest load on it.", "gpu uuid",
     of_wrong_gpus<wrong_peak_load>},
    {"gpuyard_job_wrong_gpu_memory_peak_bytes", "The most memory that they had on it.", "gpu uuid",
     of_wrong_gpus<wrong_peak_memory>},
});

constexpr auto kJobGpuFamilies = std::to_array<Family<JobOrGpu>>({
    {"gpuyard_job_gpu_info", "Always 1. If shared is true, power, energy and traffic are the whole GPU's.",
     "model simulated shared", job_gpu_info},
    {"gpuyard_job_gpu_allocated", "1 while the job has the GPU, then 0.",
     [](const JobOrGpu& part) -> Value { return part.gpu().held(); }},
    {"gpuyard_job_gpu_allocated_seconds_total", "Time for which the job had the GPU.", seconds_allocated},
    {"gpuyard_job_gpu_hold_start_time_seconds", "When the job got the GPU, or another fraction of it, since the epoch.",
     "hold place usable_bytes fraction_bytes with_others", hold_starts},
    {"gpuyard_job_gpu_hold_end_time_seconds", "When that hold ended, since the epoch.", "hold", hold_ends},
    {"gpuyard_job_gpu_idle_seconds", "For how long the job has left a GPU idle that it has now.", seconds_idle},
    {"gpuyard_job_gpu_utilization_ratio", "Share of the last sample in which a kernel ran.", latest<kGpuUtilization>},
    {"gpuyard_job_gpu_busy_seconds_total", "Time in which a kernel ran.", integral<kGpuUtilization>},
    {"gpuyard_job_gpu_sampled_seconds_total", "Time with a reading of load.", seconds_sampled<kGpuUtilization>},
    {"gpuyard_job_gpu_not_measured",
     "While no load has been read, 1 for the reason and 0 for the others: no-reading, no-load-from-driver, "
     "processes-alike or outside-server.",
     "reason", unread_reasons},
    {"gpuyard_job_gpu_memory_used_bytes", "GPU memory in the last sample.", latest<kGpuMemoryUsed>},
    {"gpuyard_job_gpu_memory_peak_bytes", "Most GPU memory so far.", peak<kGpuMemoryUsed>},
    {"gpuyard_job_gpu_memory_limit_bytes", "The booked fraction, or else the GPU's usable memory.",
     [](const JobOrGpu& part) { return real(part.gpu().memory_limit()); }},
    {"gpuyard_job_gpu_memory_byte_seconds_total", "GPU memory times the time for which it was held.",
     integral<kGpuMemoryUsed>},
    {"gpuyard_job_gpu_memory_sampled_seconds_total", "Time with a reading of GPU memory.",
     seconds_sampled<kGpuMemoryUsed>},
    {"gpuyard_job_gpu_power_watts", "Power draw in the last sample.", latest<kGpuPower>},
    {"gpuyard_job_gpu_power_limit_watts", "The enforced power limit in the last sample.", latest<kGpuPowerLimit>},
    {"gpuyard_job_gpu_power_sampled_joules_total", "Each reading of power times the length of its sample.",
     integral<kGpuPower>},
    {"gpuyard_job_gpu_power_sampled_seconds_total", "Time with a reading of power.", seconds_sampled<kGpuPower>},
    {"gpuyard_job_gpu_energy_joules_total", "Energy that the card took while the job had it.",
     [](const JobOrGpu& part) { return part.gpu().energy_joules; }},
    {"gpuyard_job_gpu_pcie_to_gpu_bytes_total", "PCIe traffic to the GPU (Rx).", integral<kPcieToGpu>},
    {"gpuyard_job_gpu_pcie_from_gpu_bytes_total", "PCIe traffic from the GPU (Tx).", integral<kPcieFromGpu>},
    {"gpuyard_job_gpu_pcie_sampled_seconds_total", "Time with a reading of PCIe traffic.", seconds_sampled<kPcieToGpu>},
    {"gpuyard_job_gpu_nvlink_to_gpu_bytes_total", "NVLink traffic to the GPU.", integral<kNvlinkToGpu>},
    {"gpuyard_job_gpu_nvlink_from_gpu_bytes_total", "NVLink traffic from the GPU.", integral<kNvlinkFromGpu>},
    {"gpuyard_job_gpu_sm_active_seconds_total", "Time in which the mean SM had work.", integral<kGpuSmActivity>},
    {"gpuyard_job_gpu_sm_sampled_seconds_total", "Time with a reading of SM, tensor and DRAM activity.",
     seconds_sampled<kGpuSmActivity>},
    {"gpuyard_job_gpu_tensor_active_seconds_total", "Time in which the tensor cores worked.",
     integral<kGpuTensorActivity>},
    {"gpuyard_job_gpu_dram_active_seconds_total", "Time at the full bandwidth of GPU memory.",
     integral<kGpuDramActivity>},
    {"gpuyard_job_gpu_throttled_seconds_total", "Time for which power, heat or hardware held the clocks down.",
     "reason", throttled_seconds},
    {"gpuyard_job_gpu_temperature_celsius", "Core temperature in the last sample.", latest<kGpuTemperature>},
    {"gpuyard_job_gpu_sm_clock_hertz", "SM clock in the last sample.", latest<kGpuSmClock>},
});

/// The families of a job or of its GPUs, followed by those that the table of channels names.
std::vector<Family<JobOrGpu>> families_of(bool gpus) {
  using Table = std::span<const Family<JobOrGpu>>;
  const Table own = gpus ? Table{kJobGpuFamilies} : Table{kJobFamilies};
  std::vector<Family<JobOrGpu>> families{own.begin(), own.end()};
  boost::mp11::mp_for_each<boost::mp11::mp_iota_c<kChannels.size()>>([&](auto place) {
    constexpr ChannelInfo kInfo = kChannels[place];
    const ChannelCounter& counter = kInfo.counter;
    if (kInfo.of_gpu != gpus || counter.family.empty()) return;
    families.emplace_back(counter.family, counter.help, &integral<kInfo.channel, JobOrGpu>);
    if (introduces_clock(kInfo))
      families.emplace_back(counter.clock.family, counter.clock.help, &seconds_sampled<kInfo.channel, JobOrGpu>);
  });
  return families;
}

/// The running jobs, then the ended ones from the newest back, each set of labels once.
std::vector<JobOrGpu> distinct_jobs(std::span<const RunningJob> running, const EndedJobs& ended) {
  std::vector<JobOrGpu> parts;
  parts.reserve(running.size() + ended.all().size());
  std::unordered_set<JobKey> keys;
  std::unordered_set<std::string> label_sets;
  const auto add = [&](const Job& job, const Cells* last_sample, const EndedJob* end) {
    Labels labels;
    labels.add("cluster", job.cluster).add("node", job.node).add("job_id", job.id).add("user", job.user);
    labels.add("partition", job.partition).add("start", std::to_string(job.start.time_since_epoch() / 1s));
    if (!keys.insert(job.key).second || !label_sets.insert(labels.text()).second) return;
    parts.push_back({std::move(labels), &job, end, &job.totals, last_sample});
  };
  for (const RunningJob& live : running) add(*live.job, live.latest, nullptr);
  for (const EndedJob& end : std::views::reverse(ended.all())) add(end.job, nullptr, &end);
  return parts;
}

}  // namespace

void write_job_families(std::span<const RunningJob> running, const EndedJobs& ended, Exposition& page) {
  const std::vector<JobOrGpu> jobs = distinct_jobs(running, ended);
  std::vector<JobOrGpu> gpus;
  for (const JobOrGpu& job : jobs) {
    for (std::size_t place = 0; place < job.job->gpus.size(); ++place) {
      JobOrGpu& part = gpus.emplace_back(job);
      part.source = Source{static_cast<std::uint8_t>(place)};
      part.labels.add("gpu", gpu_label(part.gpu().index, part.gpu().mig_slot)).add("uuid", part.gpu().uuid);
    }
  }
  write_families(families_of(false), jobs, page);
  write_families(families_of(true), gpus, page);
}

std::vector<FamilyGroup> job_family_groups() {
  return {{"Jobs", "cluster node job_id user partition start", families_of(false)},
          {"A job's GPUs", "cluster node job_id user partition start gpu uuid", families_of(true)}};
}

}  // namespace gpuyard
