#pragma once

#include "api/submit_messages.h"
#include "cli/notify/notify_settings.h"
#include "model/report.h"

// Which notices are due. Nothing here touches a file, a clock or the daemon.

namespace gpuyard {

struct DueNotice {
  std::string job;
  NoticeEvent event = NoticeEvent::kEnd;
  bool operator==(const DueNotice&) const = default;
};

/// What the owner of one job or array has been told of. Each list has ids.
struct ToldSoFar {
  std::vector<std::string> warned;
  std::vector<std::string> hung;
  TaskNumbers ended_tasks;
};

void describe(Json& json, ToldSoFar& told);

/// The first hang and the first warning of a running job or task, which it adds to `told`.
std::vector<DueNotice> notices_of_findings(const NotifySettings& settings, const JobReport& running, ToldSoFar& told);
/// The end of a job or an array, or with `each_task`, the ends of its tasks, which it adds to `told`.
std::vector<DueNotice> notices_of_ends(const NotifySettings& settings, const Progress& job, ToldSoFar& told);

/// One printable line, such as `job e17 (lr) on g1 failed: exit 1`.
std::string notice_subject(NoticeEvent event, const JobReport& job);

}  // namespace gpuyard
