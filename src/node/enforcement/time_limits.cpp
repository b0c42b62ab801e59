#include "node/enforcement/time_limits.h"

#include "share/inspection.h"

namespace gpuyard {
namespace {

Incident time_incident(const Sharing& sharing, const EnvironmentStatus& environment, std::string text) {
  return {.time = sharing.node.time,
          .rule = Rule::kTime,
          .uid = environment.uid,
          .user = environment.user,
          .job_id = environment.id,
          .text = std::move(text)};
}

bool has_fresh_readings(const Sharing& sharing, const EnvironmentStatus& environment) {
  return std::ranges::all_of(environment.gpus, [&](const Attachment& held) {
    const auto gpu = std::ranges::find(sharing.node.gpus, held.uuid, &GpuStatus::uuid);
    return gpu != sharing.node.gpus.end() && is_fresh(*gpu);
  });
}

}  // namespace

void TimeLimits::patrol(const Sharing& sharing, Instant now, Actions& actions) {
  for (const auto& [stage, environment] : deadlines_.advance(sharing.environments, now)) {
    if (stage != Deadlines::Step::Kind::kWarn) {
      end(sharing, *environment, stage, now, actions);
      continue;
    }
    std::string_view fate = environment->is_run ? "it will be stopped" : "the processes on its GPUs will be stopped";
    if (!host_.has_power_over(environment->uid)) fate = "it will lose its booking";
    const std::string text = fmt::format("job {} has {} left of its --time, and then {}", environment->id,
                                         duration_text(*environment->time_left), fate);
    actions.push_back({time_incident(sharing, *environment, text),
                       fmt::format("For more, run `gpuyard extend {} 1h`", environment->id)});
  }
}

void TimeLimits::end(const Sharing& sharing, const EnvironmentStatus& environment, Deadlines::Step::Kind stage,
                     Instant now, Actions& actions) {
  using Stage = Deadlines::Step::Kind;
  const Incident cause =
      time_incident(sharing, environment, fmt::format("the --time of job {} ran out", environment.id));
  const auto release = [&](std::string_view more) {
    Action action{.incident = cause,
                  .change = BookingChange{.job_id = environment.id, .release = "its --time ran out"}};
    action.incident.action = Measure::kTookBack;
    action.incident.text = fmt::format("ended the booking: {}{}", cause.text, more);
    actions.push_back(std::move(action));
  };
  if (!host_.has_power_over(environment.uid)) return release("; the daemon runs without root, so its processes go on");
  const std::vector<Offender> processes = processes_to_stop(sharing, environment);
  if (!environment.is_run) {
    terminations_.signal(Measure::kTerminated, processes, cause, now, actions);
    if (stage == Stage::kOverdue || (processes.empty() && has_fresh_readings(sharing, environment))) release("");
    return;
  }
  // What a command starts in order to clean up after itself has until the end of the grace.
  if (stage != Stage::kEnding)
    terminations_.signal(stage == Stage::kEnd ? Measure::kTerminated : Measure::kKilled, processes, cause, now,
                         actions);
  if (!processes.empty()) return;
  // The wrapper ends the job, with the command's status, unless it is stopped or stuck, or has left spared processes.
  constexpr Duration kTimeForTheWrapper = 10s;
  const bool is_late = stage == Stage::kOverdue && -*environment.time_left > terminations_.grace() + kTimeForTheWrapper;
  const bool only_spared_are_left = environments_.with_id(environment.id)->phase() == Environment::Phase::kLeftovers;
  if (is_late || (only_spared_are_left && has_fresh_readings(sharing, environment))) release("");
}

/// The job, and those that were started inside it in its own session, at any depth. One in a pane of a tmux server that
/// the job has started merely descends from it.
std::vector<const Environment*> TimeLimits::family_of(const Environment& run) const {
  std::vector<const Environment*> family{&run};
  // A parent is older than its children, and so comes first.
  for (const auto& [key, environment] : environments_.all()) {
    const auto is_parent = [&](const Environment* other) { return other->job().id == environment.booking().parent; };
    // An activation in a shell is a booking of its own, while one in a run's command is part of that command.
    const bool is_part = environment.state().session == run.state().session &&
                         (run.booking().is_run() || environment.booking().is_run());
    if (environment.job().uid == run.job().uid && is_part && std::ranges::any_of(family, is_parent))
      family.push_back(&environment);
  }
  return family;
}

/// By their names. The wrappers are left out, since they report on the rest.
std::map<ProcessId, std::string> TimeLimits::in_session_of_command(const Environment& run) const {
  const ProcessReader& reader = *host_.processes();
  std::set<Pid> sessions{run.state().session};
  for (const ProcessId process : {run.state().command, run.booking().wrapper}) {
    if (const auto found = reader.process(process.pid); found && found->id == process) sessions.insert(found->session);
  }
  std::map<ProcessId, std::string> names;
  for (const Environment* environment : family_of(run)) {
    for (const Process& member : environments_.living_members(*environment)) {
      if (sessions.contains(member.session) && !environment->booking().is_signal_witness(member))
        names[member.id] = member.name;
    }
  }
  return names;
}

/// The processes on its GPUs that are its own or of a job inside it; and for a run, those in its command's session.
/// That spares a server that the command has started, such as tmux's, and the other jobs in that.
std::vector<Offender> TimeLimits::processes_to_stop(const Sharing& sharing,
                                                    const EnvironmentStatus& environment) const {
  const Environment& live = *environments_.with_id(environment.id);
  auto names = environment.is_run ? in_session_of_command(live) : std::map<ProcessId, std::string>{};
  const std::vector<const Environment*> family = family_of(live);
  for (const GpuStatus& gpu : sharing.node.gpus) {
    const bool is_its_gpu = std::ranges::count(environment.gpus, gpu.uuid, &Attachment::uuid) > 0;
    for (const GpuUse& use : gpu.processes) {
      const bool is_in_family =
          std::ranges::any_of(family, [&](const Environment* one) { return one->job().id == use.job_id; });
      if (use.is_service) {
        names.erase(use.process);
      } else if (is_its_gpu && is_in_family && !use.in_doubt && is_fresh(gpu) &&
                 host_.processes()->is_alive(use.process)) {
        names[use.process] = use.name;
      }
    }
  }
  std::vector<Offender> processes;
  processes.reserve(names.size());
  for (const auto& [process, name] : names) {
    const Job* job = environments_.job_of(process.pid);
    processes.push_back({process, name, job != nullptr ? job->id : environment.id, environment.eid});
  }
  return processes;
}

}  // namespace gpuyard
