#pragma once

#include "api/messages.h"
#include "cli/doctor/checkup.h"

namespace gpuyard {

/// What Slurm's configuration means for the pages.
struct SlurmBeside {
  bool runs_jobs_here = false;
  bool hides_jobs = false;
  bool admin_chose_public = false;
};

/// Asks the daemon's own port as a stranger would, and says who can see what.
void check_web(const Pong& daemon, SlurmBeside slurm, Checks& checks);

}  // namespace gpuyard
