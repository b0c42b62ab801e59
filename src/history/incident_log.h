#pragma once

#include "history/database.h"
#include "model/enforcement.h"
#include "model/retention.h"

namespace gpuyard {

/// The record of warnings and stops.
class IncidentLog {
 public:
  explicit IncidentLog(Database& database) : database_(database) {}

  /// Writes at once, so that the record outlasts the daemon.
  void record(const Incident& incident);
  /// The newest incidents of one user or of all, oldest first.
  std::vector<Incident> newest(std::optional<Uid> user, int limit);
  /// Incidents are kept as long as jobs are, but take at most about an eighth of the history. Over that, the user who
  /// has the most loses theirs. Deletes up to `count` for each reason, and returns whether it deleted any.
  bool prune(const Retention& retention, WallTime now, int count);

 private:
  Database& database_;
};

}  // namespace gpuyard
