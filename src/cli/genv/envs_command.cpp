#include "base/log.h"
#include "cli/booking/booking.h"
#include "cli/genv/environment_json.h"
#include "cli/genv/listing.h"
#include "cli/genv/plumbing.h"
#include "cli/genv/plumbing_commands.h"
#include "cli/genv/refusal.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "formats/genv_state.h"

namespace gpuyard {
namespace {

std::string kernels_cell(const EnvironmentStatus& environment) {
  std::vector<std::string> ids;
  std::ranges::transform(environment.kernel_ids, std::back_inserter(ids), list_item);
  return join(ids, " ");
}

constexpr auto kEnvsColumns =
    std::to_array<ListingColumn>({{"ID", 8}, {"USER", 16}, {"NAME", 16}, {"CREATED", 21}, {"PID(S)"}});

constexpr auto kEnvsFields = std::to_array<QueryField<EnvironmentStatus>>({
    {"eid", [](const EnvironmentStatus& one) { return one.eid; }},
    {"creation", [](const EnvironmentStatus& one) { return genv_time_text(one.created); }},
    {"uid", [](const EnvironmentStatus& one) { return std::to_string(raw(one.uid)); }},
    {"username", [](const EnvironmentStatus& one) { return user_name(one).value_or(""); }},
    {"config.name", [](const EnvironmentStatus& one) { return one.config.name.value_or(""); }},
    {"config.gpus",
     [](const EnvironmentStatus& one) { return one.config.gpus ? std::to_string(*one.config.gpus) : ""; }},
    {"config.gpu_memory", [](const EnvironmentStatus& one) { return one.config.gpu_memory.value_or(""); }},
    {"pids", holders_cell},
    {"kernel_ids", kernels_cell},
    {"job", [](const EnvironmentStatus& one) { return one.id; }},
});

struct EnvsAsJson {
  bool simulated = false;
  std::vector<EnvironmentStatus> environments;
};

void describe(Json& json, EnvsAsJson& list) {
  json("simulated", list.simulated);
  json("environments", list.environments);
}

/// `--pid` or `--kernel-id`.
struct HolderFlags {
  explicit HolderFlags(Arguments& arguments) {
    arguments.option("--pid", "PID", pid_text, "A process");
    arguments.option("--kernel-id", "ID", kernel_id, "A Jupyter kernel");
    arguments.excludes("--pid", "--kernel-id");
  }

