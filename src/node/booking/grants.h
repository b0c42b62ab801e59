#pragma once

#include "api/sharing_messages.h"
#include "jobs/environment.h"
#include "node/slurm/slurm_jobs.h"
#include "server/links.h"

namespace gpuyard {

/// What every grant of one daemon has in common.
struct GrantSettings {
  const Links& links;
  std::vector<std::string> variables;  // `NAME=value`
  SlurmJobs* slurm = nullptr;
};

/// What the environment's processes need to know of its booking.
Grant grant_of(const Environment& environment, const Snapshot& snapshot, const GrantSettings& settings);

}  // namespace gpuyard
