#include "node/enforcement/enforcer.h"

#include "base/text.h"
#include "node/enforcement/orders.h"

namespace gpuyard {
namespace {

Incident incident_of(const Sharing& sharing, const Breach& breach) {
  return {.time = sharing.node.time,
          .rule = breach.rule,
          .uid = breach.uid,
          .user = breach.user,
          .job_id = breach.job_id,
          .gpu = breach.gpu,
          .pids = pids_of(breach.offenders),
          .text = breach.reason};
}

Action warning_of(const Sharing& sharing, const Breach& breach, Duration grace) {
  Incident incident = incident_of(sharing, breach);
  if (const std::string consequence = consequence_text(breach); !consequence.empty())
    incident.text += fmt::format("; if that lasts {}, {}", duration_text(grace), consequence);
  if (breach.stops && !breach.hindrance.empty()) incident.text += "; " + breach.hindrance;
  // A quota is the user's, so the warning goes to the first job that would pay for it.
  if (!incident.job_id && !breach.to_take_back.empty()) incident.job_id = breach.to_take_back.front().job_id;
  return {std::move(incident), breach.remedy};
}

Action notice_to_holder(const Sharing& sharing, const Breach& breach, const HeldGpu& holder) {
  return {{.time = sharing.node.time,
           .rule = breach.rule,
           .action = Measure::kToldHolder,
           .uid = holder.uid,
           .user = holder.user,
           .job_id = holder.job_id,
           .gpu = holder.gpu,
           .text = fmt::format("job {} shares GPU {} with a process that has no booking: {} of {}", holder.job_id,
                               holder.gpu, processes_text(breach.offenders), printable(breach.user))}};
}

}  // namespace

Enforcer::Enforcer(const Host& host, const Users& users, const Environments& environments, const Policy& policy,
                   bool personal)
    : host_(host),
      users_(users),
      environments_(environments),
      policy_(policy),
      personal_(personal),
      exemptions_(host, users, policy_),
      escalation_(policy_.grace),
      terminations_(std::max<Duration>(policy_.grace, 1s)),
      time_limits_(host, environments, terminations_) {}

void Enforcer::follow_policy() {
  exemptions_.follow_policy();
  escalation_.set_grace(policy_.grace);
  terminations_.set_grace(std::max<Duration>(policy_.grace, 1s));
}

Rulebook Enforcer::rulebook() const {
  // A process whose variables have not been read yet may turn out to be in a job.
  const auto spares_process = [this](const GpuUse& use) {
    return (!use.job_id && environments_.processes().is_stranger(use.process)) || exemptions_.spares_program(use);
  };
  return {.policy = policy_,
          .spares_user = std::bind_front(&Exemptions::spares_user, &exemptions_),
          .spares_program = spares_process,
          .quota = std::bind_front(&Users::quota_of, &users_),
          .daemon = host_.facts().uid,
          .only_booked = personal_,
          .dying = terminations_.processes()};
}

Actions Enforcer::patrol(const Sharing& sharing, Instant now, bool sampled) {
  Actions actions;
  terminations_.follow_up(sharing, *host_.processes(), now, actions);
  time_limits_.patrol(sharing, now, actions);
  if (!sampled) return actions;
  const std::vector<Breach> breaches = find_breaches(sharing, rulebook());
  for (const auto& [kind, breach, holder] : escalation_.advance(breaches, now)) {
    if (kind == Escalation::Step::Kind::kWarn) actions.push_back(warning_of(sharing, *breach, policy_.grace));
    if (kind == Escalation::Step::Kind::kTellHolder) actions.push_back(notice_to_holder(sharing, *breach, *holder));
    if (kind == Escalation::Step::Kind::kStop) stop(sharing, *breach, now, true, actions);
  }
  return actions;
}

void Enforcer::stop(const Sharing& sharing, const Breach& breach, Instant now, bool with_signals, Actions& actions) {
  std::map<std::optional<std::string>, std::vector<Offender>> by_job;
  for (const Offender& offender : breach.to_stop) {
    if (with_signals) by_job[offender.job_id ? offender.job_id : breach.job_id].push_back(offender);
  }
  for (const auto& [job, processes] : by_job) {
    Incident cause = incident_of(sharing, breach);
    cause.job_id = job;
    terminations_.signal(Measure::kTerminated, processes, cause, now, actions);
  }
  for (const HeldGpu& held : breach.to_take_back) {
    Incident incident = incident_of(sharing, breach);
    incident.action = Measure::kTookBack;
    incident.job_id = held.job_id;
    incident.gpu = held.gpu;
    incident.text = fmt::format("took GPU {} back from job {}: {}", held.gpu, held.job_id, breach.reason);
    if (!breach.hindrance.empty()) incident.text += "; " + breach.hindrance;
    actions.push_back(
        {.incident = std::move(incident), .change = BookingChange{.job_id = held.job_id, .detach = {held.uuid}}});
  }
}

Enforcer::Verdict Enforcer::decide(const Sharing& sharing, Instant now, Uid caller, const EnforceRequest& request) {
  Enforced enforced = judge_on_request(sharing, rulebook(), users_, caller, request);
  if (request.dry_run) return {std::move(enforced)};
  return order(sharing, now, caller, std::move(enforced), request.terminate);
}

Enforcer::Verdict Enforcer::decide(const Sharing& sharing, Instant now, Uid caller, const ExecuteRequest& request) {
  return order(sharing, now, caller, check_orders(sharing, rulebook(), caller, request), request.terminate);
}

Enforcer::Verdict Enforcer::order(const Sharing& sharing, Instant now, Uid caller, Enforced enforced,
                                  bool with_signals) {
  const std::string asker = printable(users_.account_of(caller).user);
  Actions actions;
  for (Breach breach : enforced.breaches) {
    breach.reason = breach.rule == Rule::kRequest ? fmt::format("{} asked for it with `usage execute`", asker)
                                                  : fmt::format("{} ({} ran `enforce`)", breach.reason, asker);
    stop(sharing, breach, now, with_signals, actions);
  }
  return {std::move(enforced), std::move(actions)};
}

}  // namespace gpuyard
