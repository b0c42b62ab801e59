#pragma once

#include "model/job.h"
#include "model/thresholds.h"

namespace gpuyard {

/// Decides, sample by sample, whether a job's GPUs are used so little that its stacks are worth their cost.
class Underuse {
 public:
  /// `latest` is the job's last sample, which took `seconds`.
  bool update(const Job& job, const Cells& latest, double seconds, const Thresholds& thresholds);
  /// Of its least busy GPU, in the last few samples.
  [[nodiscard]] double present_load() const { return present_load_; }

 private:
  double present_load_ = 0;
  double recent_load_ = 100;
  double seconds_of_work_ = 0;
};

}  // namespace gpuyard
