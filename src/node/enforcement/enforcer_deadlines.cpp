// The end of a `--time`. Its owner asked for it, so no setting and no exemption bears on it.

#include <unistd.h>

#include <csignal>

#include "base/system.h"
#include "base/text.h"
#include "node/enforcement/enforcer.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr const char* kTimeIsOver = "its --time ran out";

Incident time_incident(const EnvironmentStatus& environment, std::string text) {
  return {.time = wall_now(),
          .rule = Rule::kTime,
          .uid = environment.uid,
          .user = environment.user,
          .job_id = environment.id,
          .text = std::move(text)};
}

bool can_signal(Uid user) { return own_uid() == kRoot || own_uid() == user; }

bool descends_from(Pid pid, std::span<const Pid> ancestors) {
  // Parents that are read at different times could form a ring.
  constexpr int kMostGenerations = 256;
  for (int generation = 0; raw(pid) > 1 && generation < kMostGenerations; ++generation) {
    pid = read_stat(pid).value_or(ProcessStat{}).parent;
    if (std::ranges::count(ancestors, pid) > 0) return true;
  }
  return false;
}

std::string time_warning(const EnvironmentStatus& environment) {
  std::string_view fate = environment.is_run ? "it will be stopped" : "its processes on GPUs will be stopped";
  if (!can_signal(environment.uid)) fate = "it will lose its booking";
  return fmt::format("job {} has {} left of its --time, and then {}", environment.id,
                     duration_text(*environment.time_left), fate);
}

}  // namespace

void Enforcer::watch_deadlines(const Sharing& sharing, Instant now) {
  has_deadlines_ =
      std::ranges::any_of(sharing.environments, [](const EnvironmentStatus& one) { return one.time_left.has_value(); });
  // An extension in the grace calls off the SIGKILL.
  std::erase_if(dying_, [&](const auto& entry) {
    const Incident& cause = entry.second.cause;
    const auto environment = std::ranges::find(sharing.environments, cause.job_id, &EnvironmentStatus::id);
    return cause.rule == Rule::kTime && environment != sharing.environments.end() && environment->time_left > 0s;
  });
  for (const auto& [kind, environment] : deadlines_.advance(sharing.environments, now)) {
    if (kind == Deadlines::Step::Kind::kWarn) {
      announce(sharing, time_incident(*environment, time_warning(*environment)),
               fmt::format("For more, run `gpuyard extend {} 1h`", environment->id));
    } else {
      end_on_time(sharing, *environment, kind);
    }
  }
}

/// The names of a `run`'s processes, those that have booked for themselves too, without the wrappers that report on
/// them.
std::map<ProcessId, std::string> Enforcer::started_by(const Sharing& sharing, const EnvironmentStatus& run) {
  const auto is_inside = [&](Pid pid) { return descends_from(pid, run.holders); };
  std::map<ProcessId, std::string> names;
  for (const EnvironmentStatus& environment : sharing.environments) {
    const bool is_inner = environment.id != run.id;
    if (environment.uid != run.uid ||
        (is_inner && !environment.holders.empty() && std::ranges::none_of(environment.holders, is_inside)))
      continue;
    const auto is_wrapper = [&](Pid pid) {
      return environment.is_run && std::ranges::count(environment.holders, pid) > 0;
    };
    for (const ProcessId member : services_.members(environment.id)) {
      const auto stat = read_stat(member.pid);
      if (!stat || stat->ended() || is_wrapper(member.pid) || (is_inner && !is_inside(member.pid))) continue;
      // A personal daemon may have been started from inside the job.
      const bool is_ours = raw(member.pid) == ::getpid() || raw(stat->parent) == ::getpid();
      if (!is_ours && (stat->name != "signal-witness" || !is_wrapper(stat->parent))) names[member] = stat->name;
    }
  }
  return names;
}

/// A `run`'s whole command. Of any other environment, only what is on a GPU.
std::vector<Offender> Enforcer::working_members(const Sharing& sharing, const EnvironmentStatus& environment) {
  auto names = environment.is_run ? started_by(sharing, environment) : std::map<ProcessId, std::string>{};
  for (const GpuStatus& gpu : sharing.node.gpus) {
    for (const GpuUse& use : gpu.processes) {
      if (use.is_service) {
        names.erase(use.process);
      } else if (!environment.is_run && !use.in_doubt && use.job_id == environment.id && is_fresh(gpu) &&
                 is_alive(use.process)) {
        names[use.process] = use.name;
      }
    }
  }
  std::vector<Offender> members;
  members.reserve(names.size());
  for (const auto& [process, name] : names) members.push_back({process, name, environment.id, environment.eid});
  return members;
}

void Enforcer::end_on_time(const Sharing& sharing, const EnvironmentStatus& environment, Deadlines::Step::Kind stage) {
  using Stage = Deadlines::Step::Kind;
  const Incident cause = time_incident(environment, fmt::format("the --time of job {} ran out", environment.id));
  const auto release = [&](std::string_view more) {
    Incident incident = cause;
    incident.action = Measure::kTookBack;
    incident.text = fmt::format("ended the booking: {}{}", cause.text, more);
    announce(sharing, std::move(incident));
    services_.release(environment.id, kTimeIsOver);
  };
  if (!can_signal(environment.uid)) return release("; the daemon runs without root, so its processes go on");

  const std::vector<Offender> members = working_members(sharing, environment);
  std::vector<Offender> untouched;
  std::ranges::copy_if(members, std::back_inserter(untouched),
                       [&](const Offender& member) { return !dying_.contains(member.process); });
  if (environment.is_run) {
    // What a command starts to clean up after itself has until the end of the grace.
    if (stage != Stage::kEnding) send(sharing, untouched, stage == Stage::kEnd ? SIGTERM : SIGKILL, cause);
    // The wrapper ends the job, with the command's status, unless it is stopped or stuck.
    constexpr Duration kTimeForTheWrapper = 10s;
    if (stage == Stage::kOverdue && members.empty() && -*environment.time_left > time_to_die_ + kTimeForTheWrapper)
      release("");
    return;
  }
  send(sharing, untouched, SIGTERM, cause);
  const auto is_unseen = [&](const Attachment& held) {
    const auto gpu = std::ranges::find(sharing.node.gpus, held.uuid, &GpuStatus::uuid);
    return gpu == sharing.node.gpus.end() || !is_fresh(*gpu);
  };
  if (stage == Stage::kOverdue || (members.empty() && std::ranges::none_of(environment.gpus, is_unseen))) release("");
}

}  // namespace gpuyard
