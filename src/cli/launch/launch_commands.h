#pragma once

#include "cli/remote/pool.h"

namespace gpuyard {

int remote_run_command(Arguments& arguments, const PoolFlags& flags);
int remote_activate_command(Arguments& arguments, const PoolFlags& flags);
int remote_llm_command(Arguments& arguments, const PoolFlags& flags);
int remote_submit_command(Arguments& arguments, const PoolFlags& flags);
int remote_logs_command(Arguments& arguments, const PoolFlags& flags);
int remote_wait_command(Arguments& arguments, const PoolFlags& flags);
int remote_cancel_command(Arguments& arguments, const PoolFlags& flags);

/// What those run on a host.
int launch_main(std::span<const std::string> words);

}  // namespace gpuyard
