#include "cli/remote/remote_command.h"

#include "cli/genv/subcommands.h"
#include "cli/launch/launch_commands.h"

namespace gpuyard {

int remote_command(Arguments& arguments, MetricsServer serve) {
  PoolFlags flags;
  flags.declare(arguments);
  const auto on_pool = [&flags](int (*command)(Arguments&, const PoolFlags&)) {
    return [&flags, command](Arguments& its_own) { return command(its_own, flags); };
  };
  const std::vector<Subcommand> subcommands{
      {"devices", "Count each host's GPUs, and those that are available", on_pool(remote_devices_command)},
      {"envs", "List the environments of all hosts", on_pool(remote_envs_command)},
      {"query", "Print fields of the environments that have a name", on_pool(remote_query_command)},
      {"run", "Book GPUs on the best host, and run a command there", on_pool(remote_run_command)},
      {"activate", "Book GPUs on the best host, and open a shell there", on_pool(remote_activate_command)},
      {"stop", "Stop a job of yours that `run` started", on_pool(remote_stop_command)},
      {"jobs", "List the jobs of all hosts, newest first", on_pool(remote_jobs_command)},
      {"report", "Show one job's report, from the host that has it", on_pool(remote_report_command)},
      {"top", "Watch the GPUs, jobs and queues of all hosts", on_pool(remote_top_command)},
      {"enforce", "Apply the rules on all hosts, with quotas summed over them", on_pool(remote_enforce_command)},
      {"monitor", "Serve Genv's metrics of all hosts to Prometheus",
       [&](Arguments& its_own) { return remote_monitor_command(its_own, flags, serve); }},
  };
  return run_subcommand(arguments, subcommands, "devices");
}

}  // namespace gpuyard
