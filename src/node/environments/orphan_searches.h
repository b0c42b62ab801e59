#pragma once

#include "node/environments/process_watch.h"

namespace gpuyard {

/// Decides when an environment in which no process is known is sure to have none.
///
/// A member may fork and exit between a listing of /proc and the reading of its state, and its orphan may be known only
/// by its variables. So the answer needs listings that began after the environment was found empty, and the variables
/// of every stranger in them. No length of time stands in for that.
class OrphanSearches {
 public:
  explicit OrphanSearches(const ProcessWatch& processes) : processes_(processes) {}

  /// Begins the job's search, or goes on with it after a discovery. True once it has found nothing.
  bool advance(JobKey job, Uid owner, Instant now);
  void call_off(JobKey job) { searches_.erase(job); }

  [[nodiscard]] bool has(JobKey job) const { return searches_.contains(job); }
  [[nodiscard]] Duration age(JobKey job, Instant now) const { return now - searches_.at(job).began; }
  /// Whether one is under way that had begun by that discovery.
  [[nodiscard]] bool any_begun_by(std::uint64_t discovery) const;
  /// How soon the next discovery is wanted. Nothing if there is no search.
  [[nodiscard]] std::optional<Duration> next_step(Instant now) const;

 private:
  struct Search {
    Instant began;
    std::uint64_t first_discovery = 0;
    std::uint64_t needed_discovery = 0;
    std::uint64_t elusive_strangers = 0;
    int rounds = 0;
  };

  const ProcessWatch& processes_;
  std::map<JobKey, Search> searches_;
};

}  // namespace gpuyard
