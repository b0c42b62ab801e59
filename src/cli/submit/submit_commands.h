#pragma once

#include "cli/arguments.h"
#include "cli/submit/job_folders.h"
#include "cli/submit/start_gate.h"

namespace gpuyard {

int submit_command(Arguments& arguments);
int rerun_command(Arguments& arguments);
int cancel_command(Arguments& arguments);
int wait_command(Arguments& arguments);
int logs_command(Arguments& arguments);

constexpr int kWaitTimedOut = 124;
/// How `wait` exits if it leaves a job in this state. Of several jobs' statuses, the highest counts.
constexpr int wait_status(JobState state) {
  if (!has_ended(state)) return kWaitTimedOut;
  return state == JobState::kSucceeded ? 0 : 1;
}

/// `--after`, `--array` and `--log`.
class SubmitFlags {
 public:
  SubmitFlags() = default;
  explicit SubmitFlags(Arguments& arguments);

  /// A pool's ids name their host, so `remote submit` rewrites them before it sends the flags there.
  std::optional<std::string>& after() { return after_; }
  friend void describe(Json& json, SubmitFlags& flags) {
    json.if_set("after", flags.after_);
    json.if_set("array", flags.array_);
    json.if_set("log", flags.log_);
  }

  /// After parsing: the command in this process's folder, with its variables and umask. Throws Failure on a mistake.
  [[nodiscard]] JobRecipe recipe(Client& client, const BookRequest& booking,
                                 const std::vector<std::string>& command) const;

 private:
  std::optional<std::string> after_;
  std::optional<std::string> array_;
  std::optional<std::string> log_;
};

struct SubmittedJob {
  std::string id;
  std::string url;
  std::size_t tasks = 1;
  std::string log;            // For an array, with `{task}` in it.
  std::string waits_because;  // Not in its JSON.
};

void describe(Json& json, SubmittedJob& job);

// These throw Failure.

/// Saves the recipe, puts the job on the daemon's record, and sees to a runner. It shuts `gate` before the job, and
/// then leaves `have_owner_told` to whoever opens that.
SubmittedJob submit_job(Client& client, JobRecipe recipe, StartGate* gate = nullptr);
/// Returns once the jobs are cancelled and their processes have been sent SIGTERM, or SIGKILL.
Cancelled cancel_jobs(Client& client, const CancelRequest& request);

}  // namespace gpuyard
