#pragma once

#include <map>

#include "model/enforcement.h"
#include "model/job.h"
#include "model/site_settings.h"
#include "probe/squeue.h"

namespace gpuyard {

/// `[idle_jobs]`: which Slurm jobs are to be warned or cancelled. It only decides. docs/reference/slurm.md has the
/// rule.
class IdleRule {
 public:
  struct Step {
    Incident incident;  // To be recorded once the step is taken.
    AllocatedJob job;
    Job part;  // Enough of one for its name and its link.
  };

  /// Takes each poll's running parts.
  void take_readings(std::span<const Job> running, WallTime now, Duration scrape_interval);
  /// Whether any job may need a step, so that Slurm is worth asking.
  [[nodiscard]] bool has_suspects(const IdleJobSettings& settings, WallTime now) const;
  [[nodiscard]] std::vector<Step> due(const IdleJobSettings& settings, std::span<const AllocatedJob> allocated,
                                      WallTime now) const;
  /// Takes what has been done or has failed, also by an earlier view.
  void remember(const Incident& incident);

 private:
  struct Watched {
    Job part;
    WallTime sampled;
    std::vector<std::optional<WallTime>> idle_since;  // Of each of its GPUs.
    std::optional<WallTime> confirmed;                // When a new scrape last showed all those clocks going on.
  };

  struct Stretch {
    WallTime since = WallTime::min();
    Duration length = Duration::max();
    std::size_t gpus = 0;
    const Job* part = nullptr;
  };

  /// A job's id, its user, and whether it was a dry run.
  using Subject = std::tuple<std::string, std::string, bool>;

  [[nodiscard]] bool is_current(const Watched& watched, WallTime now) const;
  [[nodiscard]] std::optional<Stretch> idle_stretch(std::span<const AllocatedJob* const> components,
                                                    WallTime now) const;
  [[nodiscard]] std::optional<Incident> next_incident(const IdleJobSettings& settings, const AllocatedJob& job,
                                                      const Stretch& stretch, WallTime now) const;

  std::map<std::pair<std::string, std::string>, Watched> watched_;  // By id and node.
  std::map<Subject, std::map<Measure, Incident>> last_;
  Duration scrape_interval_ = 1min;
};

}  // namespace gpuyard
