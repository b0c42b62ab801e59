#include "node/enforcement/terminations.h"

namespace gpuyard {
namespace {

bool is_listed(const Sharing& sharing, ProcessId process) {
  return std::ranges::any_of(sharing.node.gpus, [&](const GpuStatus& gpu) {
    return std::ranges::count(gpu.processes, process, &GpuUse::process) > 0;
  });
}

bool has_more_time(const Sharing& sharing, const Incident& cause) {
  const auto environment = std::ranges::find(sharing.environments, cause.job_id, &EnvironmentStatus::id);
  return cause.rule == Rule::kTime && environment != sharing.environments.end() && environment->time_left > 0s;
}

}  // namespace

void Terminations::signal(Measure measure, std::span<const Offender> processes, const Incident& cause, Instant now,
                          Actions& actions) {
  Action action{.incident = cause};
  action.incident.action = measure;
  const auto kill_at = measure == Measure::kTerminated ? std::optional{now + grace_} : std::nullopt;
  for (const Offender& one : processes) {
    if (dying_.try_emplace(one.process, Dying{one, cause, kill_at}).second) action.processes.push_back(one);
  }
  if (!action.processes.empty()) actions.push_back(std::move(action));
}

void Terminations::follow_up(const Sharing& sharing, const ProcessReader& processes, Instant now, Actions& actions) {
  std::erase_if(dying_, [&](const auto& entry) {
    // An extension during the grace calls the SIGKILL off. The driver lists a process for a moment after its end.
    return has_more_time(sharing, entry.second.cause) ||
           (!is_listed(sharing, entry.first) && !processes.is_alive(entry.first));
  });
  // The processes of one stop are killed and recorded together.
  std::map<std::pair<WallTime, std::string>, Action> overdue;
  for (auto& [process, dying] : dying_) {
    if (!dying.kill_at || now < *dying.kill_at) continue;
    dying.kill_at.reset();
    Action& action = overdue.try_emplace({dying.cause.time, dying.cause.text}, Action{dying.cause}).first->second;
    action.incident.action = Measure::kKilled;
    action.processes.push_back(dying.offender);
  }
  for (auto& [cause, action] : overdue) actions.push_back(std::move(action));
}

std::set<ProcessId> Terminations::processes() const {
  std::set<ProcessId> all;
  for (const auto& [process, dying] : dying_) all.insert(process);
  return all;
}

}  // namespace gpuyard
