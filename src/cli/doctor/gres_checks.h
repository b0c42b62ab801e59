#pragma once

#include "api/slurm_notice.h"
#include "cli/doctor/checkup.h"
#include "formats/slurm_site.h"

namespace gpuyard {

/// Shows which GPU each of Slurm's indices is, and says where that is in doubt or jobs have shown otherwise.
/// `daemon` is what the daemon knows, if one runs.
void check_gres(const SlurmSite& site, const std::string& node, const std::optional<SlurmNotice>& daemon,
                Checks& checks);

}  // namespace gpuyard