  std::optional<std::string> pid_text;
  std::optional<std::string> kernel_id;
};

Pid parse_holder_pid(const Arguments& arguments, const std::string& text) {
  const auto pid = to_number<std::int32_t>(text);
  if (!(pid > 0)) end_misused(arguments, fmt::format("--pid takes a process's number, not {}", quote(text)));
  return Pid{*pid};
}

/// Absent for a kernel.
std::optional<Pid> holder_pid(const Arguments& arguments, const HolderFlags& holder) {
  if (holder.kernel_id) return std::nullopt;
  if (!holder.pid_text) end_misused(arguments, "--pid or --kernel-id is required");
  return parse_holder_pid(arguments, *holder.pid_text);
}

int envs_ps(Arguments& arguments, Plumbing& plumbing, Listing& listing) {
  listing.declare(arguments);
  arguments.parse();
  listing.check(arguments);
  const Sharing sharing = plumbing.sharing();
  std::vector<ListingRow> rows;
  rows.reserve(sharing.environments.size());
  for (const EnvironmentStatus& one : sharing.environments)
    rows.push_back(
        {one.eid, owner_cell(one), one.name, listing.time_text(one.created, sharing.node.time), holders_cell(one)});
  print(listing.as_json() ? to_json(EnvsAsJson{sharing.node.driver.simulated, sharing.environments}) + "\n"
                          : listing.text(kEnvsColumns, std::move(rows)));
  return 0;
}

int envs_activate(Arguments& arguments, Plumbing& plumbing) {
  ActivateRequest request;
  std::optional<std::string> uid;
  std::optional<std::string> username;
  arguments.option("--eid", "ID", request.eid, "Your environment to join, or to make");
  arguments.option("--uid", "UID", uid, "Must be the uid of that process");
  arguments.option("--username", "NAME", username, "Has no effect: the name comes from the uid");
  HolderFlags holder{arguments};
  arguments.parse();
  if (!request.eid) end_misused(arguments, "--eid is required");
  if (uid) {
    const auto number = to_number<std::uint32_t>(*uid);
    if (!number) end_misused(arguments, fmt::format("--uid takes a user's number, not {}", quote(*uid)));
    request.uid = Uid{*number};
  }
  request.pid = holder_pid(arguments, holder);
  request.kernel_id = holder.kernel_id;
  request.among = slurm_gpus();
  const Grant grant = await_grant(plumbing.daemon(), request_line(request)).or_throw();
  if (wants_json()) print(environment_json(grant));
  return 0;
}

int envs_deactivate(Arguments& arguments, Plumbing& plumbing) {
  std::optional<std::string> pid;
  arguments.option("--pid", "PID", pid, "The process that leaves");
  arguments.parse();
  if (!pid) end_misused(arguments, "--pid is required");
  const DeactivateRequest request{.pid = parse_holder_pid(arguments, *pid)};
  // A process that has ended holds nothing, which is what was asked for.
  const auto left = plumbing.daemon().ask_for<Departures>(request);
  if (!left && left.error().fault != Fault::kNotFound) throw Failure{left.error()};
  if (wants_json()) print_json(left ? *left : Departures{});
  return 0;
}

/// Nothing for `--clear`.
std::optional<std::string> setting_value(Arguments& arguments, const std::string& option,
                                         const std::string& value_name) {
  std::optional<std::string> value;
  bool clear = false;
  arguments.option(option, value_name, value, "The new value");
  arguments.flag("--clear", clear, "Unset it");
  arguments.excludes(option, "--clear");
  arguments.parse();
  if (!value && !clear) end_misused(arguments, option + " or --clear is required");
  return value;
}

int envs_config(Arguments& arguments, Plumbing& plumbing) {
  TargetFlags target{arguments};
  const auto configure = [&](const char* field, const EnvironmentConfig& config) {
    const ConfigureRequest request{target.target(arguments), config, {field}};
    const auto grant = await_grant(plumbing.daemon(), request_line(request));
    if (!grant) end_refused(grant.error(), {});
    if (wants_json()) print(environment_json(*grant));
    return 0;
  };
  const auto gpus = [&](Arguments& words) {
    const auto count = setting_value(words, "--count", "N");
    return configure("gpus", {.gpus = count ? std::optional{parse_count(*count, "--count").or_throw()} : std::nullopt});
  };
  const auto name = [&](Arguments& words) {
    return configure("name", {.name = unless_empty(setting_value(words, "--name", "NAME").value_or(""))});
  };
  const auto memory = [&](Arguments& words) {
    const auto size = setting_value(words, "--gpu-memory", "SIZE");
    if (size) parse_size(*size).or_throw();
    return configure("gpu_memory", {.gpu_memory = size});
  };
  return run_subcommand(arguments, {{"gpus", "How many GPUs `devices attach` books", gpus},
                                    {"name", "The environment's name", name},
                                    {"gpu-memory", "How much memory of each GPU it books, now and later", memory}});
}

int envs_find(Arguments& arguments, Plumbing& plumbing) {
  HolderFlags holder{arguments};
  arguments.parse();
  const std::optional<Pid> pid = holder_pid(arguments, holder);
  std::string text;
  std::vector<EnvironmentStatus> found;
  for (const EnvironmentStatus& one : plumbing.sharing().environments) {
    // Anyone can claim a kernel's id, and JupyterLab puts the kernel on the GPUs of what is found.
    const bool holds = pid ? std::ranges::count(one.holders, *pid) > 0
                           : is_callers(one) && std::ranges::count(one.kernel_ids, *holder.kernel_id) > 0;
    if (!holds) continue;
    text += printable(one.eid) + "\n";
    found.push_back(one);
  }
  print(wants_json() ? to_json(JsonField{"environments", found}) + "\n" : text);
  return 0;
}

int envs_query(Arguments& arguments, Plumbing& plumbing) {
  std::optional<std::string> eid;
  arguments.option("--eid", "ID", eid, "Only this environment");
  FieldQuery<EnvironmentStatus> query{arguments, kEnvsFields};
  arguments.parse();
  if (!wants_json()) query.check(arguments);
  std::vector<EnvironmentStatus> found;
  if (eid) {
    found = {plumbing.daemon().ask_for<Grant>(EnvironmentRequest{{.eid = eid}}).or_throw().environment.value()};
  } else {
    found = plumbing.sharing().environments;
  }
  std::string text;
  for (const EnvironmentStatus& one : found) text += query.line(one);
  print(wants_json() ? to_json(JsonField{"environments", found}) + "\n" : text);
  return 0;
}

}  // namespace

int envs_command(Arguments& arguments) {
  Plumbing plumbing{arguments, Plumbing::Resets::kEnvironments};
  Listing listing;
  listing.declare(arguments);
  const auto with_daemon = [&](auto run) {
    return [&plumbing, run](Arguments& words) { return run(words, plumbing); };
  };
  return run_subcommand(
      arguments,
      {{"ps", "List the live environments", [&](Arguments& words) { return envs_ps(words, plumbing, listing); }},
       {"activate", "Add a process or a Jupyter kernel to an environment", with_daemon(envs_activate)},
       {"deactivate", "Take a process out of its environments", with_daemon(envs_deactivate)},
       {"config", "Set or clear one of an environment's settings", with_daemon(envs_config)},
       {"find", "Print the environments that a process or a kernel is in", with_daemon(envs_find)},
       {"query", "Print chosen fields, a line for each environment", with_daemon(envs_query)}},
      "ps");
}

}  // namespace gpuyard
