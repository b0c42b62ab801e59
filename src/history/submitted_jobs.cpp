#include "history/submitted_jobs.h"

namespace gpuyard {
namespace {

struct LastSubmitted {
  std::optional<std::string> id;
  WallTime time;
};

void describe(Json& json, LastSubmitted& last) {
  json("id", last.id);
  json("time", last.time);
}

std::string last_submitted_setting(Uid user) { return fmt::format("last_submitted/{}", raw(user)); }

}  // namespace

std::optional<StoredJobs> find_stored(History& history, const std::string& id) {
  std::optional<Job> job = history.search().find({.id = id});
  if (!job) return std::nullopt;
  StoredJobs stored{*job, job->start + job->elapsed};
  if (job->kind != JobKind::kEnvironment || job->id == id) return stored;
  for (const TaskOutcome& task : history.search().tasks_of(id)) {
    stored.tasks.emplace_back(task.number, task.state);
    stored.last_activity = std::max(stored.last_activity, task.last_activity);
  }
  return stored;
}

void note_last_submitted(History& history, Uid user, const std::string& id, WallTime time) {
  history.settings().stage(last_submitted_setting(user), to_json(LastSubmitted{id, time}, Json::Times::kExact));
}

std::optional<std::string> last_job_of(History& history, Uid user) {
  const auto last = from_json<LastSubmitted>(history.settings().get(last_submitted_setting(user)).value_or("{}"));
  const std::optional<std::string> started = history.search().newest_unsubmitted(user, last.time);
  return started ? started : last.id;
}

}  // namespace gpuyard
