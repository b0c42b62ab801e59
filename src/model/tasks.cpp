#include "model/tasks.h"

#include <map>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::uint32_t kHighestTask = 1'000'000'000;

/// Takes `separator` and the number after it off the end of `text`. That number is 0 if it cannot be read.
std::optional<std::uint32_t> take_suffix(std::string_view& text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view digits = trim(text.substr(at + 1));
  text = text.substr(0, at);
  return to_number<std::uint32_t>(digits).value_or(0);
}

}  // namespace

std::string SubmittedId::text() const {
  return task ? fmt::format("e{}_{}", number, *task) : fmt::format("e{}", number);
}

std::optional<SubmittedId> parse_submitted_id(std::string_view id) {
  if (!id.starts_with('e')) return std::nullopt;
  const std::size_t mark = std::min(id.find('_'), id.size());
  const auto number = to_number<std::int64_t>(id.substr(1, mark - 1));
  if (!number) return std::nullopt;
  const SubmittedId parsed{*number, mark < id.size() ? to_number<std::uint32_t>(id.substr(mark + 1)) : std::nullopt};
  // One job has one spelling, so `e017` and `e17_x` name none.
  return parsed.text() == id ? std::optional{parsed} : std::nullopt;
}

std::string whole_id(std::string_view id) { return std::string{id.starts_with('e') ? id.substr(0, id.find('_')) : id}; }

Result<TaskRange> parse_task_range(std::string_view text) {
  const Error unreadable = fail(
      Fault::kInvalid, "cannot read the tasks {}: write 1-30, 1,4,9 or 0-100:10, with %4 to run at most four at a time",
      quote(text));
  TaskRange range{.most_at_once = take_suffix(text, '%')};
  for (std::string_view piece : split(text, ',')) {
    const std::uint32_t step = take_suffix(piece, ':').value_or(1);
    const std::size_t dash = piece.find('-');
    const auto first = to_number<std::uint32_t>(trim(piece.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : to_number<std::uint32_t>(trim(piece.substr(dash + 1)));
    if (!first || !last || *last < *first || *last > kHighestTask || step == 0) return unreadable;
    if (range.tasks.size() + (*last - *first) / step >= kMostWaitingJobs)
      return fail(Fault::kInvalid, "an array can have at most {} tasks: let each task do more", kMostWaitingJobs);
    for (std::uint64_t task = *first; task <= *last; task += step)
      range.tasks.push_back(static_cast<std::uint32_t>(task));
  }
  if (range.tasks.empty() || range.most_at_once == 0U) return unreadable;
  std::ranges::sort(range.tasks);
  range.tasks.erase(std::unique(range.tasks.begin(), range.tasks.end()), range.tasks.end());
  return range;
}

std::string tasks_text(std::span<const std::uint32_t> tasks) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < tasks.size(); first = ++last) {
    const std::uint32_t step = first + 1 < tasks.size() ? tasks[first + 1] - tasks[first] : 1;
    while (last + 1 < tasks.size() && tasks[last + 1] - tasks[last] == step) ++last;
    // A step is worth naming only where it saves several numbers.
    if (step > 1 && last - first < 3) last = first;
    runs.push_back(first == last ? std::to_string(tasks[first]) : fmt::format("{}-{}", tasks[first], tasks[last]));
    if (first != last && step > 1) runs.back() += fmt::format(":{}", step);
  }
  return join(runs, ",");
}

std::vector<TaskGroup> group_tasks(std::vector<std::pair<std::uint32_t, JobState>> stored, const TaskNumbers& waiting) {
  std::ranges::sort(stored);
  std::map<JobState, TaskNumbers> by_state;
  for (const auto& [task, state] : stored) by_state[state].push_back(task);
  for (const std::uint32_t task : waiting) {
    if (!std::ranges::binary_search(stored, task, {}, &std::pair<std::uint32_t, JobState>::first))
      by_state[JobState::kWaiting].push_back(task);
  }
  std::vector<TaskGroup> groups;
  groups.reserve(by_state.size());
  for (auto& [state, tasks] : by_state) groups.push_back({state, std::move(tasks)});
  return groups;
}

JobState state_of_array(std::span<const TaskGroup> groups) {
  const auto has = [&](JobState state) { return std::ranges::count(groups, state, &TaskGroup::state) > 0; };
  if (groups.size() == 1) return groups.front().state;
  if (has(JobState::kWaiting) || has(JobState::kRunning)) return JobState::kRunning;
  const auto went_wrong = [](const TaskGroup& group) {
    return is_failure(group.state) && group.state != JobState::kCancelled;
  };
  if (std::ranges::any_of(groups, went_wrong)) return JobState::kFailed;
  return has(JobState::kCancelled) ? JobState::kCancelled : JobState::kEnded;
}

std::size_t count_tasks(std::span<const TaskGroup> groups) {
  std::size_t count = 0;
  for (const TaskGroup& group : groups) count += group.tasks.size();
  return count;
}

std::string task_counts_text(std::span<const TaskGroup> groups) {
  std::vector<std::string> counts;
  counts.reserve(groups.size());
  for (const TaskGroup& group : groups)
    counts.push_back(fmt::format("{} {}", group.tasks.size(), name_of(group.state)));
  return join(counts, ", ");
}

void describe_tasks(Json& json, std::string_view key, TaskNumbers& tasks) {
  std::string text = tasks_text(tasks);
  json(key, text);
  if (json.reading()) tasks = text.empty() ? TaskNumbers{} : parse_task_range(text).or_throw().tasks;
}

void describe(Json& json, TaskGroup& group) {
  std::size_t count = group.tasks.size();
  json("state", group.state);
  json("count", count);
  describe_tasks(json, "tasks", group.tasks);
}

}  // namespace gpuyard
