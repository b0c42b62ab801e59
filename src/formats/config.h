#pragma once

#include <vector>

#include "formats/address.h"
#include "model/demand.h"
#include "model/enforcement.h"
#include "model/privacy.h"
#include "model/prometheus_server.h"
#include "model/rates.h"
#include "model/retention.h"
#include "model/site_settings.h"
#include "model/thresholds.h"
#include "model/wall.h"

namespace gpuyard {

constexpr Duration kLongestInterval = 5min;
constexpr std::uint16_t kUsualPort = 9847;

struct SlurmSettings {
  bool watch = true;
  std::optional<std::string> bin;   // Where sacct, squeue and scancel are, if not on the PATH.
  std::optional<std::string> node;  // Slurm's name for this node. The daemon looks it up, unless it is given.
  std::string cgroup_root = "/sys/fs/cgroup";
  bool report = true;  // Whether a job's output ends with it.
  std::vector<std::string> no_report_partitions;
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

/// docs/reference/configuration.md explains each key. A reload assigns to a program's one Config, on the loop, so a
/// part that keeps a reference to it follows every key. Work on another thread takes a copy.
struct Config {
  Duration interval = 1s;
  std::optional<Address> listen;
  std::optional<std::string> url;
  std::optional<std::string> job_link;
  std::string web_user = "nobody";
  bool metrics_only = false;
  Privacy privacy;
  bool chose_privacy = false;              // `[web] private` is set, either way.
  std::optional<std::string> private_for;  // Or else the slurm.conf whose PrivateData has made jobs private.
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
  bool chose_policy = false;  // `[enforce]` has a key.
  WallSettings wall;
  Thresholds thresholds;
  bool samples_stacks = true;
  ViewSettings view;
  AccountingSettings accounting;
  IdleJobSettings idle_jobs;
  MailSettings mail;
  Rates rates;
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
Result<Config> parse_config(std::string_view text, std::string_view only_table = {});
/// Reads one table of a file that need not exist, and passes over the others.
Result<Config> load_table(const std::string& path, std::string_view table);

/// Gives the keys that a running daemon cannot change the values that it started with, and returns the names of those
/// that had others, such as `[web] listen`.
std::vector<std::string> keep_what_needs_a_restart(Config& next, const Config& started_with);

/// The link of a Slurm job as `[web] job_link` takes it. `base` is where the pages are.
std::string job_link_template(const Config& config, const std::string& base);

/// gpuyard is never more open than the scheduler beside it, unless the admin says so. `slurm_conf` has
/// PrivateData=jobs.
void hide_jobs_as_slurm_does(Config& config, const std::string& slurm_conf);

/// Reads the file that the flags name, or else `usual_file` if it exists, and then applies the other flags. A cluster
/// view also follows the PrivateData of a slurm.conf on its machine.
Result<Config> load_config(const DaemonFlags& flags, const std::string& usual_file);

}  // namespace gpuyard
