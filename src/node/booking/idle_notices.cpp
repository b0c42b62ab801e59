#include "node/booking/idle_notices.h"

#include "base/text.h"
#include "share/refusal.h"

namespace gpuyard {

Actions IdleNotices::due(const std::map<std::string, Waiter>& waiting_for, const Sharing& sharing, Instant now) {
  constexpr Duration kBetweenReminders = 24h;
  std::erase_if(told_, [&](const auto& entry) { return now - entry.second >= kBetweenReminders; });
  Actions notices;
  for (const auto& [job_id, waiter] : waiting_for) {
    const auto idle = std::ranges::find(sharing.environments, job_id, &EnvironmentStatus::id);
    if (idle == sharing.environments.end() || idle->gpus.empty()) continue;
    const std::optional<Duration> idle_for = std::ranges::min(idle->gpus, {}, &Attachment::idle).idle;
    if (!idle_for || !told_.try_emplace({job_id, waiter.asker.uid}, now).second) continue;
    std::string who = "another user";
    if (!privacy_.enabled || waiter.asker.uid == idle->uid)
      who = printable(waiter.name.empty() ? waiter.asker.user : fmt::format("{} ({})", waiter.asker.user, waiter.name));
    const std::string text =
        fmt::format("{} is waiting for {}, and job {} has left its {} idle for {}", who, demand_text(waiter.demand),
                    job_id, idle->gpus.size() == 1 ? "GPU" : "GPUs", duration_text(*idle_for));
    notices.push_back(
        {{.time = sharing.node.time,
          .rule = Rule::kQueue,
          .action = Measure::kToldHolder,
          .uid = idle->uid,
          .user = idle->user,
          .job_id = job_id,
          .text = text},
         fmt::format("If you are done, run `gpuyard {} {}`", idle->is_run ? "cancel" : "release", job_id)});
  }
  return notices;
}

}  // namespace gpuyard
