#include "formats/config_keys.h"

#include <array>

#include "base/text.h"
#include "formats/host_list.h"
#include "formats/link_template.h"
#include "formats/mail.h"

namespace gpuyard {
namespace {

/// Six minutes in place of six months would delete the history.
Duration read_age(const std::string& value) {
  require(!lower_case(trim(value)).ends_with('m'), "{} could be months or minutes: write days, such as 180d, or min",
          quote(value));
  return parse_duration(value).or_throw();
}

bool parse_switch(const std::string& value) {
  require(value == "true" || value == "false", "write true or false, not {}", quote(value));
  return value == "true";
}

void set_private(Config& config, const std::string& value) {
  config.privacy.enabled = parse_switch(value);
  config.chose_privacy = true;
}

std::string site_url(const std::string& value) {
  require(url_address(value) && printable(value) == value && value.find_first_of(" ?#") == std::string::npos,
          "cannot use the URL {}: write one such as https://gpus.example.org, without a query", quote(value));
  return value.substr(0, value.find_last_not_of('/') + 1);
}

void set_url(Config& config, const std::string& value) { config.url = site_url(value); }

void set_client_url(Config& config, const std::string& value) {
  require(value.find('@') == std::string::npos, "a login in the URL would show in `ps`: put it in ~/.netrc");
  config.client.url = site_url(value);
}

void set_job_link(Config& config, const std::string& value) {
  require(url_address(value) && printable(value) == value && value.find(' ') == std::string::npos,
          "cannot use the link {}: write a URL such as https://grafana.example.org/d/gpuyard-jobs?var-job_id={{job}}",
          quote(value));
  fill_link(value, {}).or_throw();
  config.job_link = value;
}

void exclude_gpus(Config& config, const std::string& value) {
  for (const std::string_view piece : split(value, ',')) {
    const std::string name = upper_case(trim(piece));
    const bool is_uuid = name.size() > 4 && (name.starts_with("GPU-") || name.starts_with("MIG-"));
    require(is_uuid || (!name.empty() && name.find_first_not_of("0123456789:") == std::string::npos),
            "{} is not a GPU: write its index or its UUID, as `gpuyard gpus --json` shows them", quote(piece));
    config.excluded_gpus.emplace_back(trim(piece));
  }
}

void set_max_size(Config& config, const std::string& value) {
  config.retention.max_size = parse_size(value).or_throw();
  require(config.retention.max_size >= 100_KiB,
          "{} is too small for a history: write a size with its unit, such as 2GiB", quote(value));
}

bool is_unlimited(const std::string& value) { return lower_case(trim(value)) == "unlimited"; }

void set_max_gpus(Config& config, const std::string& value) {
  config.limits.everyone.max_gpus =
      is_unlimited(value) ? kUnlimited.max_gpus : parse_count(value, "max_gpus").or_throw();
}

void set_max_gpu_memory(Config& config, const std::string& value) {
  std::optional<Bytes>& limit = config.limits.everyone.max_gpu_memory;
  limit = is_unlimited(value) ? kUnlimited.max_gpu_memory : parse_size(value).or_throw();
  require(limit >= 1_MiB, "{} is too little GPU memory: write a size with its unit, such as 40GiB", quote(value));
}

void set_max_time(Config& config, const std::string& value) {
  config.limits.everyone.max_time = is_unlimited(value) ? kUnlimited.max_time : parse_duration(value).or_throw();
}

void set_reservation_horizon(Config& config, const std::string& value) {
  const bool is_off = lower_case(trim(value)) == "off";
  config.limits.reservation_horizon = is_off ? std::nullopt : std::optional{parse_duration(value).or_throw()};
}

template <Strictness Policy::* Setting>
void set_rule(Config& config, const std::string& value) {
  const auto strictness = from_name<Strictness>(lower_case(trim(value)));
  require(strictness.has_value(), R"(a rule is "off", "warn" or "stop", not {})", quote(value));
  config.policy.*Setting = *strictness;
}

void set_grace(Config& config, const std::string& value) {
  config.policy.grace = trim(value) == "0" || trim(value) == "0s" ? 0s : parse_duration(value).or_throw();
}

template <std::vector<std::string> Policy::* List>
void add_exempt(Config& config, const std::string& value) {
  add_names(config.policy.*List, value);
}

void add_exempt_programs(Config& config, const std::string& value) {
  add_exempt<&Policy::exempt_programs>(config, value);
  for (const std::string& program : config.policy.exempt_programs) {
    require(program.starts_with('/') || program.find('/') == std::string::npos,
            "{} would match nothing; write a full path or a bare name", quote(program));
  }
}

void add_to_notify(Config& config, const std::string& value) {
  std::vector<std::string>& command = config.policy.notify;
  // Root must not search a PATH for it.
  require(
      !command.empty() || (value.starts_with('/') && value.find(' ') == std::string::npos),
      R"(notify is a program's full path, without spaces, and its arguments, such as ["/usr/local/bin/tell", "-q"], not {})",
      quote(value));
  command.push_back(value);
}

void set_wall_cgroup(Config& config, const std::string& value) {
  require(value.starts_with('/'), "write a cgroup's folder in full, such as /sys/fs/cgroup, not {}", quote(value));
  config.wall.cgroup = value.substr(0, std::max<std::size_t>(value.find_last_not_of('/') + 1, 1));
}

void set_wall_open_after(Config& config, const std::string& value) {
  config.wall.open_after = parse_duration(value).or_throw();
  require(config.wall.open_after >= 3s && config.wall.open_after <= 1h, "open_after must be from 3s to 1h, not {}",
          quote(value));
}

template <double Thresholds::* Setting>
void set_percent(Config& config, const std::string& value) {
  const std::string_view text = trim(value);
  const auto percent = to_number<double>(text.ends_with('%') ? trim(text.substr(0, text.size() - 1)) : text);
  require(percent >= 1 && percent <= 100, "write a percentage from 1 to 100, such as 60, not {}", quote(value));
  config.thresholds.*Setting = *percent;
}

void set_high_pcie(Config& config, const std::string& value) {
  const Bytes each_second = parse_size(value.substr(0, lower_case(value).rfind("/s"))).or_throw();
  require(each_second >= 1_MiB, "{} is too low a rate: write a rate with its unit, such as 3GB/s", quote(value));
  config.thresholds.high_pcie_bytes_per_second = each_second.real();
}

void set_fewest_samples(Config& config, const std::string& value) {
  constexpr std::size_t kMost = 1000;  // A stored series has little more.
  config.thresholds.fewest_samples = parse_count(value, "fewest_samples").or_throw();
  require(config.thresholds.fewest_samples >= 3 && config.thresholds.fewest_samples <= kMost,
          "fewest_samples must be from 3 to {}, not {}", kMost, quote(value));
}

template <std::vector<std::string> IdleJobSettings::* List>
void exempt_idle(Config& config, const std::string& value) {
  add_names(config.idle_jobs.*List, value);
}

void set_idle_action(Config& config, const std::string& value) {
  const auto action = from_name<IdleJobSettings::Action>(lower_case(trim(value)));
  require(action.has_value(), R"(the action is "off", "warn" or "cancel", not {})", quote(value));
  config.idle_jobs.action = *action;
}

void set_accounting_interval(Config& config, const std::string& value) {
  config.accounting.interval = parse_duration(value).or_throw();
  require(config.accounting.interval >= 1s && config.accounting.interval <= 1h,
          "the interval must be from 1s to 1h, not {}", quote(value));
}

void set_smtp(Config& config, const std::string& value) {
  require((value.starts_with("smtp://") || value.starts_with("smtps://")) && value.find('@') == std::string::npos,
          "write a server such as smtp://localhost, with any login in ~/.netrc, not {}", quote(value));
  config.mail.smtp = value;
}

template <std::optional<std::string> MailSettings::* Setting>
void set_mail_name(Config& config, const std::string& value) {
  const bool is_domain = Setting == &MailSettings::domain;
  require(is_mail_address(value) && (value.find('@') == std::string::npos) == is_domain, "write {}example.org, not {}",
          is_domain ? "a domain such as " : "an address such as hpc@", quote(value));
  config.mail.*Setting = value;
}

template <std::optional<double> Rates::* Setting>
void set_rate(Config& config, const std::string& value) {
  config.rates.*Setting = parse_rate(value);
}

void set_pue(Config& config, const std::string& value) {
  config.rates.pue = parse_rate(value);
  require(config.rates.pue >= 1, "pue is the site's power over its computers', so it is at least 1, not {}",
          quote(value));
}

void add_remote_host(Config& config, const std::string& value) {
  parse_hosts(value).or_throw();
  config.remote_hosts += value + "\n";
}

constexpr auto kKeys = std::to_array<ConfigKey>({
    {"sampling.interval", set_interval},
    {"web.listen", set_listen},
    {"web.url", set_url},
    {"web.job_link", set_job_link},
    {"web.user", [](Config& config, const std::string& value) { config.web_user = value; }},
    {"web.metrics_only", [](Config& config, const std::string& value) { config.metrics_only = parse_switch(value); }},
    {"web.private", set_private},
    {"web.admins", [](Config& config, const std::string& value) { add_names(config.privacy.admins, value); }, true},
    {"web.proxy_socket", [](Config& config, const std::string& value) { config.proxy_socket = value; }},
    {"web.proxy_user", [](Config& config, const std::string& value) { config.proxy_user = value; }},
    {"client.url", set_client_url},
    {"client.netrc", [](Config& config, const std::string& value) { config.client.netrc = value; }},
    {"metrics.token_file", [](Config& config, const std::string& value) { config.metrics.token_file = value; }},
    {"metrics.nvitop", [](Config& config, const std::string& value) { config.metrics.nvitop = parse_switch(value); }},
    {"metrics.hostname", [](Config& config, const std::string& value) { config.metrics.hostname = value; }},
    {"metrics.keep_ended",
     [](Config& config, const std::string& value) { config.metrics.keep_ended = parse_duration(value).or_throw(); }},
    {"gpus.exclude", exclude_gpus, true},
    {"gpus.simulate", [](Config& config, const std::string& value) { config.simulate = value; }},
    {"limits.max_gpus", set_max_gpus},
    {"limits.max_gpu_memory", set_max_gpu_memory},
    {"limits.max_time", set_max_time},
    {"limits.over_subscribe",
     [](Config& config, const std::string& value) { config.limits.over_subscribe = parse_switch(value); }},
    {"limits.reservation_horizon", set_reservation_horizon},
    {"limits.reservation_grace",
     [](Config& config, const std::string& value) {
       config.limits.reservation_grace = parse_duration(value).or_throw();
     }},
    {"enforce.env_memory", set_rule<&Policy::env_memory>},
    {"enforce.env_devices", set_rule<&Policy::env_devices>},
    {"enforce.non_env_processes", set_rule<&Policy::non_env_processes>},
    {"enforce.quota", set_rule<&Policy::quota>},
    {"enforce.idle", set_rule<&Policy::idle>},
    {"enforce.idle_after",
     [](Config& config, const std::string& value) { config.policy.idle_after = parse_duration(value).or_throw(); }},
    {"enforce.grace", set_grace},
    {"enforce.exempt_users", add_exempt<&Policy::exempt_users>, true},
    {"enforce.exempt_groups", add_exempt<&Policy::exempt_groups>, true},
    {"enforce.exempt_programs", add_exempt_programs, true},
    {"enforce.notify", add_to_notify, true},
    {"wall.enabled", [](Config& config, const std::string& value) { config.wall.enabled = parse_switch(value); }},
    {"wall.cgroup", set_wall_cgroup},
    {"wall.open_after", set_wall_open_after},
    {"stacks.enabled", [](Config& config, const std::string& value) { config.samples_stacks = parse_switch(value); }},
    {"findings.high_load", set_percent<&Thresholds::high_load_percent>},
    {"findings.low_load", set_percent<&Thresholds::low_load_percent>},
    {"findings.idle_load", set_percent<&Thresholds::idle_load_percent>},
    {"findings.idle_share", set_percent<&Thresholds::idle_share_percent>},
    {"findings.pause_share", set_percent<&Thresholds::pause_share_percent>},
    {"findings.busy_cpu", set_percent<&Thresholds::busy_cpu_percent>},
    {"findings.imbalance", set_percent<&Thresholds::imbalance_percent>},
    {"findings.idle_power", set_percent<&Thresholds::idle_power_percent>},
    {"findings.idle_sm", set_percent<&Thresholds::idle_sm_percent>},
    {"findings.small_gpu_memory", set_percent<&Thresholds::small_gpu_memory_percent>},
    {"findings.full_gpu_memory", set_percent<&Thresholds::full_gpu_memory_percent>},
    {"findings.throttled", set_percent<&Thresholds::throttled_percent>},
    {"findings.overallocated", set_percent<&Thresholds::overallocated_percent>},
    {"findings.high_pcie", set_high_pcie},
    {"findings.fewest_samples", set_fewest_samples},
    {"history.keep_series",
     [](Config& config, const std::string& value) { config.retention.series = read_age(value); }},
    {"history.keep_jobs", [](Config& config, const std::string& value) { config.retention.jobs = read_age(value); }},
    {"history.max_size", set_max_size},
    {"prometheus.ca_file", [](Config& config, const std::string& value) { config.view.server.ca_file = value; }},
    {"prometheus.token_file", [](Config& config, const std::string& value) { config.view.server.token_file = value; }},
    {"prometheus.basic_auth_file",
     [](Config& config, const std::string& value) { config.view.server.basic_auth_file = value; }},
    {"prometheus.give_up_after",
     [](Config& config, const std::string& value) { config.view.give_up_after = parse_duration(value).or_throw(); }},
    {"accounting.enabled",
     [](Config& config, const std::string& value) { config.accounting.enabled = parse_switch(value); }},
    {"accounting.interval", set_accounting_interval},
    {"accounting.clusters",
     [](Config& config, const std::string& value) { add_names(config.accounting.clusters, value); }, true},
    {"idle_jobs.action", set_idle_action},
    {"idle_jobs.warn_after",
     [](Config& config, const std::string& value) { config.idle_jobs.warn_after = parse_duration(value).or_throw(); }},
    {"idle_jobs.cancel_after",
     [](Config& config,
        const std::string& value) { config.idle_jobs.cancel_after = parse_duration(value).or_throw(); }},
    {"idle_jobs.dry_run",
     [](Config& config, const std::string& value) { config.idle_jobs.dry_run = parse_switch(value); }},
    {"idle_jobs.exempt_users", exempt_idle<&IdleJobSettings::exempt_users>, true},
    {"idle_jobs.exempt_accounts", exempt_idle<&IdleJobSettings::exempt_accounts>, true},
    {"idle_jobs.exempt_partitions", exempt_idle<&IdleJobSettings::exempt_partitions>, true},
    {"idle_jobs.exempt_qos", exempt_idle<&IdleJobSettings::exempt_qos>, true},
    {"mail.program", [](Config& config, const std::string& value) { config.mail.program = value; }},
    {"mail.smtp", set_smtp},
    {"mail.from", set_mail_name<&MailSettings::from>},
    {"mail.domain", set_mail_name<&MailSettings::domain>},
    {"rates.currency",
     [](Config& config, const std::string& value) { config.rates.currency = valid_utf8(trim(value), 16); }},
    {"rates.gpu_hour", set_rate<&Rates::gpu_hour>},
    {"rates.core_hour", set_rate<&Rates::core_hour>},
    {"rates.co2_grams_per_kwh", set_rate<&Rates::co2_grams_per_kwh>},
    {"rates.pue", set_pue},
    {"slurm.bin", [](Config& config, const std::string& value) { config.slurm.bin = unless_empty(value); }},
    {"remote.hosts", add_remote_host, true},
    {"slurm.watch", [](Config& config, const std::string& value) { config.slurm.watch = parse_switch(value); }},
    {"slurm.node", [](Config& config, const std::string& value) { config.slurm.node = unless_empty(value); }},
    {"slurm.cgroup_root", [](Config& config, const std::string& value) { config.slurm.cgroup_root = value; }},
    {"slurm.report", [](Config& config, const std::string& value) { config.slurm.report = parse_switch(value); }},
    {"slurm.no_report_partitions",
     [](Config& config, const std::string& value) { add_names(config.slurm.no_report_partitions, value); }, true},
});

}  // namespace

std::span<const ConfigKey> config_keys() { return kKeys; }

void set_interval(Config& config, const std::string& value) {
  config.interval = parse_duration(value).or_throw();
  require(config.interval >= 50ms && config.interval <= kLongestInterval,
          "the interval must be from 50ms to 5m, not {}", quote(value));
}

void set_prometheus(Config& config, const std::string& value) {
  require(value.find('@') == std::string::npos,
          "everybody can read a password in --prometheus: put USER:PASSWORD in a file, and name that in [prometheus] "
          "basic_auth_file");
  require(url_address(value) && printable(value) == value && value.find_first_of(" ?#") == std::string::npos,
          "cannot use --prometheus {}: write a URL such as http://localhost:9090, without a query", quote(value));
  PrometheusServer& server = config.view.server;
  require(!server.token_file || !server.basic_auth_file, "[prometheus] takes token_file or basic_auth_file, not both");
  server.url = value.substr(0, value.find_last_not_of('/') + 1);
  if (server.url.ends_with("/api/v1")) server.url.resize(server.url.rfind("/api/v1"));
}

void add_names(std::vector<std::string>& names, const std::string& value) {
  for (const std::string_view name : split(value, ',')) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
}

double parse_rate(const std::string& value) {
  const auto rate = to_number<double>(trim(value));
  require(rate >= 0 && rate < 1e9, "write a number such as 1.25, without a unit, not {}", quote(value));
  return *rate;
}

void set_listen(Config& config, const std::string& value) { config.listen = parse_listen_address(value).or_throw(); }

}  // namespace gpuyard
