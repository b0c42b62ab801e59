#include "model/job.h"
#include "model/slurm.h"
#include "model/tasks.h"

namespace gpuyard {

std::optional<ArrayTask> array_task_in(std::string_view id) {
  const auto parsed = parse_submitted_id(id);
  if (!parsed || !parsed->task) return std::nullopt;
  return ArrayTask{static_cast<std::uint32_t>(parsed->number), *parsed->task};
}

std::string Job::task_label() const { return array_task_in(id) ? id : array_label(array); }

JobState Job::state() const {
  if (!end) return JobState::kRunning;
  if (ending.state) return *ending.state;
  if (ending.exit_code == 0) return JobState::kSucceeded;
  if (oom_kills.value_or(0) > 0) return JobState::kOutOfMemory;
  return ending.exit_code || ending.signal ? JobState::kFailed : JobState::kEnded;
}

const Job& telling_part(std::span<const JobPart> parts) {
  const auto weight = [](const JobPart& part) {
    const JobState state = part.job.state();
    // The other failures say why, so they outweigh a plain one.
    return std::tuple{state == JobState::kRunning, is_failure(state), state != JobState::kFailed,
                      state != JobState::kEnded};
  };
  return std::ranges::max_element(parts, {}, weight)->job;
}

void Job::note(WallTime time, std::string_view event_kind, std::string text) {
  constexpr std::size_t kMostEvents = 50;
  // More than there are codes for every GPU of a machine in one job's life.
  constexpr std::size_t kMostWithXids = 250;
  if (events.size() >= kMostEvents) {
    const auto is_dispensable = [&](const Event& event) {
      return event.kind != kXidEvent || &*std::ranges::find(events, event.text, &Event::text) != &event;
    };
    const auto newest = std::find_if(events.rbegin(), events.rend(), is_dispensable);
    if (newest != events.rend()) events.erase(std::next(newest).base());
    if (events.size() >= kMostWithXids) events.pop_back();
  }
  events.push_back({time, std::string{event_kind}, std::move(text)});
}

}  // namespace gpuyard
