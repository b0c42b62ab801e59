#include <filesystem>

#include "api/locations.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/genv/plumbing_commands.h"
#include "cli/subcommands.h"

namespace gpuyard {

MonitorFlags parse_monitor_flags(Arguments& arguments) {
  constexpr double kMostSeconds = 3600;
  std::optional<std::string> port;
  std::optional<std::string> listen;
  std::optional<std::string> interval;
  std::optional<std::string> folder;
  arguments.option("-p,--port", "PORT", port, "On loopback; 8000 by default");
  arguments.option("--listen", "HOST:PORT", listen, "Another address; :8000 is every interface, as in Genv");
  arguments.option("-i,--interval", "SECONDS", interval, "How old the figures of a scrape may be; 10 by default");
  arguments.option("--config-dir", "DIR", folder, "Where to write the files for Prometheus and Grafana");
  arguments.excludes("--port", "--listen");
  arguments.parse();

  MonitorFlags flags;
  if (port) flags.listen.port = parse_count(*port, "--port").or_throw();
  if (listen) flags.listen = parse_listen_address(*listen).or_throw();
  if (interval) {
    const auto seconds = to_number<double>(*interval);
    if (!(seconds >= 0 && seconds <= kMostSeconds))
      end_misused(arguments,
                  fmt::format("--interval takes seconds, from 0 to {}, not {}", kMostSeconds, quote(*interval)));
    flags.interval = from_seconds(*seconds);
  }
  const std::string chosen = folder.value_or(personal_locations().state_dir + "/metrics");
  // The path goes into grafana.ini, which has no escapes.
  if (chosen.empty() || printable(chosen) != chosen || chosen.find('"') != std::string::npos)
    end_misused(arguments,
                fmt::format("--config-dir takes a path without quotes or control codes, not {}", quote(chosen)));
  flags.config_dir = std::filesystem::absolute(chosen);
  return flags;
}

}  // namespace gpuyard
