#include "cli/remote/remote_command.h"

#include "cli/genv/subcommands.h"

namespace gpuyard {

int remote_command(Arguments& arguments) {
  PoolFlags flags;
  flags.declare(arguments);
  const auto on_pool = [&flags](int (*command)(Arguments&, const PoolFlags&)) {
    return [&flags, command](Arguments& its_own) { return command(its_own, flags); };
  };
  const std::vector<Subcommand> subcommands{
      {"devices", "Count each host's GPUs, and those that are available", on_pool(remote_devices_command)},
      {"envs", "List the environments of all hosts", on_pool(remote_envs_command)},
      {"query", "Print fields of the environments that have a name", on_pool(remote_query_command)},
  };
  return run_subcommand(arguments, subcommands, "devices");
}

}  // namespace gpuyard
