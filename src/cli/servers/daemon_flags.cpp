#include "cli/commands.h"

namespace gpuyard {

DaemonFlags parse_daemon_flags(Arguments& arguments) {
  DaemonFlags flags;
  arguments.option("--config", "FILE", flags.config, "The configuration file");
  arguments.option("--socket", "PATH", flags.socket, "Serve every user who sets GPUYARD_SOCKET to this path");
  arguments.option("--state-dir", "DIR", flags.state_dir, "Where to keep the history");
  arguments.option("--listen", "HOST:PORT", flags.listen, "Where to serve the pages; 127.0.0.1:9847 by default");
  arguments.option("--interval", "DURATION", flags.interval, "Time between samples; 1s by default");
  arguments.option("--simulate", "NxSIZE", flags.simulate, "Use simulated GPUs, such as 2x16GiB");
  arguments.option("--prometheus", "URL", flags.prometheus,
                   "Show every node that this Prometheus or VictoriaMetrics has");
  arguments.flag("--on-demand", flags.on_demand, "");
  arguments.parse();
  return flags;
}

}  // namespace gpuyard
