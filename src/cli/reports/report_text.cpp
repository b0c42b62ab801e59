#include "cli/reports/report_text.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "cli/reports/array_text.h"
#include "cli/reports/findings_text.h"
#include "cli/reports/report_lines.h"
#include "formats/address.h"
#include "model/gpu.h"
#include "model/slurm.h"

namespace gpuyard {
namespace {

using GpuReport = JobReport::Gpu;

constexpr std::size_t kEventsInBrief = 3;
constexpr std::size_t kFindingsInBrief = 3;

std::string job_title(const JobReport& job) {
  return fmt::format("{} {}{}", job.task_states.empty() ? "job" : "array", id_with_task(job.id, job.array),
                     job.name.empty() ? "" : " (" + job.name + ")");
}

std::string headline(const JobReport& job, Detail detail) {
  if (job.kind == JobKind::kFile)
    return fmt::format("{} covers {}{}", job.id, duration_text(job.elapsed),
                       job.end ? "" : " of a job that was still running");
  const std::string title = job_title(job);
  if (!job.end && is_out_of_sight(job))
    return fmt::format("{} had run for {} when it was last seen", title, duration_text(job.elapsed));
  if (!job.end)
    return fmt::format("{} has {} for {}", title, detail == Detail::kBrief ? "run" : "been running",
                       duration_text(job.elapsed));
  return fmt::format("{} ended after {}{}", title, duration_text(job.elapsed),
                     job.outcome == "ended" ? "" : ", " + outcome_words(job));
}

std::optional<ReportLine> part_line(const JobReport& job) {
  if (!is_seen_in_part(job)) return std::nullopt;
  return ReportLine{"Covers",
                    fmt::format("only {}{} of the job's {} nodes", job.nodes.size() == 1 ? job.nodes[0] + ", " : "",
                                job.nodes.size(), job.node_count.value_or(0))};
}

ReportLine cpu_line(const JobReport::Cpu& cpu) {
  if (!cpu.mean_cores) return {"CPU", std::string{kNotMeasured}};
  const std::string used = core_count_text(*cpu.mean_cores);
  if (!cpu.allocated_cores) return {"CPU", used + " cores"};
  return {"CPU", fmt::format("{} of {:g} core{}", used, *cpu.allocated_cores, cpu.allocated_cores == 1 ? "" : "s"),
          *cpu.mean_cores / *cpu.allocated_cores};
}

std::string label_of(const GpuReport& gpu) { return "GPU " + gpu_label(gpu.index, gpu.mig_slot); }

ReportLine load_line(const GpuReport& gpu) {
  const auto& load = gpu.mean_utilization_percent;
  ReportLine line{label_of(gpu), std::string{kNotMeasured}, {}, gpu.simulated ? "(simulated)" : ""};
  if (gpu.not_measured) line.value += ": " + *gpu.not_measured;
  if (!load) return line;
  line.value = percent_text(load);
  line.share = *load / 100;
  if (gpu.card_figures) {
    line.value += ", the whole GPU's";
  } else if (gpu.contended > 0s) {
    line.value += ", the job's own";
  }
  return line;
}

/// Over the GPUs that have the figure.
std::optional<double> sum(std::span<const GpuReport> gpus, std::optional<double> GpuReport::* figure) {
  std::optional<double> total;
  for (const GpuReport& gpu : gpus) {
    if (gpu.*figure) total = total.value_or(0) + *(gpu.*figure);
  }
  return total;
}

/// What such a sum covers.
std::string coverage(std::span<const GpuReport> gpus, std::optional<double> GpuReport::* figure) {
  const auto missing = std::ranges::count_if(gpus, [&](const GpuReport& gpu) { return !(gpu.*figure); });
  if (missing > 0) return fmt::format("({} of {} GPUs)", std::ssize(gpus) - missing, gpus.size());
  if (std::ranges::any_of(gpus, &GpuReport::shared)) return "(whole GPU, shared)";
  return gpus.size() > 1 ? "(all GPUs)" : "";
}

void add_gpu_memory(std::span<const GpuReport> gpus, std::vector<ReportLine>& lines) {
  const GpuReport& fullest = *std::ranges::max_element(gpus, {}, [](const GpuReport& gpu) {
    return gpu.peak_memory ? gpu.peak_memory->real() / gpu.memory_limit.value_or(1_GiB).real() : -1;
  });
  if (!fullest.peak_memory) return;
  lines.push_back(peak_line("GPU memory", fullest.peak_memory, fullest.memory_limit));
  std::vector<std::string> remarks;
  if (gpus.size() > 1) remarks.push_back(label_of(fullest) + ", the fullest");
  if (fullest.card_figures) remarks.emplace_back("the whole GPU's");
  if (!remarks.empty()) lines.back().remark = trim(fmt::format("{} ({})", lines.back().remark, join(remarks, "; ")));
}

void add_device_figures(std::span<const GpuReport> gpus, Detail detail, std::vector<ReportLine>& lines) {
  const auto to_gpu = sum(gpus, &GpuReport::mean_pcie_to_gpu);
  const auto from_gpu = sum(gpus, &GpuReport::mean_pcie_from_gpu);
  if (to_gpu && from_gpu) {
    lines.push_back({"PCIe",
                     fmt::format("{} to GPU, {} from GPU", metric_text(*to_gpu, "B/s"), metric_text(*from_gpu, "B/s")),
                     {},
                     coverage(gpus, &GpuReport::mean_pcie_to_gpu)});
  }
  const auto watts = sum(gpus, &GpuReport::mean_power_watts);
  const auto joules = sum(gpus, &GpuReport::energy_joules);
  if (detail == Detail::kFull && watts && joules) {
    lines.push_back({"Power",
                     fmt::format("{} mean, {}", metric_text(*watts, "W"), metric_text(*joules / 3600, "Wh")),
                     {},
                     coverage(gpus, &GpuReport::mean_power_watts)});
  }
}

void add_gpus(const JobReport& job, Detail detail, std::vector<ReportLine>& lines) {
  if (job.gpus.empty()) return;
  for (const GpuReport& gpu : job.gpus) {
    lines.push_back(load_line(gpu));
    if (detail == Detail::kBrief) continue;
    lines.push_back(peak_line("  memory", gpu.peak_memory, gpu.memory_limit));
    if (gpu.card_figures && gpu.peak_memory) lines.back().remark = "(the whole GPU's)";
    if (const auto& activity = gpu.mean_sm_activity_percent)
      lines.push_back({"  SM activity", percent_text(activity), *activity / 100});
    std::vector<std::string> card{gpu.name, gpu.uuid, job.nodes.size() > 1 ? "on " + gpu.node : ""};
    std::erase(card, "");
    if (!card.empty()) lines.push_back({"  model", join(card, ", ")});
  }
  if (detail == Detail::kBrief) add_gpu_memory(job.gpus, lines);
  add_device_figures(job.gpus, detail, lines);
}

void add_allocation(const JobReport::Allocation& slurm, std::vector<ReportLine>& lines) {
  std::vector<std::string> shape;
  const auto add = [&](std::optional<int> count, std::string_view noun, std::string_view after = "") {
    if (count) shape.push_back(counted(static_cast<std::size_t>(*count), noun).append(after));
  };
  add(slurm.nodes, "node");
  add(slurm.tasks, "task");
  add(slurm.cores_per_task, "core", " a task");
  add(slurm.gpus, "GPU");
  if (!shape.empty()) lines.push_back({"Allocation", join(shape, ", ")});
  if (!slurm.components.empty()) lines.push_back({"Components", join(slurm.components, ", ")});
  if (slurm.qos) lines.push_back({"QOS", *slurm.qos});
  if (slurm.time_limit) lines.push_back({"Time limit", duration_text(*slurm.time_limit)});
  if (slurm.suspended > 0s) lines.push_back({"Suspended", duration_text(*slurm.suspended)});
}

void add_particulars(const JobReport& job, std::vector<ReportLine>& lines) {
  if (job.kind != JobKind::kFile) add_owner_lines(job, lines);
  if (!job.nodes.empty()) lines.push_back({job.nodes.size() > 1 ? "Nodes" : "Node", join(job.nodes, ", ")});
  lines.push_back({"Started", local_time_text(job.start)});
  if (job.kind == JobKind::kFile) return;
  if (job.account) lines.push_back({"Account", *job.account});
  if (job.slurm) add_allocation(*job.slurm, lines);
  if (job.command) lines.push_back({"Command", *job.command});
}

std::string note_text(const JobReport& job, const Event& event) {
  // A log's notes are about the whole of it.
  if (job.kind == JobKind::kFile) return event.text;
  const Duration since = event.time - job.start;
  if (event.kind == kNotMeasuredEvent) return event.text;
  if (since < 1s) return event.text + " (at the start)";
  if (job.end && since + 1s > job.elapsed) return event.text + " (at the end)";
  return fmt::format("{} ({} into the job)", event.text, duration_text(std::min(since, job.elapsed)));
}

/// The last few, and the first of each fault of a GPU.
bool is_shown_in_brief(std::span<const Event> events, const Event& event) {
  if (static_cast<std::size_t>(&events.back() - &event) < kEventsInBrief) return true;
  return (event.kind == kXidEvent || event.kind == kGpuFaultEvent) &&
         &*std::ranges::find(events, event.text, &Event::text) == &event;
}

}  // namespace

bool is_out_of_sight(const JobReport& job) { return std::ranges::count(job.events, kSilentEvent, &Event::kind) > 0; }

bool is_seen_in_part(const JobReport& job) { return !job.nodes.empty() && job.node_count > std::ssize(job.nodes); }

std::string outcome_words(const JobReport& job) {
  if (!job.task_states.empty()) return task_counts_text(job.task_states);
  std::string state{name_of(job.state)};
  if (job.never_started) return state + ", never started";
  if (!job.outcome) return state;
  // An exit status does not show these.
  const bool says_more = job.state == JobState::kTimeout || job.state == JobState::kPreempted ||
                         job.state == JobState::kRequeued ||
                         (job.state == JobState::kCancelled && job.signal != SIGINT);
  return says_more && (job.exit_code || job.signal) ? fmt::format("{} ({})", *job.outcome, state) : *job.outcome;
}

std::string state_line(const JobReport& job) {
  const std::string title = job_title(job);
  if (!job.task_states.empty()) return fmt::format("{}: {}", title, outcome_words(job));
  if (job.state == JobState::kWaiting) return fmt::format("{} is waiting: {}", title, job.waits_because.value_or(""));
  if (job.never_started) return fmt::format("{} never started: {}", title, job.outcome.value_or(""));
  if (!job.end) return title + " is running";
  const std::string state{name_of(job.state)};
  return fmt::format("{}: {} after {}{}", title, state, duration_text(job.elapsed),
                     job.state == JobState::kSucceeded || job.outcome == state ? "" : ", " + job.outcome.value_or(""));
}

std::string report_text(const JobReport& job, Detail detail, const std::optional<std::string>& tunnel,
                        std::size_t width) {
  if (job.array_summary) return array_text(job, *job.array_summary, width);
  if (job.state == JobState::kWaiting || job.never_started || !job.task_states.empty())
    return unstarted_text(job, width);
  std::vector<ReportLine> lines;
  if (detail == Detail::kFull) add_particulars(job, lines);
  if (auto part = part_line(job)) lines.push_back(std::move(*part));
  lines.push_back(cpu_line(job.cpu));
  lines.push_back(peak_line("RAM", job.memory.peak, job.memory.limit));
  add_gpus(job, detail, lines);
  if (detail == Detail::kFull && job.io.read_bytes && job.io.written_bytes) {
    lines.push_back({"I/O", fmt::format("{} read, {} written", metric_text(*job.io.read_bytes, "B"),
                                        metric_text(*job.io.written_bytes, "B"))});
  }
  if (detail == Detail::kFull && !job.marks.empty()) {
    const Mark& last = job.marks.back();
    lines.push_back({"Marks", fmt::format("{}; the last is {}", job.marks.size(),
                                          note_text(job, {last.time, "", quote(last.text)}))});
  }
  const bool lost_time = std::ranges::any_of(
      job.findings, [](const Finding& finding) { return finding.gpu_hours && finding.where.empty(); });
  if (job.stacks && job.stacks->problem && (detail == Detail::kFull || lost_time))
    lines.push_back(
        {"Note", fmt::format("{}: {}", job.stacks->sampled > 0s ? "some stacks were not read" : "no stacks were read",
                             *job.stacks->problem)});
  for (const Event& event : job.events) {
    if (detail == Detail::kFull || is_shown_in_brief(job.events, event))
      lines.push_back({"Note", note_text(job, event)});
  }
  std::vector<Finding> findings = job.findings;
  if (detail == Detail::kBrief) {
    // Nobody who ran a command for a second needs telling that it was short.
    std::erase_if(findings, [](const Finding& finding) { return finding.code == "too-short"; });
    findings.resize(std::min(findings.size(), kFindingsInBrief));
  }
  std::string text = fmt::format("{}\n{}{}", printable(headline(job, detail)), lines_text(lines, width),
                                 findings_text(findings, width));
  if (!job.url.empty()) text += fmt::format("  {}\n", printable(job.url));
  if (tunnel)
    text += fmt::format("  To open the link, first run this on your own computer:\n    $ {}\n", printable(*tunnel));
  return text;
}

std::optional<std::string> tunnel_through(std::string_view ssh_target, std::string_view url) {
  const auto address = url_address(url);
  if (!address || !address->is_loopback() || !address->port) return std::nullopt;
  return fmt::format("ssh -L {} {}", shell_word(fmt::format("{}:{}", *address->port, address->text())), ssh_target);
}

std::optional<std::string> tunnel_command(std::string_view url, std::string_view ssh_connection,
                                          std::string_view user) {
  const auto ends = split(ssh_connection, ' ');  // The client's address and port, then the server's.
  if (ends.size() != 4) return std::nullopt;
  return tunnel_through(fmt::format("{}{}", ends[3] == "22" ? "" : fmt::format("-p {} ", shell_word(ends[3])),
                                    shell_word(fmt::format("{}{}{}", user, user.empty() ? "" : "@", ends[2]))),
                        url);
}

std::optional<std::string> own_tunnel_command(std::string_view url) {
  const auto connection = environment_variable("SSH_CONNECTION");
  if (!connection) return std::nullopt;
  const passwd* user = ::getpwuid(::getuid());
  return tunnel_command(url, *connection, user == nullptr ? "" : user->pw_name);
}

std::string percent_text(std::optional<double> percent) { return percent ? fmt::format("{:.0f} %", *percent) : "-"; }

}  // namespace gpuyard
