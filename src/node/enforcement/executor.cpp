#include "node/enforcement/executor.h"

#include <csignal>

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "share/inspection.h"

namespace gpuyard {

std::vector<std::string> Executor::carry_out(const Actions& actions, const Sharing& sharing, const Snapshot& snapshot) {
  std::vector<std::string> failures;
  for (const Action& action : actions) {
    // They are looked for first, since a process's terminal cannot be found once it has gone.
    const Terminals terminals = terminals_for(action, sharing);
    if (!action.processes.empty()) {
      std::ranges::move(send_signals(action, terminals), std::back_inserter(failures));
      continue;
    }
    announce(action.incident, action.remedy, terminals);
    if (action.change) commit_.impose(*action.change, snapshot);
  }
  return failures;
}

std::vector<std::string> Executor::send_signals(const Action& action, const Terminals& terminals) {
  const int signal = action.incident.action == Measure::kTerminated ? SIGTERM : SIGKILL;
  std::vector<Offender> reached;
  std::vector<std::string> failures;
  for (const Offender& one : action.processes) {
    const Result<bool> sent = host_.signal(one.process, signal);
    if (!sent) failures.push_back(sent.error().message);
    if (sent && *sent) reached.push_back(one);
  }
  const auto tell = [&](Measure measure, std::span<const Offender> those, const std::string& text) {
    Incident incident = action.incident;
    incident.time = host_.date();
    incident.action = measure;
    incident.pids = pids_of(those);
    incident.text = fmt::format("{}: {}", text, action.incident.text);
    // A job inside the one that the incident is about must be able to tell why it ended, too.
    std::set<std::string> inner_jobs;
    for (const Offender& one : those) {
      if (one.job_id && one.job_id != incident.job_id) inner_jobs.insert(*one.job_id);
    }
    for (const std::string& id : inner_jobs) note(id, incident);
    announce(std::move(incident), "", terminals);
  };
  if (!reached.empty())
    tell(action.incident.action, reached, fmt::format("sent {} to {}", signal_name(signal), processes_text(reached)));
  if (!failures.empty()) tell(Measure::kFailed, action.processes, failures.front());
  return failures;
}

/// Those of the processes concerned, and of the job's holders or, once they have left, of what it has on GPUs.
Executor::Terminals Executor::terminals_for(const Action& action, const Sharing& sharing) const {
  constexpr std::size_t kMostAsked = 32;
  Terminals terminals;
  const auto add = [&](std::span<const Pid> processes) {
    for (const Pid pid : processes.first(std::min(processes.size(), kMostAsked)))
      terminals.insert(host_.processes()->stat(pid).value_or(ProcessStat{}).terminal);
  };
  add(action.processes.empty() ? action.incident.pids : pids_of(action.processes));
  const auto environment = std::ranges::find(sharing.environments, action.incident.job_id, &EnvironmentStatus::id);
  if (environment == sharing.environments.end()) return terminals;
  std::vector<Pid> near_owner = environment->holders;
  for (const GpuStatus& gpu : sharing.node.gpus) {
    for (const GpuUse& use : gpu.processes) {
      if (environment->holders.empty() && use.job_id == environment->id) near_owner.push_back(use.process.pid);
    }
  }
  add(near_owner);
  return terminals;
}

void Executor::note(const std::string& job_id, const Incident& incident) {
  const Environment* environment = environments_.with_id(job_id);
  if (environment == nullptr) return;
  LiveJob& live = environments_.at(environment->job().key).live();
  live.job().note(live.time_at(host_.now()), name_of(incident.action), incident.text);
}

void Executor::announce(Incident incident, std::string_view remedy, const Terminals& terminals) {
  const std::string line = fmt::format("{}{}.{}", incident.action == Measure::kWarned ? "warning: " : "", incident.text,
                                       remedy.empty() ? "" : fmt::format(" {}.", remedy));
  for (const std::uint32_t terminal : terminals)
    incident.on_terminal |= host_.write_to_terminal(terminal, incident.uid, line);
  if (!incident.on_terminal && !host_.has_power_over(incident.uid))
    incident.text += " (not shown on a terminal: the daemon runs without root)";
  note(incident.job_id.value_or(""), incident);
  say("{} user {}: {} (rule {})", incident.action == Measure::kWarned ? "warned" : "about", printable(incident.user),
      printable(incident.text), name_of(incident.rule));
  if (!archive_.stuck()) archive_.save([incident](History& history) { history.incidents().record(incident); });
  host_.notify(incident);
}

}  // namespace gpuyard
