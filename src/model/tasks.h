#pragma once

#include "model/job_state.h"

// Submitted jobs are numbered like every environment, as `e17`. The tasks of an array are `e17_1`, `e17_2` and so on.

namespace gpuyard {

/// How many submitted jobs a user can have waiting, tasks included.
constexpr std::size_t kMostWaitingJobs = 25000;

/// In ascending order, each once.
using TaskNumbers = std::vector<std::uint32_t>;

struct SubmittedId {
  std::int64_t number = 0;
  std::optional<std::uint32_t> task;

  [[nodiscard]] std::string text() const;
};

/// Nothing for the id of a Slurm job, or for text that is no id.
std::optional<SubmittedId> parse_submitted_id(std::string_view id);
/// `e17` for `e17_4`. Any other id stays as it is.
std::string whole_id(std::string_view id);
/// Whether `wanted` names this job, or the array that it is a task of.
inline bool is_covered_by(std::string_view id, std::string_view wanted) {
  return id == wanted || whole_id(id) == wanted;
}

/// What `--array` takes.
struct TaskRange {
  TaskNumbers tasks;
  std::optional<std::uint32_t> most_at_once;
};

/// `1-30`, `1,4,9`, `0-100:10` or `1-30%4`.
Result<TaskRange> parse_task_range(std::string_view text);
/// `1-3,7`
std::string tasks_text(std::span<const std::uint32_t> tasks);

/// The tasks of an array that are in one state.
struct TaskGroup {
  JobState state = JobState::kWaiting;
  TaskNumbers tasks;
};

/// In the order of the states. `stored` has the tasks that the history knows, which outranks `waiting`.
std::vector<TaskGroup> group_tasks(std::vector<std::pair<std::uint32_t, JobState>> stored, const TaskNumbers& waiting);
/// An array runs until its last task has ended, and succeeds only if all did.
JobState state_of_array(std::span<const TaskGroup> groups);
std::size_t count_tasks(std::span<const TaskGroup> groups);
/// `28 succeeded, 2 failed`
std::string task_counts_text(std::span<const TaskGroup> groups);

void describe(Json& json, TaskGroup& group);
/// As the text that `tasks_text` gives, which is short for ten thousand tasks too.
void describe_tasks(Json& json, std::string_view key, TaskNumbers& tasks);

}  // namespace gpuyard
