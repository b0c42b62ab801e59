#include "share/deadlines.h"

namespace gpuyard {

std::vector<Deadlines::Step> Deadlines::advance(std::span<const EnvironmentStatus> environments, Instant now) {
  constexpr Duration kLongestNotice = 10min;
  // `time_left` and `now` are not from quite the same instant.
  constexpr Duration kSlack = 500ms;
  std::vector<Step> steps;
  auto before = std::exchange(by_job_, {});
  for (const EnvironmentStatus& environment : environments) {
    if (!environment.time_left) continue;
    const Duration left = *environment.time_left;
    const auto known = before.find(environment.id);
    Deadline& deadline = by_job_[environment.id];
    if (known == before.end() || (left > 0s && now + left > known->second.at + kSlack)) {
      deadline.notice = std::min(kLongestNotice, left / 2);
    } else {
      deadline = known->second;
    }
    deadline.at = now + left;
    if (deadline.ended) {
      steps.push_back({now - *deadline.ended < grace_ ? Step::Kind::kEnding : Step::Kind::kOverdue, &environment});
    } else if (left <= 0s) {
      deadline.ended = now;
      steps.push_back({Step::Kind::kEnd, &environment});
    } else if (left <= deadline.notice && !std::exchange(deadline.warned, true)) {
      steps.push_back({Step::Kind::kWarn, &environment});
    }
  }
  return steps;
}

}  // namespace gpuyard
