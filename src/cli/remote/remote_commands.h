#pragma once

#include "cli/remote/pool.h"
#include "formats/monitor_files.h"

namespace gpuyard {

/// Serves the pages that it is given until it is told to stop. Commands know no web server themselves.
using MetricsServer = int (*)(const MonitorFlags&, std::function<Result<std::string>()>);

// Each parses its own options before it makes a Pool, so that its help needs no hosts.
int remote_devices_command(Arguments& arguments, const PoolFlags& flags);
int remote_envs_command(Arguments& arguments, const PoolFlags& flags);
int remote_query_command(Arguments& arguments, const PoolFlags& flags);
int remote_llm_ps(Arguments& arguments, const PoolFlags& flags);
int remote_llm_attach(Arguments& arguments, const PoolFlags& flags);
int remote_jobs_command(Arguments& arguments, const PoolFlags& flags);
int remote_report_command(Arguments& arguments, const PoolFlags& flags);
int remote_top_command(Arguments& arguments, const PoolFlags& flags);
int remote_enforce_command(Arguments& arguments, const PoolFlags& flags);
int remote_monitor_command(Arguments& arguments, const PoolFlags& flags, MetricsServer serve);

}  // namespace gpuyard
