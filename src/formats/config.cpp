#include "formats/config.h"

#include <algorithm>

#include "base/text.h"
#include "base/text_file.h"
#include "formats/config_keys.h"
#include "formats/slurm_site.h"
#include "formats/toml_entries.h"

namespace gpuyard {
namespace {

constexpr Bytes kLargestFile = 1_MiB;

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// `[web] url`
std::string as_written(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? std::string{name}
                                       : fmt::format("[{}] {}", name.substr(0, dot), name.substr(dot + 1));
}

std::optional<std::string_view> key_meant(std::string_view name) {
  const auto keys = config_keys();
  // The right key under the wrong table is the commonest slip.
  const auto misplaced =
      std::ranges::find(keys, last_part(name), [](const ConfigKey& key) { return last_part(key.name); });
  if (misplaced != keys.end()) return misplaced->name;
  std::vector<std::string_view> known(keys.size());
  // A table's name alone is compared with tables' names.
  const bool is_table = name.find('.') == std::string_view::npos;
  std::ranges::transform(keys, known.begin(), [&](const ConfigKey& key) {
    return is_table ? key.name.substr(0, key.name.find('.')) : key.name;
  });
  const auto meant = misspelling_of(name, known);
  if (!meant) return std::nullopt;
  return keys[static_cast<std::size_t>(std::ranges::find(known, *meant) - known.begin())].name;
}

void apply_plain(const TomlEntry& entry, Config& config) {
  std::string name = lower_case(join(entry.path, "."));
  std::ranges::replace(name, '-', '_');
  const auto keys = config_keys();
  const auto is_inside = [&](const ConfigKey& key) { return key.name.starts_with(name + "."); };
  if (entry.shape == TomlEntry::Shape::kEmptyTable && std::ranges::any_of(keys, is_inside)) return;
  const auto key = std::ranges::find(keys, name, &ConfigKey::name);
  if (key == keys.end()) {
    const auto meant = key_meant(name);
    throw Failure{fail(Fault::kInvalid, "unknown key {}; {}", quote(as_written(join(entry.path, "."))),
                       meant ? fmt::format("did you mean '{}'?", as_written(*meant))
                             : "docs/reference/configuration.md lists the keys")};
  }
  require(entry.shape == TomlEntry::Shape::kSingle || (entry.shape == TomlEntry::Shape::kList && key->takes_list),
          "'{}' takes one value", as_written(name));
  for (const std::string& value : entry.values) key->set(config, value);
  config.chose_policy |= name.starts_with("enforce.");
}

/// The keys of `[web.leaders]` are accounts, and those of `[rates.gpus]` are models.
void apply_named(const std::string& table, const TomlEntry& entry, Config& config) {
  if (entry.shape == TomlEntry::Shape::kEmptyTable && entry.path.size() == 2) return;
  const bool is_rate = table == "rates.gpus";
  require(entry.path.size() > 2 && (!is_rate || entry.shape == TomlEntry::Shape::kSingle),
          "[{}] takes lines such as {}", table, is_rate ? "A100 = 1.25" : R"(ACCOUNT = ["USER"])");
  // A name with a dot reads as two keys.
  const std::string name = join(std::span{entry.path}.subspan(2), ".");
  require(!name.empty(), "a key of [{}] cannot be empty", table);
  std::vector<std::string> leaders;
  for (const std::string& value : entry.values) {
    if (is_rate) config.rates.gpu_hour_by_model[name] = parse_rate(value);
    if (!is_rate) add_names(leaders, value);
  }
  // Slurm keeps accounts in lower case.
  for (const std::string& leader : leaders) config.privacy.led_accounts[leader].push_back(lower_case(name));
}

/// `[limits.users.NAME]` and `[limits.groups.NAME]` take the quota's keys of `[limits]`.
void apply(TomlEntry entry, Config& config) {
  std::vector<std::string>& path = entry.path;
  // A user's runner reads `[notify]` from the file that their personal daemon reads too.
  if (lower_case(path.at(0)) == "notify" && (path.size() > 1 || entry.shape == TomlEntry::Shape::kEmptyTable)) return;
  const std::string table = path.size() > 1 ? lower_case(path[0] + "." + path[1]) : "";
  if (table == "web.leaders" || table == "rates.gpus") return apply_named(table, entry, config);
  if (table != "limits.users" && table != "limits.groups") return apply_plain(entry, config);
  if (entry.shape == TomlEntry::Shape::kEmptyTable && path.size() <= 3) return;
  require(path.size() > 3 && lower_case(path.back()).starts_with("max"),
          "[{}.NAME] takes max_gpus, max_gpu_memory and max_time, not {}", table, quote(path.back()));
  // A name with a dot reads as two keys.
  const std::string name = join(std::span{path}.subspan(2, path.size() - 3), ".");
  Quota& quota = (table == "limits.users" ? config.limits.users : config.limits.groups)[name];
  Config named{.limits = {.everyone = quota}};
  path = {"limits", path.back()};
  apply_plain(entry, named);
  quota = named.limits.everyone;
}

Result<Config> read_config(const std::string& path, bool must_exist, std::string_view only_table = {}) {
  const auto text = read_text_file(path, kLargestFile.count + 1);
  if (!text && errno == ENOENT && !must_exist) return Config{};
  if (!text) return fail_errno("cannot read the configuration {}", printable(path));
  if (text->size() > kLargestFile.count) {
    return fail(Fault::kInvalid, "{} is over {}, which is too large for a configuration file", printable(path),
                size_text(kLargestFile));
  }
  auto config = parse_config(*text, only_table);
  return config ? config : fail(Fault::kInvalid, "{}, {}", printable(path), config.error().message);
}

}  // namespace

Result<Config> parse_config(std::string_view text, std::string_view only_table) {
  const auto entries = toml_entries(text);
  if (!entries) return entries.error();
  Config config;
  for (const TomlEntry& entry : *entries) {
    if (!only_table.empty() && lower_case(entry.path.at(0)) != only_table) continue;
    try {
      apply(entry, config);
    } catch (const Failure& failure) {
      return fail(Fault::kInvalid, "line {}: {}", entry.line, failure.error.message);
    }
  }
  if (const Thresholds& set = config.thresholds;
      set.idle_load_percent >= set.low_load_percent || set.low_load_percent > set.high_load_percent) {
    return fail(Fault::kInvalid, "[findings] idle_load, low_load and high_load must rise, and are {:g}, {:g} and {:g}",
                set.idle_load_percent, set.low_load_percent, set.high_load_percent);
  }
  if (const IdleJobSettings& idle = config.idle_jobs;
      idle.action == IdleJobSettings::Action::kCancel && idle.cancel_after <= idle.warn_after) {
    return fail(Fault::kInvalid, "[idle_jobs] cancel_after must be longer than warn_after, and they are {} and {}",
                duration_text(idle.cancel_after), duration_text(idle.warn_after));
  }
  return config;
}

std::vector<std::string> keep_what_needs_a_restart(Config& next, const Config& started_with) {
  std::vector<std::string> changed;
  const auto keep = [&](std::string_view name, auto& value, const auto& old) {
    if (std::exchange(value, old) != old) changed.push_back(as_written(name));
  };
  keep("sampling.interval", next.interval, started_with.interval);
  keep("web.listen", next.listen, started_with.listen);
  keep("web.metrics_only", next.metrics_only, started_with.metrics_only);
  keep("web.proxy_socket", next.proxy_socket, started_with.proxy_socket);
  keep("web.user", next.web_user, started_with.web_user);
  keep("gpus.simulate", next.simulate, started_with.simulate);
  // Opening it takes no privilege.
  next.wall.awaits_restart = next.wall.enabled && !started_with.wall.enabled;
  if (next.wall.enabled) keep("wall.enabled", next.wall.enabled, started_with.wall.enabled);
  keep("wall.cgroup", next.wall.cgroup, started_with.wall.cgroup);
  keep("slurm.watch", next.slurm.watch, started_with.slurm.watch);
  keep("slurm.node", next.slurm.node, started_with.slurm.node);
  keep("slurm.cgroup_root", next.slurm.cgroup_root, started_with.slurm.cgroup_root);
  return changed;
}

std::string job_link_template(const Config& config, const std::string& base) {
  return config.job_link.value_or(base + "/job/{job}?at={start}");
}

void hide_jobs_as_slurm_does(Config& config, const std::string& slurm_conf) {
  if (config.chose_privacy) return;
  config.privacy.enabled = true;
  config.private_for = slurm_conf;
}

Result<Config> load_table(const std::string& path, std::string_view table) { return read_config(path, false, table); }

Result<Config> load_config(const DaemonFlags& flags, const std::string& usual_file) {
  auto config = read_config(flags.config.value_or(usual_file), flags.config.has_value());
  if (!config) return config;
  try {
    if (flags.interval) set_interval(*config, *flags.interval);
    if (flags.listen) set_listen(*config, *flags.listen);
    if (flags.prometheus) set_prometheus(*config, *flags.prometheus);
    require(!flags.prometheus || !flags.simulate, "a cluster view has no GPUs: give --prometheus or --simulate");
  } catch (const Failure& failure) {
    return failure.error;
  }
  if (flags.simulate) config->simulate = flags.simulate;
  if (const auto path = flags.prometheus ? find_slurm_conf() : std::nullopt) {
    if (SlurmSite::read(*path).value_or(SlurmSite{}).hides_jobs()) hide_jobs_as_slurm_does(*config, *path);
  }
  return config;
}

}  // namespace gpuyard
