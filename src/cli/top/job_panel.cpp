#include "cli/top/job_panel.h"

#include "base/text.h"
#include "cli/reports/findings_text.h"
#include "cli/top/columns.h"
#include "cli/top/gauges.h"
#include "share/gpu_text.h"

namespace gpuyard::top {
namespace {

Text finding_title(const Finding& finding) {
  constexpr auto kMarks = std::to_array<std::string_view>({"✓ ", "• ", "▲ ", "✗ "});
  constexpr auto kStyles = std::to_array<Style>({{Ink::kGreen}, {}, kCaution, kAlarm});
  const Style style = finding.code == "too-short" ? kFaint : kStyles.at(raw(finding.severity));
  return {{std::string{kMarks.at(raw(finding.severity))} + finding.title, style}};
}

/// `0-3,6`
Text gpu_list(std::span<const GpuStatus* const> gpus) {
  const auto follows = [&](std::size_t at) {
    return at < gpus.size() && !gpus[at]->mig_slot && !gpus[at - 1]->mig_slot &&
           gpus[at]->index == gpus[at - 1]->index + 1;
  };
  std::string list;
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    if (at > 0 && follows(at) && follows(at + 1)) continue;
    if (at > 0) list += follows(at) ? "-" : ",";
    list += gpu_label(gpus[at]->index, gpus[at]->mig_slot);
  }
  return list.empty() ? missing() : Text{{list}};
}

Text cores_figure(const RunningJob& job) {
  if (!job.cpu_cores) return missing();
  return {{fmt::format("{:.1f}", *job.cpu_cores)},
          {job.allocated_cores ? fmt::format("/{:g}", *job.allocated_cores) : "", kFaint}};
}

constexpr std::size_t kJobColumns = 11;
using JobCells = std::array<Text, kJobColumns>;

JobCells job_cells(const Entry& entry) {
  const RunningJob& job = entry.job;
  const Text whose = job.card_figures ? Text{{"whole ", kFaint}} : Text{};
  return {Text{{entry.machine->name}},
          job.id.empty() ? missing() : Text{{job.id, {Ink::kCyan}}},
          Text{{job.user, kBold}},
          Text{{job.name}},
          gpu_list(entry.gpus),
          whose + load_figure(job.gpu_percent),
          whose + memory_figure(job.gpu_memory_bytes, {}),
          cores_figure(job),
          memory_figure(job.memory_bytes, job.memory_limit),
          job.elapsed > 0s ? Text{{short_duration(job.elapsed)}} : missing(),
          job.findings.empty() ? missing() : finding_title(job.findings.front())};
}

std::array<Column, kJobColumns> job_columns(std::span<const JobCells> rows, Area area, bool with_hosts) {
  // Here `least` is the width to which a column may be cut. Figures are never cut.
  auto columns = std::to_array<Column>({{"HOST", with_hosts ? 10 : 0, 0, 3},
                                        {"JOB", 12, 0, 0},
                                        {"USER", 8, 0, 1},
                                        {"NAME", 10, 0, 6},
                                        {"GPU", 7, 0, 4},
                                        {"LOAD", 20, 0, 5, true},
                                        {"VRAM", 20, 0, 9, true},
                                        {"CPU", 20, 0, 7, true},
                                        {"RAM", 20, 0, 10, true},
                                        {"TIME", 20, 0, 8, true},
                                        {"FINDING", std::clamp(area.width / 3, 10, 26), 0, 2}});
  for (std::size_t at = 0; at < kJobColumns; ++at) {
    Column& column = columns.at(at);
    // Room for figures to grow, so that the columns seldom move.
    column.most = std::max(width_of({{column.heading}}), column.to_the_right ? 4 : 0);
    for (const JobCells& row : rows) column.most = std::max(column.most, width_of(row.at(at)));
    column.most = std::min(column.most, 40);
    column.least = std::min(column.least, column.most);
  }
  fit_columns(columns, area.x, area.width);
  return columns;
}

/// What stands between backticks can be pasted.
Text advice_text(std::string_view advice) {
  Text text;
  for (bool is_code = false; !advice.empty(); is_code = !is_code) {
    const std::string part{advice.substr(0, advice.find('`'))};
    text.push_back(is_code ? Span{"`" + part + "`", {Ink::kCyan}} : Span{part});
    advice.remove_prefix(std::min(part.size() + 1, advice.size()));
  }
  return text;
}

std::string start_of(const QueueEntry& waiter, WallTime now) {
  if (!waiter.estimated_start) return "";
  return fmt::format("  starts {} {}", waiter.estimate_basis == EstimateBasis::kEarlierRuns ? "in about" : "in",
                     short_duration(std::max<Duration>(*waiter.estimated_start - now, 1s)));
}

}  // namespace

