#include "node/enforcement/orders.h"

#include "base/text.h"

namespace gpuyard {
namespace {

bool may_act_on(Uid caller, Uid owner) { return caller == kRoot || caller == owner; }

std::vector<Breach> breaches_within_reach(const Sharing& sharing, const Rulebook& rules, Uid caller) {
  std::vector<Breach> breaches = find_breaches(sharing, rules);
  std::erase_if(breaches, [&](const Breach& breach) { return !may_act_on(caller, breach.uid); });
  return breaches;
}

void order_termination(const Inspection& inspection, Uid caller, const ExecuteRequest::Termination& order,
                       Enforced& enforced) {
  const auto has_pid = [&](const GpuUse& use) { return use.process.pid == order.pid; };
  const auto& gpus = inspection.sharing.node.gpus;
  const auto gpu = std::ranges::find_if(
      gpus, [&](const GpuStatus& one) { return is_fresh(one) && std::ranges::any_of(one.processes, has_pid); });
  const auto left_alone = [&](std::vector<std::string>& list, std::string_view why) {
    list.push_back(fmt::format("process {} is left alone: {}", raw(order.pid), why));
  };
  if (gpu == gpus.end()) return left_alone(enforced.skipped, "no fresh reading shows it on a GPU");
  const GpuUse& use = *std::ranges::find_if(gpu->processes, has_pid);
  if (!may_act_on(caller, use.uid)) return left_alone(enforced.refused, "only its owner or root may stop it");
  if (const std::string why = inspection.immunity(use); !why.empty()) return left_alone(enforced.refused, why);
  if (std::ranges::count(inspection.suspects(*gpu), &use) == 0)
    return left_alone(enforced.skipped, "it is exempt, or is being stopped already");
  const Offender offender = inspection.offender(use);
  if (order.eid && order.eid != offender.eid && order.eid != offender.job_id)
    return left_alone(enforced.skipped, fmt::format("it is not in environment {}", quote(*order.eid)));
  enforced.breaches.push_back({.stops = true,
                               .uid = use.uid,
                               .user = use.user,
                               .job_id = offender.job_id,
                               .offenders = {offender},
                               .to_stop = {offender}});
}

void order_detachment(const Inspection& inspection, Uid caller, const ExecuteRequest::Detachment& order,
                      Enforced& enforced) {
  std::vector<const EnvironmentStatus*> named;
  for (const EnvironmentStatus& one : inspection.sharing.environments) {
    // In a snapshot, an environment whose eid an older one has goes by its job's id.
    if ((one.eid == order.eid || one.id == order.eid) && one.uid == order.uid.value_or(one.uid) &&
        std::ranges::count(one.gpus, order.index, &Attachment::index) > 0)
      named.push_back(&one);
  }
  const auto left_alone = [&](std::vector<std::string>& list, std::string_view why) {
    list.push_back(fmt::format("environment {} is not detached from GPU {}: {}", quote(order.eid), order.index, why));
  };
  if (named.empty()) return left_alone(enforced.skipped, "it does not hold it");
  std::erase_if(named, [&](const EnvironmentStatus* one) { return !may_act_on(caller, one->uid); });
  if (named.empty()) return left_alone(enforced.refused, "only its owner or root may change it");
  if (named.size() > 1) return left_alone(enforced.refused, "several users have one of that name, so give its uid");
  const EnvironmentStatus& environment = *named.front();
  if (inspection.rules.spares_user(environment.uid)) return left_alone(enforced.skipped, "its owner is exempt");
  Breach& breach = enforced.breaches.emplace_back(breach_by(environment, Rule::kRequest, Strictness::kStop));
  for (const Attachment& held : environment.gpus) {
    if (held.index != order.index) continue;
    breach.to_take_back.push_back({environment.id, environment.eid, environment.uid, environment.user, held.uuid,
                                   gpu_label(held.index, held.mig_slot)});
  }
}

}  // namespace

Enforced judge_on_request(const Sharing& sharing, const Rulebook& own, const Users& users, Uid caller,
                          const EnforceRequest& request) {
  const auto stop_if = [](bool wanted) { return wanted ? Strictness::kStop : Strictness::kOff; };
  Rulebook asked = own;
  asked.policy = {.non_env_processes = stop_if(request.non_env_processes),
                  .env_devices = stop_if(request.env_devices),
                  .env_memory = stop_if(request.env_memory),
                  .quota = Strictness::kStop,
                  .idle = Strictness::kOff};
  asked.only_booked = own.only_booked && !request.non_env_processes;
  asked.quota = [&](Uid user) -> std::optional<Quota> {
    const Account& account = users.account_of(user);
    if (!account.known) return std::nullopt;
    const auto named = std::ranges::find(request.max_devices_for, account.user, &EnforceRequest::UserLimit::user);
    return Quota{.max_gpus = named == request.max_devices_for.end() ? request.max_devices : named->gpus};
  };

  Enforced enforced{.breaches = breaches_within_reach(sharing, asked, caller), .grace = own.policy.grace};
  for (const GpuStatus& gpu : sharing.node.gpus) {
    if (!is_fresh(gpu))
      enforced.skipped.push_back(fmt::format("GPU {} has no fresh reading, so it is left alone", label_of(gpu)));
  }
  if (sharing.node.driver.problem) enforced.skipped.push_back(*sharing.node.driver.problem);
  for (const Breach& breach : enforced.breaches) {
    if (!breach.hindrance.empty())
      enforced.refused.push_back(fmt::format("{}, but {}", breach.reason, breach.hindrance));
  }
  if (request.dry_run) enforced.by_own_rules = breaches_within_reach(sharing, own, caller);
  return enforced;
}

Enforced check_orders(const Sharing& sharing, const Rulebook& rules, Uid caller, const ExecuteRequest& request) {
  const Inspection inspection{sharing, rules};
  Enforced enforced;
  for (const auto& order : request.processes) order_termination(inspection, caller, order, enforced);
  for (const auto& order : request.detachments) order_detachment(inspection, caller, order, enforced);
  return enforced;
}

}  // namespace gpuyard
