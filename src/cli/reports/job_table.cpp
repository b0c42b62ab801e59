#include "cli/reports/job_table.h"

#include "base/text.h"
#include "cli/output.h"
#include "cli/reports/report_text.h"
#include "cli/table.h"
#include "formats/waste_csv.h"
#include "model/slurm.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestName = 32;

std::optional<double> mean_gpu_load(const JobReport& job) {
  double sum = 0;
  int count = 0;
  for (const JobReport::Gpu& gpu : job.gpus) {
    sum += gpu.mean_utilization_percent.value_or(0);
    count += gpu.mean_utilization_percent ? 1 : 0;
  }
  return count == 0 ? std::nullopt : std::optional{sum / count};
}

std::optional<Bytes> peak_gpu_memory(const JobReport& job) {
  return job.gpus.empty() ? std::nullopt : std::ranges::max(job.gpus, {}, &JobReport::Gpu::peak_memory).peak_memory;
}

bool is_simulated(const JobReport& job) { return std::ranges::any_of(job.gpus, &JobReport::Gpu::simulated); }

bool has_card_figures(const JobReport& job) { return std::ranges::any_of(job.gpus, &JobReport::Gpu::card_figures); }

/// Where a job was stopped, its state says more than the signal that it got, and is the word that `--state` takes.
std::string state_cell(const JobReport& job) {
  const bool was_stopped = job.state == JobState::kCancelled || job.state == JobState::kTimeout;
  return was_stopped && job.task_states.empty() ? std::string{name_of(job.state)} : outcome_words(job);
}

std::string first_finding(const JobReport& job) { return job.findings.empty() ? "-" : job.findings.front().code; }

std::string first_node_and_more(const JobReport& job) {
  if (job.nodes.empty()) return "-";
  return job.nodes.size() == 1 ? job.nodes.front() : fmt::format("{} +{}", job.nodes.front(), job.nodes.size() - 1);
}

void write_charges(const JobReport& job, CsvWriter& csv) {
  const JobReport::Allocation slurm = job.slurm.value_or(JobReport::Allocation{});
  csv.text(job.account.value_or(""));
  csv.text(slurm.qos.value_or(""));
  csv.number(job.exit_code, 0);
  for (const auto& span : {slurm.time_limit, slurm.suspended})
    csv.number(span ? std::optional{to_seconds(*span)} : std::nullopt, 0);
  csv.number(job.charged ? std::optional{job.charged->gpu_hours} : std::nullopt, 6);
  const JobBill charged = job.charged.value_or(JobBill{});
  write_bill(charged.bill, charged.currency, csv);
}

}  // namespace

std::vector<std::string> jobs_table_fields() {
  return {"jobs",
          "next",
          "problem",
          "waiting",
          "id",
          "array",
          "job_id",
          "task_id",
          "task_states",
          "tasks",
          "never_started",
          "name",
          "user",
          "nodes",
          "start",
          "elapsed_seconds",
          "state",
          "outcome",
          "exit_code",
          "signal",
          "card_figures",
          "cpu",
          "mean_cores",
          "gpus",
          "simulated",
          "mean_utilization_percent",
          "peak_memory_bytes",
          "slurm",
          "findings",
          "code"};
}

std::string jobs_table(std::span<const JobReport> jobs) {
  std::vector<std::string> places;
  std::ranges::transform(jobs, std::back_inserter(places), first_node_and_more);
  const bool on_one_node = std::ranges::all_of(
      jobs, [&](const JobReport& job) { return job.nodes.size() <= 1 && job.nodes == jobs.front().nodes; });
  return jobs_table(jobs, on_one_node ? "" : "NODE", places);
}

std::string jobs_table(std::span<const JobReport> jobs, std::string_view heading, std::span<const std::string> places) {
  const auto after = [&](std::string_view first, std::vector<std::string> cells) {
    if (!heading.empty()) cells.emplace(cells.begin(), first);
    return cells;
  };
  Table table{after(heading, {"ID", "~NAME", "~USER", "START", ">TIME", ">CORES", ">GPUS", ">LOAD", ">GPU MEMORY",
                              "STATE", "FINDING"}),
              {"CORES", "GPU MEMORY", "START", "TIME", "USER", "LOAD", "GPUS"}};
  for (std::size_t row = 0; row < jobs.size(); ++row) {
    const JobReport& job = jobs[row];
    const auto memory = peak_gpu_memory(job);
    const char* whose = has_card_figures(job) ? " (whole GPU)" : "";
    const bool has_run = job.state != JobState::kWaiting && !job.never_started;
    table.add(after(places[row],
                    {unless_empty(id_with_task(job.id, job.array)).value_or("-"), shortened(job.name, kLongestName),
                     job.user, local_time_text(job.start), has_run ? duration_text(job.elapsed) : "-",
                     job.cpu.mean_cores ? core_count_text(*job.cpu.mean_cores) : "-",
                     has_run && job.task_states.empty()
                         ? fmt::format("{}{}", job.gpu_count(), is_simulated(job) ? " simulated" : "")
                         : "-",
                     percent_text(mean_gpu_load(job)) + whose, memory ? size_text(*memory) + whose : "-",
                     state_cell(job), first_finding(job)}));
  }
  return table.text();
}

std::string jobs_csv(std::span<const JobReport> jobs) {
  CsvWriter csv;
  for (const std::string_view heading : {"id",
                                         "cluster",
                                         "name",
                                         "user",
                                         "partition",
                                         "start",
                                         "end",
                                         "outcome",
                                         "elapsed_seconds",
                                         "cpu_seconds",
                                         "memory_peak_bytes",
                                         "gpus",
                                         "gpu_mean_utilization_percent",
                                         "gpu_peak_memory_bytes",
                                         "simulated",
                                         "state",
                                         "gpu_card_figures",
                                         "account",
                                         "qos",
                                         "exit_code",
                                         "time_limit_seconds",
                                         "suspended_seconds",
                                         "gpu_hours"}) {
    csv.text(heading);
  }
  write_bill_headings(csv);
  csv.end_row();
  for (const JobReport& job : jobs) {
    for (const std::string& cell : {job.id, job.cluster, job.name, job.user, job.partition.value_or(""),
                                    rfc3339(job.start), job.end ? rfc3339(*job.end) : "", job.outcome.value_or("")}) {
      csv.text(cell);
    }
    for (const auto figure : std::initializer_list<std::optional<double>>{
             to_seconds(job.elapsed), job.cpu.seconds, real(job.memory.peak), job.gpu_count(), mean_gpu_load(job),
             real(peak_gpu_memory(job))}) {
      csv.number(figure, 3);
    }
    csv.text(is_simulated(job) ? "true" : "false");
    csv.text(name_of(job.state));
    csv.text(has_card_figures(job) ? "true" : "false");
    write_charges(job, csv);
    csv.end_row();
  }
  return csv.take();
}

}  // namespace gpuyard
