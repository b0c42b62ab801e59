#include "api/waste_messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/reports/history_client.h"
#include "cli/table.h"
#include "formats/waste_csv.h"
#include "model/slurm.h"

namespace gpuyard {
namespace {

/// The sums are often mailed or pasted, so long names are cut wherever they go.
std::size_t waste_width() { return stdout_width() == kAnyWidth ? kUsualWidth : stdout_width(); }

/// Writes hours with the decimals that suit the total, so that a column's points line up.
struct HoursText {
  double total;

  std::string operator()(double hours) const {
    return fmt::format("{:.{}f}", hours, total < 0.1 ? 4 : (total < 100 ? 2 : (total < 100000 ? 1 : 0)));
  }
};

std::string idle_share_text(const WasteReport::Figures& figures) {
  const double measured = figures.used + figures.idle;
  return measured > 0 ? fmt::format("{:.0f}", 100 * figures.idle / measured) : "-";
}

std::string groups_text(const WasteReport& report, HoursText hours) {
  Table table{{"~" + upper_case(name_of(report.by)), ">JOBS", ">ALLOCATED", ">USED", ">IDLE", ">IDLE%", ">UNMEASURED",
               ">ENERGY"}};
  const auto add = [&](const std::string& name, const WasteReport::Figures& figures) {
    table.add({name, std::to_string(figures.jobs), hours(figures.allocated), hours(figures.used), hours(figures.idle),
               idle_share_text(figures), hours(figures.unmeasured),
               figures.energy_joules ? metric_text(*figures.energy_joules / 3600, "Wh") : "-"});
  };
  for (const auto& [name, figures] : report.groups) add(name.value_or("(none)"), figures);
  if (report.groups.size() > 1) add("(all)", report.total);
  return table.text(waste_width());
}

/// Only the columns that some row has a figure for. Empty if there is none.
std::string bills_text(const WasteReport& report, HoursText hours) {
  using Figure = std::function<std::optional<double>(const WasteReport::Figures&)>;
  struct BillColumn {
    std::string heading;
    Figure figure;
    bool is_hours = false;
  };
  std::vector<BillColumn> columns{
      {">IN FAILED JOBS",
       [&](const auto& row) { return report.total.failed > 0 ? std::optional{row.failed} : std::nullopt; }, true},
      {">CORE-HOURS", [](const auto& row) { return row.bill.core_hours; }, true},
      {report.currency ? fmt::format(">COST ({})", printable(*report.currency)) : ">COST",
       [](const auto& row) { return row.bill.cost; }},
      {">CO2 (KG)", [](const auto& row) { return row.bill.co2_kilograms; }}};
  std::erase_if(columns, [&](const BillColumn& column) {
    return std::ranges::none_of(report.groups,
                                [&](const auto& group) { return column.figure(group.figures).has_value(); });
  });
  if (columns.empty()) return "";
  std::vector<std::string> headings{"~" + upper_case(name_of(report.by))};
  std::ranges::transform(columns, std::back_inserter(headings), &BillColumn::heading);
  Table table{headings};
  const auto add = [&](const std::string& name, const WasteReport::Figures& figures) {
    std::vector<std::string> cells{name};
    for (const auto& [heading, figure, is_hours] : columns) {
      const auto value = figure(figures);
      cells.push_back(!value ? "-" : (is_hours ? hours(*value) : fmt::format("{:.2f}", *value)));
    }
    table.add(std::move(cells));
  };
  for (const auto& [name, figures] : report.groups) add(name.value_or("(none)"), figures);
  if (report.groups.size() > 1) add("(all)", report.total);
  return "\n" + table.text(waste_width());
}

std::string models_text(const WasteReport& report, HoursText hours) {
  if (report.total.bill.models.empty()) return "";
  Table table{{"~GPU MODEL", ">ALLOCATED"}};
  for (const auto& [name, gpu_hours] : report.total.bill.models)
    table.add({name.value_or("(unknown)"), hours(gpu_hours)});
  return "\n" + table.text(waste_width());
}

std::string causes_text(const WasteReport& report, HoursText hours) {
  Table table{{"CAUSE", "~", ">JOBS", ">AT STAKE"}};
  for (const auto& cause : report.causes)
    table.add({cause.code, cause.title, std::to_string(cause.jobs), hours(cause.gpu_hours)});
  return table.text(waste_width());
}

std::string id_text(const WasteReport::NamedJob& job) { return id_with_task(job.id, job.array); }

std::string worst_jobs_text(const WasteReport& report, HoursText hours) {
  Table table{{"ID", "~NAME", "~USER", ">IDLE", ">IDLE%", "CAUSE"}};
  for (const auto& [job, running, figures, cause] : report.worst_jobs) {
    table.add({id_text(job), job.name, job.user, hours(figures.idle), idle_share_text(figures), cause.value_or("-")},
              job.url);
  }
  return table.text(waste_width());
}

std::string idle_now_text(const WasteReport& report) {
  Table table{{"ID", "~NAME", "~USER", "IDLE GPUS", ">FOR"}};
  for (const auto& [job, idle_gpus, held_gpus, idle, simulated] : report.idle_now) {
    table.add({id_text(job), job.name, job.user,
               fmt::format("{} of {}{}", idle_gpus, held_gpus, simulated ? " simulated" : ""), duration_text(idle)},
              job.url);
  }
  return table.text(waste_width());
}

std::string waste_text(const WasteReport& report) {
  const HoursText hours{report.total.allocated};
  const std::string range = fmt::format("from {} to {}", local_time_text(report.since), local_time_text(report.until));
  std::string text = report.groups.empty() ? fmt::format("No job held a GPU {}.\n", range)
                                           : fmt::format("GPU-hours {}{}\n\n{}", range,
                                                         report.total.simulated ? ", with simulated GPUs" : "",
                                                         groups_text(report, hours));
  text += bills_text(report, hours) + models_text(report, hours);
  if (!report.causes.empty()) text += "\nMost common causes\n" + causes_text(report, hours);
  if (!report.worst_jobs.empty()) text += "\nJobs with the most idle GPU-hours\n" + worst_jobs_text(report, hours);
  if (report.problem) {
    return text + fmt::format("\nWhat is idle now is not known, and the sums lack the newest hours: {}\n",
                              printable(*report.problem));
  }
  return text + (report.idle_now.empty() ? "\nNo allocation is idle now.\n" : "\nIdle now\n" + idle_now_text(report));
}

}  // namespace

int waste_command(Arguments& arguments) {
  WasteRequest request;
  std::optional<std::string> by;
  std::optional<std::string> since;
  std::optional<std::string> until;
  bool json = false;
  bool csv = false;
  arguments.option("--by", "WHAT", by, "Group by user (the default), partition or account");
  arguments.option("--since", "TIME", since,
                   "The start: 7d, 2026-03-02 or 2026-03-02T09:00:00Z; 30 days ago by default");
  arguments.option("--until", "TIME", until, "The end; now by default");
  arguments.option("--user", "USER", request.user, "Only this user's jobs");
  arguments.option("--partition", "NAME", request.partition, "Only this partition's jobs");
  arguments.option("--account", "NAME", request.account, "Only this Slurm account's jobs");
  arguments.flag("--json", json, "Print JSON");
  arguments.flag("--csv", csv, "Print the first table as CSV");
  arguments.excludes("--json", "--csv");
  HistoryClient client{arguments};
  arguments.parse();
  if (by) request.by = parse_grouping(*by).or_throw();
  if (since) request.since = parse_time(*since, wall_now()).or_throw();
  if (until) request.until = parse_time(*until, wall_now()).or_throw();

  const std::string reply = client.waste(request);
  const auto report = from_json<WasteReport>(reply);
  if (csv && report.problem) say("the sums lack the newest hours: {}", printable(*report.problem));
  if (!json && report.accounting_problem)
    say("the sums may differ from Slurm's: {}", printable(*report.accounting_problem));
  print(json ? reply + "\n" : (csv ? waste_csv(report) : wrapped_text(waste_text(report), stdout_width())));
  return 0;
}

}  // namespace gpuyard