void draw_jobs(Canvas& canvas, Area area, std::span<const Entry> entries, const View& view, bool with_hosts) {
  constexpr auto kOrders = std::to_array<std::string_view>({"by GPU", "by finding", "by user"});
  if (area.height <= 0) return;
  const bool framed = area.height > kTableFrame;
  const Area inner = framed ? Area{area.x + 1, area.y + 2, area.width - 2, area.height - kTableFrame} : area;
  const int count = static_cast<int>(entries.size());
  const int shown = std::min(count, inner.height);
  const std::optional<int> chosen = chosen_place(entries, view);
  const int first = std::clamp(chosen.value_or(0) - shown / 2, 0, count - shown);
  std::vector<JobCells> rows;
  for (const Entry& entry : entries) rows.push_back(job_cells(entry));
  const auto columns = job_columns(rows, {inner.x + 1, 0, inner.width - 2, 0}, with_hosts);
  if (framed) {
    const std::string range = shown < count ? fmt::format("{}-{} of ", first + 1, first + shown) : "";
    canvas.box(area, {{"Jobs", kAccent}, {fmt::format(" {}{}", range, count)}},
               {{std::string{kOrders.at(raw(view.order))}, kFaint}});
    for (const Column& column : columns) column.put(canvas, area.y + 1, {{column.heading, kFaint}});
  }
  if (entries.empty()) canvas.put(inner.x + 1, inner.y, inner.width - 2, {{"No job is running.", kFaint}});
  for (int row = 0; row < shown; ++row) {
    for (std::size_t at = 0; at < kJobColumns; ++at)
      columns.at(at).put(canvas, inner.y + row, rows[first + row].at(at));
    if (first + row != chosen) continue;
    canvas.put(inner.x, inner.y + row, 1, {{">"}});
    canvas.highlight(inner.x, inner.y + row, inner.width);
  }
}

std::vector<Text> queue_lines(std::span<const Machine> machines) {
  std::vector<Text> lines;
  for (const Machine& machine : machines) {
    if (!machine.picture) continue;
    const std::string host = machines.size() > 1 ? machine.name + " " : "";
    const WallTime now = machine.picture->node.time;
    for (const QueueEntry& waiter : machine.picture->queue) {
      const std::string fraction = waiter.fraction ? short_size(waiter.fraction->real()) + " of " : "";
      const std::string tasks = waiter.tasks > 1 ? fmt::format(", {} times", waiter.tasks) : "";
      lines.push_back({{fmt::format("{}{}. ", host, waiter.place), kFaint},
                       {waiter.id ? *waiter.id + " " : "", {Ink::kCyan}},
                       {waiter.user, kBold},
                       {fmt::format(" {}  {}{}{}  ", waiter.name, fraction, counted(waiter.gpus, "GPU"), tasks)},
                       {short_duration(now - waiter.since), kCaution},
                       {start_of(waiter, now)},
                       {"  " + waiter.reason, kFaint}});
    }
  }
  return lines;
}

std::vector<Text> reservation_lines(std::span<const Machine> machines) {
  std::vector<Text> lines;
  for (const Machine& machine : machines) {
    if (!machine.picture) continue;
    const WallTime now = machine.picture->node.time;
    for (const Reservation& one : machine.picture->node.reservations) {
      const std::string when = one.from <= now ? fmt::format("for {} more", short_duration(one.until - now))
                                               : fmt::format("in {}, for {}", short_duration(one.from - now),
                                                             short_duration(one.until - one.from));
      lines.push_back({{machines.size() > 1 ? machine.name + " " : "", kFaint},
                       {one.id.empty() ? "" : one.id + " ", {Ink::kCyan}},
                       {one.user.empty() ? "someone" : one.user, kBold},
                       {fmt::format(" {}  {}  ", one.name, reserved_gpus_label(one))},
                       {"reserved " + when, {Ink::kMagenta}}});
    }
  }
  return lines;
}

Text entry_title(const Entry& entry) {
  const RunningJob& job = entry.job;
  return {{job.id.empty() ? "" : job.id + " ", kAccent},
          {job.user, kBold},
          {" " + job.name},
          {"  on " + entry.machine->name, kFaint}};
}

std::vector<Text> entry_details(const Entry& entry, int width) {
  constexpr int kLongestLine = 120;
  const RunningJob& job = entry.job;
  std::vector<Text> lines = wrapped({{job.url, {Ink::kBlue, true}}}, width);
  const auto add = [&](const std::string& lead, const Text& text) {
    std::string indent = lead;
    for (const Text& line : wrapped(text, std::min(width, kLongestLine) - static_cast<int>(lead.size())))
      lines.push_back(Text{{std::exchange(indent, std::string(lead.size(), ' ')), kAccent}} + line);
  };
  for (const Finding& finding : job.findings) {
    const std::string stake = finding.gpu_hours >= 0.05 ? "  " + gpu_hours_text(*finding.gpu_hours) + " at stake" : "";
    add("", finding_title(finding) + Text{{stake, kFaint}});
    add("  ", {{finding.evidence}});
    add("  > ", advice_text(finding.advice));
  }
  if (job.findings.empty()) add("", {{"No findings.", kFaint}});
  return lines;
}

}  // namespace gpuyard::top
