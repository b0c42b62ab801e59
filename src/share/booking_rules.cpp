#include <map>
#include <ranges>

#include "base/text.h"
#include "share/rules.h"

namespace gpuyard {
namespace {

struct HeldCard {
  const EnvironmentStatus* environment;
  const Attachment* gpu;
  Bytes size;
};

Bytes booked_size(const Sharing& sharing, const Attachment& held) {
  const auto gpu = std::ranges::find(sharing.node.gpus, held.uuid, &GpuStatus::uuid);
  return held.fraction.value_or(gpu == sharing.node.gpus.end() ? Bytes{} : gpu->memory_limit.value_or(Bytes{})) -
         held.lent;
}

/// Takes the newest cards that are over the number out of `held`, which is newest first. A card is as old as the
/// user's oldest booking of it.
std::vector<HeldCard> take_newest_cards(std::vector<HeldCard>& held, std::size_t most, std::size_t& cards) {
  std::vector<std::string_view> oldest_first;
  for (const HeldCard& one : std::views::reverse(held)) {
    if (std::ranges::count(oldest_first, one.gpu->uuid) == 0) oldest_first.emplace_back(one.gpu->uuid);
  }
  cards = oldest_first.size();
  oldest_first.resize(std::min(cards, most));
  const auto goes = [&](const HeldCard& one) { return std::ranges::count(oldest_first, one.gpu->uuid) == 0; };
  std::vector<HeldCard> taken;
  std::ranges::copy_if(held, std::back_inserter(taken), goes);
  std::erase_if(held, goes);
  return taken;
}

void check_holdings(Inspection& inspection, std::vector<HeldCard> held, const Quota& quota) {
  std::ranges::stable_sort(held, std::greater{}, [](const HeldCard& one) { return one.gpu->since; });
  const EnvironmentStatus& any = *held.front().environment;
  Bytes total;
  for (const HeldCard& one : held) total += one.size;
  std::size_t cards = 0;
  std::vector<HeldCard> excess = take_newest_cards(held, quota.max_gpus.value_or(held.size()), cards);
  const bool too_many = !excess.empty();
  std::vector<Bytes> sizes;
  Bytes kept;
  for (const HeldCard& one : held) kept += sizes.emplace_back(one.size);
  for (const std::size_t at : fewest_newest(sizes, kept - quota.max_gpu_memory.value_or(kept)))
    excess.push_back(held[at]);
  if (excess.empty()) return;

  Breach breach{.rule = Rule::kQuota,
                .stops = inspection.rules.policy.quota == Strictness::kStop,
                .uid = any.uid,
                .user = any.user,
                .reason = too_many ? fmt::format("{} holds {}, and the quota is {}", printable(any.user),
                                                 counted(cards, "GPU"), *quota.max_gpus)
                                   : fmt::format("{} holds {} of GPU memory, and the quota is {}", printable(any.user),
                                                 size_text(total), asked_size_text(*quota.max_gpu_memory)),
                .remedy = "Give some up with `gpuyard detach` or `gpuyard release ID`",
                .used = cards,
                .limit = quota.max_gpus.value_or(cards)};
  for (const HeldCard& one : excess) inspection.take_back(breach, *one.environment, one.gpu->uuid, true);
  if (!breach.to_take_back.empty()) inspection.add(std::move(breach));
}

/// True if the booking is over its time.
bool check_length(Inspection& inspection, const EnvironmentStatus& environment, const Quota& quota) {
  if (!quota.max_time || environment.booked_for <= quota.max_time) return false;
  Breach breach = breach_by(environment, Rule::kQuota, inspection.rules.policy.quota);
  breach.reason = fmt::format("job {} has held its GPUs for {}, and the quota is {}", environment.id,
                              duration_text(*environment.booked_for), duration_text(*quota.max_time));
  breach.remedy = "Save your work, end the job, and book again";
  for (const Attachment& held : environment.gpus) inspection.take_back(breach, environment, held.uuid, true);
  if (!breach.to_take_back.empty()) inspection.add(std::move(breach));
  return true;
}

/// Only when all of its GPUs are idle: a program at work on one may well keep its data on another.
void check_idleness(Inspection& inspection, const EnvironmentStatus& environment) {
  const Rulebook& rules = inspection.rules;
  const auto excuses = [&](const GpuUse& use) {
    if (use.job_id == environment.id) return rules.spares_program(use);
    const bool is_idle = use.utilization_percent && *use.utilization_percent == 0;
    return !use.job_id && use.uid == environment.uid && !use.is_service && (!is_idle || rules.spares_program(use));
  };
  Duration shortest = Duration::max();
  for (const Attachment& held : environment.gpus) {
    if (!held.idle || *held.idle < rules.policy.idle_after) return;
    const GpuStatus* gpu = inspection.fresh_gpu(held.uuid);
    if (gpu == nullptr || std::ranges::any_of(gpu->processes, excuses)) return;
    shortest = std::min(shortest, *held.idle);
  }
  Breach breach = breach_by(environment, Rule::kIdle, rules.policy.idle);
  breach.reason = fmt::format("job {} has left its {} idle for {}", environment.id,
                              environment.gpus.size() == 1 ? "GPU" : "GPUs", duration_text(shortest));
  breach.remedy = fmt::format("If you are done, run `gpuyard release {}`", environment.id);
  // An idle notebook may hold a day's work. Whether it may stay on a GPU that it has lost is for env_devices to say.
  for (const Attachment& held : environment.gpus) inspection.take_back(breach, environment, held.uuid, false);
  inspection.add(std::move(breach));
}

}  // namespace

void check_bookings(Inspection& inspection) {
  const Rulebook& rules = inspection.rules;
  // Slurm has granted the GPUs that are booked inside its jobs, and has limits of its own.
  std::map<Uid, std::vector<const EnvironmentStatus*>> by_owner;
  for (const EnvironmentStatus& environment : inspection.sharing.environments) {
    if (!environment.gpus.empty() && !environment.slurm_job && !rules.spares_user(environment.uid))
      by_owner[environment.uid].push_back(&environment);
  }
  for (const auto& [uid, environments] : by_owner) {
    const auto quota = rules.policy.quota == Strictness::kOff ? std::nullopt : rules.quota(uid);
    if (!quota) continue;
    std::vector<HeldCard> held;
    for (const EnvironmentStatus* environment : environments) {
      if (check_length(inspection, *environment, *quota)) continue;
      for (const Attachment& gpu : environment->gpus)
        held.push_back({environment, &gpu, booked_size(inspection.sharing, gpu)});
    }
    if (!held.empty()) check_holdings(inspection, std::move(held), *quota);
  }
  if (rules.policy.idle == Strictness::kOff) return;
  for (const auto& [uid, environments] : by_owner) {
    for (const EnvironmentStatus* environment : environments) check_idleness(inspection, *environment);
  }
}

}  // namespace gpuyard
