#include "node/enforcement/enforcer.h"

#include <climits>
#include <csignal>

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "node/enforcement/signals.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

/// A path is compared with the file that the process runs, and a bare name with what the process calls itself.
bool runs_program(const GpuUse& use, const std::string& program) {
  constexpr std::size_t kLongestProcessName = 15;
  if (!program.starts_with('/')) return use.name == program.substr(0, kLongestProcessName);
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = ::readlink(proc_path(use.process.pid, "exe").c_str(), buffer.data(), buffer.size());
  const std::string_view path{buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
  // An upgrade replaces the file under a running program.
  return path == program || path == program + " (deleted)";
}

std::vector<Pid> pids_of(std::span<const Offender> processes) {
  std::vector<Pid> pids;
  pids.reserve(processes.size());
  for (const Offender& one : processes) pids.push_back(one.process.pid);
  return pids;
}

/// Its holders, or once they have left, what it still has on GPUs.
std::vector<Pid> pids_near_owner(const Sharing& sharing, const EnvironmentStatus& environment) {
  if (!environment.holders.empty()) return environment.holders;
  std::vector<Pid> pids;
  for (const GpuStatus& gpu : sharing.node.gpus) {
    for (const GpuUse& use : gpu.processes) {
      if (use.job_id == environment.id) pids.push_back(use.process.pid);
    }
  }
  return pids;
}

bool is_on_a_gpu(const Sharing& sharing, ProcessId process) {
  return std::ranges::any_of(sharing.node.gpus, [&](const GpuStatus& gpu) {
    return std::ranges::count(gpu.processes, process, &GpuUse::process) > 0;
  });
}

}  // namespace

Incident incident_of(const Breach& breach) {
  return {.time = wall_now(),
          .rule = breach.rule,
          .uid = breach.uid,
          .user = breach.user,
          .job_id = breach.job_id,
          .gpu = breach.gpu,
          .pids = pids_of(breach.offenders),
          .text = breach.reason};
}

Enforcer::Enforcer(Policy policy, bool personal, Services services)
    : policy_(std::move(policy)),
      personal_(personal),
      services_(std::move(services)),
      time_to_die_(std::max<Duration>(policy_.grace, 1s)),
      escalation_(policy_.grace),
      deadlines_(time_to_die_),
      notifier_(policy_.notify),
      exempt_programs_(policy_.exempt_programs.begin(), policy_.exempt_programs.end()) {
  follow_exempt_links();
  if (!personal_ && own_uid() != kRoot) {
    say("running without root: other users' processes cannot be stopped, nor their terminals written to. They are "
        "warned in their jobs' reports, in `gpuyard enforce --log` and through [enforce] notify");
  }
}

bool Enforcer::spares(Uid user) {
  if (policy_.exempt_users.empty() && policy_.exempt_groups.empty()) return false;
  const Account& account = services_.account(user);
  const auto is_user = [&](const std::string& name) {
    return name == account.user || name == std::to_string(raw(user));
  };
  const auto is_group = [&](const std::string& name) {
    return std::ranges::count(account.groups, name) + std::ranges::count(account.group_numbers, name) > 0;
  };
  // Until the directory answers, anyone may be exempt.
  return !account.known || std::ranges::any_of(policy_.exempt_users, is_user) ||
         std::ranges::any_of(policy_.exempt_groups, is_group);
}

/// The kernel names the file that a process runs, not the link by which it was started. An upgrade may move the link
/// while the old version runs on, so earlier targets stay.
void Enforcer::follow_exempt_links() {
  for (const std::string& program : policy_.exempt_programs) {
    std::array<char, PATH_MAX> target{};
    if (program.starts_with('/') && ::realpath(program.c_str(), target.data()) != nullptr)
      exempt_programs_.insert(target.data());
  }
}

Rulebook Enforcer::rulebook() {
  follow_exempt_links();
  Rulebook rules{.policy = policy_,
                 .spares_user = [this](Uid user) { return spares(user); },
                 .spares_program =
                     [this](const GpuUse& use) {
                       return std::ranges::any_of(exempt_programs_,
                                                  [&](const std::string& name) { return runs_program(use, name); });
                     },
                 .quota = services_.quota,
                 .daemon = own_uid(),
                 .only_booked = personal_};
  for (const auto& [process, dying] : dying_) rules.dying.insert(process);
  return rules;
}

void Enforcer::patrol() {
  if (dying_.empty() && !services_.anything_to_watch()) {
    escalation_.advance({}, instant_now());
    return;
  }
  const Instant now = instant_now();
  const Sharing sharing = services_.sharing();
  follow_up(sharing, now);
  const std::vector<Breach> breaches = find_breaches(sharing, rulebook());
  for (const auto& [kind, breach, holder] : escalation_.advance(breaches, now)) {
    if (kind == Escalation::Step::Kind::kWarn) warn(sharing, *breach);
    if (kind == Escalation::Step::Kind::kTellHolder) tell_holder(sharing, *breach, *holder);
    if (kind == Escalation::Step::Kind::kStop) stop(sharing, *breach);
  }
}

void Enforcer::keep_time() {
  const Instant now = instant_now();
  notifier_.tend(now);
  if ((has_deadlines_ || !dying_.empty()) && now - last_look_ > 500ms) follow_up(services_.sharing(), now);
}

