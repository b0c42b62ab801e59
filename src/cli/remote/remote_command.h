#pragma once

#include "cli/remote/pool.h"

namespace gpuyard {

int remote_command(Arguments& arguments);

// Each parses its own options before it makes a Pool, so that its help needs no hosts.
int remote_devices_command(Arguments& arguments, const PoolFlags& flags);
int remote_envs_command(Arguments& arguments, const PoolFlags& flags);
int remote_query_command(Arguments& arguments, const PoolFlags& flags);

}  // namespace gpuyard
