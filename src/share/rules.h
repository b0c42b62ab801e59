#pragma once

#include "share/inspection.h"

namespace gpuyard {

/// Every breach of a rule that is not off, in the order of `Rule`. A GPU without a fresh reading shows none.
std::vector<Breach> find_breaches(const Sharing& sharing, const Rulebook& rules);

/// non_env_processes, env_devices and env_memory.
void check_processes(Inspection& inspection);
/// quota and idle.
void check_bookings(Inspection& inspection);

/// What will become of a breach that lasts, such as `process 12 (python) will be stopped`. Empty if nothing.
std::string consequence_text(const Breach& breach);

}  // namespace gpuyard
