#pragma once

#include "cli/submit/job_folders.h"

// The runner is the one process of a user's that starts their submitted jobs. It keeps nothing that matters in memory:
// the daemon knows what waits, and the user's folder has the commands. It exits when nothing is left to do.

namespace gpuyard {

/// Says that there is work for the runner, and starts one unless it is there.
Result<> wake_runner(const Locations& daemon);
/// Has the runner watch a job, if the user has a `[notify]` command. A failure costs only the notices, as its text
/// says.
Result<> have_owner_told(const Locations& daemon, const std::string& job_id);
/// Starts a runner that should be there and is not, as after a reboot. Every command calls it, so it is quick and
/// silent.
void resume_runner();
/// `internal-runner`
int runner_main();
/// `internal-starter ID TOKEN`: waits in the queue for one job, and runs it.
int starter_main(std::span<const std::string> words);

}  // namespace gpuyard
