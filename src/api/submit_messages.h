#pragma once

#include "api/sharing_messages.h"
#include "model/tasks.h"

// The requests about submitted jobs. The daemon knows which of them wait, and for what. It never hears their variables
// or their folder, and starts none: the user's own runner asks it what is next.

namespace gpuyard {

/// Puts a job or an array on record. The reply is a Receipt. Asking again with the same token gives the same one.
struct SubmitRequest : BookRequest {
  static constexpr std::string_view kOp = "submit";
  std::string runner;  // A user has one for each state folder, and only that one has the command.
  TaskNumbers tasks;   // Empty unless it is an array.
  std::optional<std::uint32_t> most_at_once;
  std::vector<std::string> after;
};

struct Receipt {
  std::string id;
  std::string url;
  std::string waits_because;  // As things stood. Empty if it could start.
};

/// From a user's runner. The reply is a NextJob, which comes once it differs from the one that `seen` names, or after
/// a few seconds.
struct NextJobRequest {
  static constexpr std::string_view kOp = "next";
  std::string runner;
  std::string seen;
  bool disk_is_full = false;  // Where its logs go, so it starts nothing.
};

struct NextJob {
  std::string version;
  std::optional<std::string> id;  // A process is wanted that books GPUs for this job.
  std::string token;
  std::size_t waiting = 0;
  std::vector<std::string> unfinished;  // The user's jobs and arrays that wait or run.
};

/// The reply is a Progress. A job that is not the caller's is not found, unless root asks.
struct ProgressRequest {
  static constexpr std::string_view kOp = "progress";
  std::string id;
};

struct Progress {
  std::string id;
  Uid uid{};
  JobState state = JobState::kWaiting;
  std::optional<std::string> token;  // If it was submitted.
  std::vector<TaskGroup> tasks;      // If it is an array.

  [[nodiscard]] bool is_over() const { return has_ended(state); }
};

/// Ends the caller's jobs: those in `ids`, or those of a name, or all. If an id is wrong, it ends none.
struct CancelRequest {
  static constexpr std::string_view kOp = "cancel";
  std::vector<std::string> ids;
  std::optional<std::string> name;
  bool all = false;
  bool kill = false;                   // With no SIGTERM first.
  std::optional<std::string> failure;  // Why a waiting job cannot start. It then counts as failed.
};

/// How long a cancelled job's processes have between SIGTERM and SIGKILL.
constexpr Duration kGraceAfterCancel = 10s;

struct Cancelled {
  std::vector<std::string> ids;
  std::size_t waiting = 0;
  std::size_t running = 0;
  std::vector<ProcessId> unsignalled;  // The daemon may not signal them, so the caller must.
};

void describe(Json& json, SubmitRequest& request);
void describe(Json& json, Receipt& receipt);
void describe(Json& json, NextJobRequest& request);
void describe(Json& json, NextJob& next);
void describe(Json& json, ProgressRequest& request);
void describe(Json& json, Progress& progress);
void describe(Json& json, CancelRequest& request);
void describe(Json& json, Cancelled& cancelled);

}  // namespace gpuyard
