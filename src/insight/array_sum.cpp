#include "insight/array_sum.h"

#include "insight/summary.h"

namespace gpuyard {
namespace {

void add_if_known(std::optional<double>& sum, std::optional<double> more) {
  if (more) sum = sum.value_or(0) + *more;
}

void raise_peak(std::optional<Bytes>& peak, std::optional<double> bytes) {
  if (bytes) peak = std::max(peak.value_or(Bytes{}), Bytes{static_cast<std::uint64_t>(*bytes)});
}

bool asks_for_less(const Finding& finding) { return finding.code.ends_with("-overallocated"); }

/// One script serves all tasks, so advice to ask for less must come from the one that needs most.
double weight_as_example(const Job& task, const Finding& finding) {
  if (!asks_for_less(finding)) return finding.gpu_hours.value_or(0);
  return task.totals.max(kHost, finding.code.starts_with("cpu") ? Channel::kCpuCores : Channel::kMemoryUsed)
      .value_or(0);
}

}  // namespace

void ArraySum::add(std::span<const JobPart> parts) {
  const Job& task = parts.front().job;
  if (task.never_started()) return;
  const ArraySummary::Task named{task.task_label(), task.elapsed};
  if (sums_.tasks++ == 0 || task.elapsed < sums_.shortest.elapsed) sums_.shortest = named;
  if (task.elapsed >= sums_.longest.elapsed) sums_.longest = named;
  sums_.running += task.end ? 0 : 1;
  lengths_.push_back(task.elapsed);
  for (const JobPart& part : parts) add_usage(part.job);
  if (!task.findings) return;
  for (const Finding& finding : *task.findings) add_finding(task, finding);
}

void ArraySum::add_usage(const Job& part) {
  add_if_known(sums_.cpu_seconds, part.cpu_seconds);
  if (part.cpu_seconds && part.allowance.cores)
    add_if_known(sums_.allocated_core_seconds, *part.allowance.cores * to_seconds(measured_time(part)));
  raise_peak(sums_.peak_memory, part.totals.max(kHost, Channel::kMemoryUsed));
  for (std::size_t place = 0; place < part.gpus.size(); ++place) {
    const JobGpu& gpu = part.gpus[place];
    const Source source{static_cast<std::uint8_t>(place)};
    sums_.gpu_seconds += to_seconds(part.elapsed);
    sums_.simulated |= gpu.simulated;
    if (!gpu.shared) add_if_known(sums_.energy_joules, gpu.energy_joules);
    if (const Stat* memory = telling_total(part, source, Channel::kGpuMemoryUsed))
      raise_peak(sums_.peak_gpu_memory, memory->max);
    if (const Stat* load = telling_total(part, source, Channel::kGpuUtilization)) load_.merge(*load);
  }
}

void ArraySum::add_finding(const Job& task, const Finding& finding) {
  auto known = std::ranges::find(common_, finding.code, [](const Common& one) { return one.shared.finding.code; });
  if (known == common_.end()) known = common_.insert(known, Common{});
  ArraySummary::Shared& shared = known->shared;
  std::optional<double> hours = shared.finding.gpu_hours;
  add_if_known(hours, finding.gpu_hours);
  const double weight = weight_as_example(task, finding);
  const bool is_graver = !asks_for_less(finding) && finding.severity != shared.finding.severity
                             ? finding.severity > shared.finding.severity
                             : weight > known->example_weight;
  if (shared.tasks++ == 0 || is_graver) {
    shared.finding = finding;
    shared.example = task.task_label();
    known->example_weight = weight;
  }
  shared.finding.gpu_hours = hours;
}

ArraySummary ArraySum::summary() const {
  ArraySummary summary = sums_;
  std::vector<Duration> lengths = lengths_;
  std::ranges::sort(lengths);
  if (!lengths.empty()) summary.median_elapsed = lengths[lengths.size() / 2];
  if (load_.seconds > 0) summary.mean_utilization_percent = rounded(load_.mean, 2);
  std::size_t judged = summary.tasks;
  for (const Common& common : common_) judged -= common.shared.finding.code == "too-short" ? common.shared.tasks : 0;
  for (const Common& common : common_) {
    // Less would starve the tasks that use what they have.
    if (!asks_for_less(common.shared.finding) || common.shared.tasks == judged)
      summary.findings.push_back(common.shared);
  }
  std::ranges::sort(summary.findings, std::greater{}, [](const ArraySummary::Shared& shared) {
    return std::tuple{shared.finding.severity, shared.finding.gpu_hours, shared.tasks, shared.finding.code};
  });
  return summary;
}

}  // namespace gpuyard
