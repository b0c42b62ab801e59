#pragma once

#include "api/usage_messages.h"
#include "cli/top/trail.h"
#include "model/finding.h"
#include "model/sharing.h"

namespace gpuyard::top {

struct RunningJob : JobUsage {
  std::string name;
  std::string user;
  Duration elapsed{};
  std::string url;
  std::optional<double> allocated_cores;  // Only what the job asked for, like `memory_limit`.
  std::optional<Bytes> memory_limit;
  std::vector<Finding> findings;
};

/// One machine at one moment: what `top --json` prints. docs/reference/pages.md explains the fields.
struct Picture {
  NodeStatus node;
  std::vector<RunningJob> jobs;
  std::optional<std::string> jobs_problem;  // Why they could not be listed.
  std::vector<QueueEntry> queue;
  std::vector<Trail> history;

  [[nodiscard]] const Trail* trail_of(const GpuStatus& gpu) const;
};

void describe(Json& json, Picture& picture);

/// All that the screen knows of a machine.
struct Machine {
  std::string name;
  std::optional<Picture> picture;    // The last that came.
  std::optional<std::string> error;  // Why the last try brought none.
  std::optional<Duration> overdue;   // The picture's age, once a newer one should have come.

  /// Goes on from the history so far. Readings further apart than `longest_gap` leave a gap in it.
  void take(Picture newer, Duration longest_gap);
};

std::optional<double> memory_percent(const GpuStatus& gpu);

}  // namespace gpuyard::top
