#include "cli/notify/due_notices.h"

#include "base/text.h"

namespace gpuyard {
namespace {

bool is_hang(const Finding& finding) { return finding.code == "hung"; }
bool is_warning(const Finding& finding) { return finding.severity >= Severity::kWarning; }

/// Whoever cancels a job needs no alarm about it. A run whose status is unknown was lost, as in a reboot.
bool is_alarming(JobState state) { return state > JobState::kSucceeded && state != JobState::kCancelled; }

/// A failure is an end too, and gives one notice.
void add_end(std::vector<DueNotice>& due, const NotifySettings& settings, std::string id, bool failed) {
  const NoticeEvent event = failed && settings.on.contains(NoticeEvent::kFail) ? NoticeEvent::kFail : NoticeEvent::kEnd;
  if (settings.on.contains(event)) due.push_back({std::move(id), event});
}

std::vector<DueNotice> notices_of_tasks(const NotifySettings& settings, const Progress& array, ToldSoFar& told) {
  std::vector<DueNotice> due;
  TaskNumbers ended = told.ended_tasks;
  bool has_cancelled = false;
  for (const TaskGroup& group : array.tasks) {
    has_cancelled |= group.state == JobState::kCancelled;
    if (group.state == JobState::kWaiting || group.state == JobState::kRunning || group.state == JobState::kCancelled)
      continue;
    for (const std::uint32_t task : group.tasks) {
      if (std::ranges::binary_search(told.ended_tasks, task)) continue;
      ended.push_back(task);
      add_end(due, settings, fmt::format("{}_{}", array.id, task), is_alarming(group.state));
    }
  }
  std::ranges::sort(ended);
  told.ended_tasks = std::move(ended);
  // One `cancel` must not send thousands of mails.
  if (has_cancelled && array.is_over()) add_end(due, settings, array.id, false);
  return due;
}

std::string ending_in_a_subject(const JobReport& job) {
  if (!job.task_states.empty()) return "ended: " + task_counts_text(job.task_states);
  if (job.state == JobState::kSucceeded) return "succeeded";
  if (job.never_started) return "never started: " + job.outcome.value_or("");
  if (job.state == JobState::kTimeout) return "reached its time limit";
  if (job.state == JobState::kCancelled) return "was cancelled";
  return fmt::format("{}{}", is_failure(job.state) ? "failed" : "ended", job.outcome ? ": " + *job.outcome : "");
}

}  // namespace

// These names are stored.
void describe(Json& json, ToldSoFar& told) {
  json("warned", told.warned);
  json("hung", told.hung);
  json("ended_tasks", told.ended_tasks);
}

std::vector<DueNotice> notices_of_findings(const NotifySettings& settings, const JobReport& running, ToldSoFar& told) {
  std::vector<DueNotice> due;
  for (const Finding& finding : running.findings) {
    const bool as_hang = is_hang(finding) && settings.on.contains(NoticeEvent::kHang);
    if (!as_hang && !(is_warning(finding) && settings.on.contains(NoticeEvent::kWarning))) continue;
    std::vector<std::string>& earlier = as_hang ? told.hung : told.warned;
    if (settings.each_task ? std::ranges::count(earlier, running.id) > 0 : !earlier.empty()) continue;
    earlier.push_back(running.id);
    due.push_back({running.id, as_hang ? NoticeEvent::kHang : NoticeEvent::kWarning});
  }
  return due;
}

std::vector<DueNotice> notices_of_ends(const NotifySettings& settings, const Progress& job, ToldSoFar& told) {
  if (settings.each_task && !job.tasks.empty()) return notices_of_tasks(settings, job, told);
  std::vector<DueNotice> due;
  const bool failed =
      job.tasks.empty() ? is_alarming(job.state) : std::ranges::any_of(job.tasks, is_alarming, &TaskGroup::state);
  if (job.is_over()) add_end(due, settings, job.id, failed);
  return due;
}

std::string notice_subject(NoticeEvent event, const JobReport& job) {
  std::string news = event == NoticeEvent::kHang ? "hangs" : ending_in_a_subject(job);
  if (event == NoticeEvent::kWarning) {
    const auto first = std::ranges::find_if(job.findings, is_warning);
    news = first == job.findings.end() ? "had a warning" : "has a warning: " + first->title;
  }
  return printable(fmt::format("job {}{}{} {}", job.id, job.name.empty() ? "" : " (" + job.name + ")",
                               job.nodes.empty() ? "" : " on " + job.nodes.front(), news));
}

}  // namespace gpuyard
