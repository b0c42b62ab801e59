#pragma once

#include "stacks/messages.h"

namespace gpuyard {

/// Has one job's stacks sampled, for as long as it exists. No call waits.
class StackSampler {
 public:
  struct Setup {
    Uid owner{};
    std::optional<Pid> wrapper;  // Its `gpuyard run`.
  };

  virtual ~StackSampler() = default;
  virtual void follow(const StackOrder& order) = 0;
  /// What has been found since the last call.
  virtual std::vector<StackReport> take_reports() = 0;
};

}  // namespace gpuyard
