#include "cli/reports/array_text.h"

#include "base/text.h"
#include "cli/reports/findings_text.h"
#include "cli/reports/report_lines.h"
#include "cli/reports/report_text.h"

namespace gpuyard {
namespace {

std::vector<ReportLine> array_particulars(const JobReport& job) {
  constexpr std::size_t kLongestList = 60;
  std::vector<ReportLine> lines;
  add_owner_lines(job, lines);
  for (const TaskGroup& group : job.task_states) {
    std::string tasks = tasks_text(group.tasks);
    if (tasks.size() > kLongestList) tasks = tasks.substr(0, tasks.rfind(',', kLongestList)) + ",...";
    std::string label{name_of(group.state)};
    label.front() = upper_case(label).front();
    lines.push_back({label, fmt::format("{} {}", group.tasks.size() == 1 ? "task" : "tasks", tasks)});
    if (group.state == JobState::kWaiting && job.waits_because) lines.back().value += ": " + *job.waits_because;
  }
  return lines;
}

}  // namespace

std::string unstarted_text(const JobReport& job, std::size_t width) {
  std::vector<ReportLine> lines = array_particulars(job);
  if (job.submitted) lines.push_back({"Submitted", local_time_text(*job.submitted)});
  if (job.command) lines.push_back({"Command", *job.command});
  return fmt::format("{}\n{}  {}\n", printable(state_line(job)), lines_text(lines, width), printable(job.url));
}

std::string array_text(const JobReport& job, const ArraySummary& array, std::size_t width) {
  std::vector<ReportLine> lines = array_particulars(job);
  lines.push_back({"Time", fmt::format("median {}, from {} ({}) to {} ({})", duration_text(array.median_elapsed),
                                       duration_text(array.shortest.elapsed), array.shortest.label,
                                       duration_text(array.longest.elapsed), array.longest.label)});
  if (array.cpu_seconds && array.allocated_core_seconds > 0) {
    lines.push_back({"CPU",
                     fmt::format("{} of {}", duration_text(from_seconds(*array.cpu_seconds)),
                                 duration_text(from_seconds(*array.allocated_core_seconds))),
                     *array.cpu_seconds / *array.allocated_core_seconds});
  }
  lines.push_back(peak_line("RAM", array.peak_memory, job.memory.limit));
  if (const auto& load = array.mean_utilization_percent) {
    lines.push_back({"GPUs",
                     fmt::format("{} of {}", percent_text(load), duration_text(from_seconds(array.gpu_seconds))),
                     *load / 100, array.simulated ? "(simulated)" : ""});
    lines.push_back(peak_line("GPU memory", array.peak_gpu_memory,
                              job.gpus.empty() ? std::nullopt : job.gpus.front().memory_limit));
  }
  if (array.energy_joules) lines.push_back({"Energy", metric_text(*array.energy_joules / 3600, "Wh")});
  std::vector<Finding> findings;
  for (const auto& [finding, tasks, example] : array.findings) {
    findings.push_back(finding);
    findings.back().evidence =
        fmt::format("In {} of {}. In {}: {}", tasks, counted(array.tasks, "task"), example, finding.evidence);
  }
  if (!job.task_states.empty()) {
    const auto failed = std::ranges::find(job.task_states, JobState::kFailed, &TaskGroup::state);
    const std::string next =
        failed == job.task_states.end()
            ? fmt::format("`gpuyard report {}` shows one task", array.longest.label)
            : fmt::format(
                  "`gpuyard logs {0}_{1}` shows a failed task's output, and `gpuyard rerun --failed {0}` tries again",
                  job.id, failed->tasks.front());
    return fmt::format("{}\n{}{}  {}\n  {}\n", printable(state_line(job)), lines_text(lines, width),
                       findings_text(findings, width), printable(next), printable(job.url));
  }
  return fmt::format("{}\n{}{}  `gpuyard report {}` shows one task\n",
                     printable(fmt::format("array {}{}: {} seen here, {} running", job.array.value_or(ArrayTask{}).job,
                                           job.name.empty() ? "" : " (" + job.name + ")", counted(array.tasks, "task"),
                                           array.running)),
                     lines_text(lines, width), findings_text(findings, width), printable(array.longest.label));
}

}  // namespace gpuyard
