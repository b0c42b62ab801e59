#pragma once

#include <functional>

#include "cli/doctor/checkup.h"
#include "formats/slurm_config.h"

namespace gpuyard {

struct HookScript {
  std::string path;
  std::optional<std::string> text;  // Absent if we may not read it.
  bool anyone_can_run = true;
};

struct SlurmSetup {
  std::string folder;  // Of slurm.conf.
  SlurmConfig slurm;
  SlurmConfig cgroup;
  std::string hooks;  // The folder of ours.
  /// The files that a hook's setting names, which may be a glob.
  std::function<std::vector<HookScript>(const std::string&)> scripts;
};

/// Whether Slurm is set up for gpuyard to see everything, and the lines that would make it so.
Checks check_slurm(const SlurmSetup& setup);

}  // namespace gpuyard