void Enforcer::follow_up(const Sharing& sharing, Instant now) {
  last_look_ = now;
  watch_deadlines(sharing, now);
  // The driver goes on listing a process for a moment after its end.
  std::erase_if(dying_,
                [&](const auto& entry) { return !is_on_a_gpu(sharing, entry.first) && !is_alive(entry.first); });
  // Those of one stop are killed and recorded together.
  std::map<std::pair<WallTime, std::string>, std::vector<Offender>> overdue;
  for (auto& [process, dying] : dying_) {
    if (dying.kill_at && now >= *dying.kill_at) overdue[{dying.cause.time, dying.cause.text}].push_back(dying.offender);
  }
  for (const auto& [cause, processes] : overdue)
    send(sharing, processes, SIGKILL, Incident{dying_.at(processes.front().process).cause});
}

void Enforcer::warn(const Sharing& sharing, const Breach& breach) {
  Incident incident = incident_of(breach);
  if (const std::string consequence = consequence_text(breach); !consequence.empty())
    incident.text += fmt::format("; if that lasts {}, {}", duration_text(policy_.grace), consequence);
  if (breach.stops && !breach.hindrance.empty()) incident.text += "; " + breach.hindrance;
  // A quota is the user's: the warning goes to the first job that would pay for it.
  if (!incident.job_id && !breach.to_take_back.empty()) incident.job_id = breach.to_take_back.front().job_id;
  announce(sharing, std::move(incident), breach.remedy);
}

void Enforcer::tell_holder(const Sharing& sharing, const Breach& breach, const HeldGpu& holder) {
  announce(sharing, {.time = wall_now(),
                     .rule = breach.rule,
                     .action = Measure::kToldHolder,
                     .uid = holder.uid,
                     .user = holder.user,
                     .job_id = holder.job_id,
                     .gpu = holder.gpu,
                     .text = fmt::format("job {} has an intruder on GPU {}: {} of {}", holder.job_id, holder.gpu,
                                         processes_text(breach.offenders), printable(breach.user))});
}

std::vector<std::string> Enforcer::stop(const Sharing& sharing, const Breach& breach, bool with_signals) {
  const Incident cause = incident_of(breach);
  std::map<std::optional<std::string>, std::vector<Offender>> by_job;
  for (const Offender& offender : breach.to_stop) {
    if (with_signals && !dying_.contains(offender.process))
      by_job[offender.job_id ? offender.job_id : breach.job_id].push_back(offender);
  }
  std::vector<std::string> failures;
  for (const auto& [job, processes] : by_job) {
    Incident of_job = cause;
    of_job.job_id = job;
    std::ranges::move(send(sharing, processes, SIGTERM, of_job), std::back_inserter(failures));
  }
  for (const HeldGpu& held : breach.to_take_back) {
    Incident incident = cause;
    incident.action = Measure::kTookBack;
    incident.job_id = held.job_id;
    incident.gpu = held.gpu;
    incident.text = fmt::format("took GPU {} back from job {}: {}", held.gpu, held.job_id, breach.reason);
    if (!breach.hindrance.empty()) incident.text += "; " + breach.hindrance;
    announce(sharing, std::move(incident));
    services_.take_back(held.job_id, held.uuid);
  }
  return failures;
}

std::vector<std::string> Enforcer::send(const Sharing& sharing, std::span<const Offender> processes, int signal,
                                        const Incident& cause) {
  std::vector<Offender> reached;
  std::vector<std::string> failures;
  // A process's terminal cannot be found once it has gone.
  Terminals terminals;
  terminals.add(pids_of(processes));
  const Instant kill_at = instant_now() + time_to_die_;
  for (const Offender& one : processes) {
    const Result<bool> sent = signal_process(one.process, signal);
    if (!sent) failures.push_back(sent.error().message);
    if (sent && *sent) reached.push_back(one);
    dying_[one.process] = {one, cause, sent && signal == SIGTERM ? std::optional{kill_at} : std::nullopt};
  }
  const auto tell = [&](Measure action, std::span<const Offender> those, const std::string& text) {
    Incident incident = cause;
    incident.time = wall_now();
    incident.action = action;
    incident.pids = pids_of(those);
    incident.text = fmt::format("{}: {}", text, cause.text);
    announce(sharing, std::move(incident), "", terminals);
  };
  if (!reached.empty()) {
    tell(signal == SIGTERM ? Measure::kTerminated : Measure::kKilled, reached,
         fmt::format("sent {} to {}", signal_name(signal), processes_text(reached)));
  }
  if (!failures.empty()) tell(Measure::kFailed, processes, failures.front());
  return failures;
}

void Enforcer::announce(const Sharing& sharing, Incident incident, std::string_view remedy, Terminals terminals) {
  terminals.add(incident.pids);
  const auto environment = std::ranges::find(sharing.environments, incident.job_id, &EnvironmentStatus::id);
  if (environment != sharing.environments.end()) terminals.add(pids_near_owner(sharing, *environment));
  incident.on_terminal =
      terminals.tell(incident.uid, fmt::format("{}{}.{}", incident.action == Measure::kWarned ? "warning: " : "",
                                               incident.text, remedy.empty() ? "" : fmt::format(" {}.", remedy)));
  const bool out_of_reach = !incident.on_terminal && own_uid() != kRoot && own_uid() != incident.uid;
  if (out_of_reach) incident.text += " (not shown on a terminal: the daemon runs without root)";
  if (incident.job_id) services_.note(*incident.job_id, name_of(incident.action), incident.text);
  say("{}, {} {}: {}", name_of(incident.rule), printable(incident.user), name_of(incident.action),
      printable(incident.text));
  services_.record(incident);
  notifier_.notify(incident, instant_now());
}

}  // namespace gpuyard
