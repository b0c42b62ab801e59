#pragma once

#include <vector>

#include "formats/address.h"
#include "model/demand.h"
#include "model/enforcement.h"
#include "model/privacy.h"
#include "model/prometheus_server.h"
#include "model/retention.h"
#include "model/thresholds.h"

namespace gpuyard {

constexpr Duration kLongestInterval = 5min;

struct SlurmSettings {
  bool watch = true;
  std::optional<std::string> node;  // Slurm's name for this node. The daemon looks it up, unless it is given.
  std::string cgroup_root = "/sys/fs/cgroup";
};

struct MetricsConfig {
  bool nvitop = false;
  std::optional<std::string> hostname;
  Duration keep_ended = 5min;
  std::optional<std::string> token_file;
};

struct ClientConfig {
  std::optional<std::string> url;
  std::optional<std::string> netrc;
};

struct ViewSettings {
  PrometheusServer server;
  Duration give_up_after = 5min;
};

/// docs/daemon.md explains each key.
struct Config {
  Duration interval = 1s;
  std::optional<Address> listen;
  std::optional<std::string> url;
  std::optional<std::string> job_link;
  std::string web_user = "nobody";
  bool metrics_only = false;
  Privacy privacy;
  std::optional<std::string> proxy_socket;
  std::string proxy_user = "www-data";
  ClientConfig client;
  MetricsConfig metrics;
  std::vector<std::string> excluded_gpus;
  std::optional<std::string> simulate;
  Retention retention;
  SlurmSettings slurm;
  Limits limits;
  Policy policy;
  Thresholds thresholds;
  ViewSettings view;
  std::string remote_hosts;  // As `remote -H` takes them.
};

/// The daemon's command line, which overrides its file.
struct DaemonFlags {
  std::optional<std::string> config;
  std::optional<std::string> socket;
  std::optional<std::string> state_dir;
  std::optional<std::string> listen;
  std::optional<std::string> interval;
  std::optional<std::string> simulate;
  std::optional<std::string> prometheus;
  bool on_demand = false;  // A client started it as its personal daemon.
};

/// An error starts with `line N: `.
Result<Config> parse_config(std::string_view text);

/// Reads the file that the flags name, or else `usual_file` if it exists, and then applies the other flags.
Result<Config> load_config(const DaemonFlags& flags, const std::string& usual_file);

}  // namespace gpuyard
