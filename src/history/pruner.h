#pragma once

#include "history/settings.h"
#include "model/job.h"
#include "model/retention.h"

namespace gpuyard {

/// Keeps the history within the admin's limits of age and size.
class Pruner {
 public:
  Pruner(Database& database, HistorySettings& settings) : database_(database), settings_(settings) {}

  /// Deletes a bounded amount of what is past its age or over the size cap: series first, then whole jobs. True if
  /// there is more to delete.
  bool prune(const Retention& retention, WallTime now);
  /// The time to prune by. It follows a clock that has leapt ahead only slowly, since the leap may be a mistake.
  WallTime trusted_time(WallTime now, Instant steady_now);

  /// Adds a job whose end has been written to its owner's size.
  void count_ended(const Job& job);
  /// Forgets the users' sizes, which are summed anew when next needed.
  void recount() { footprints_.reset(); }

 private:
  struct Trust {
    WallTime time;
    Instant at;
    Instant saved;
  };

  std::size_t prune_oldest(bool has_series, WallTime ended_before, int count,
                           const std::optional<std::string>& user = {});
  bool prune_largest_user(int count);
  std::int64_t footprint_of(JobKey job);

  Database& database_;
  HistorySettings& settings_;
  std::optional<Trust> trust_;
  std::optional<std::map<std::string, std::int64_t>> footprints_;  // Bytes by user, from when the cap is first reached.
};

}  // namespace gpuyard
