#pragma once

#include <set>

#include "model/job.h"

namespace gpuyard {

/// What a cluster view has stopped hearing. The last figures of jobs that ran there stay, but say nothing of now.
struct Silence {
  std::optional<std::string> problem;  // Why nothing is heard of any node.
  std::set<std::string> nodes;

  /// Notes it on each running part that it concerns, and takes back the job's praise. Call once that has its findings.
  void mark(std::span<JobPart> parts) const;
};

}  // namespace gpuyard
