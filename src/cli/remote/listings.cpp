// Genv's listings of a pool. gpuyard is asked in its own terms, which know time zones and use without a booking.

#include <map>

#include "api/messages.h"
#include "base/log.h"
#include "cli/genv/listing.h"
#include "cli/output.h"
#include "cli/remote/remote_commands.h"
#include "formats/genv_state.h"

namespace gpuyard {
namespace {

struct HostDevices {
  std::string host;
  std::size_t total = 0;
  std::size_t available = 0;
  bool simulated = false;
};

void describe(Json& json, HostDevices& devices) {
  json("host", devices.host);
  json("total", devices.total);
  json("available", devices.available);
  json("simulated", devices.simulated);
}

struct HostEnvironment {
  std::string host;
  std::string eid;
  std::optional<std::string> job;
  std::string user;
  std::optional<std::string> name;
  WallTime created;
};

void describe(Json& json, HostEnvironment& environment) {
  json("host", environment.host);
  json("eid", environment.eid);
  json("id", environment.job);
  json("user", environment.user);
  json("name", environment.name);
  json("created", environment.created);
}

struct ListedEnvironments {
  std::vector<EnvironmentStatus> all;
};

void describe(Json& json, ListedEnvironments& listed) { json("environments", listed.all); }

constexpr auto kHostDevicesColumns = std::to_array<ListingColumn>({{"HOST", 25}, {"TOTAL", 9}, {"AVAILABLE"}});
constexpr auto kHostEnvsColumns =
    std::to_array<ListingColumn>({{"HOST", 25}, {"ID", 8}, {"USER", 16}, {"NAME", 16}, {"CREATED"}});
constexpr auto kHostEnvsFields = std::to_array<QueryField<HostEnvironment>>({
    {"hostname", [](const HostEnvironment& one) { return one.host; }},
    {"eid", [](const HostEnvironment& one) { return one.eid; }},
    {"creation", [](const HostEnvironment& one) { return genv_time_text(one.created); }},
});

struct PoolListing : Listing {
  explicit PoolListing(Arguments& arguments) {
    declare(arguments);
    arguments.flag("--no-summary", no_summary, "Leave out the totals");
    arguments.parse();
    check(arguments);
  }

  [[nodiscard]] std::string summary(std::string_view totals, const Turnout& turnout) const {
    return no_summary ? "" : fmt::format("\nTotal {} on {} hosts\n", totals, turnout.answered);
  }

  bool no_summary = false;
};

HostDevices count_devices(const Answer& answer) {
  std::map<int, bool> is_available;
  bool simulated = false;
  if (answer.is_genv) {
    for (const GenvDevice& device : read_genv_state(answer.output, GenvPart::kDevices).or_throw().devices)
      is_available[device.index] = device.attachments.empty();
  } else {
    const auto node = from_json<NodeStatus>(answer.output);
    if (node.driver.problem) say("{} has no GPUs: {}", answer.host.name(), printable(*node.driver.problem));
    simulated = node.driver.simulated;
    // A card is available if all its MIG instances are.
    for (const GpuStatus& gpu : node.gpus)
      is_available.try_emplace(gpu.index, true).first->second &=
          gpu.state == GpuState::kFree || gpu.state == GpuState::kPartitioned;
  }
  const auto available = std::ranges::count_if(is_available, [](const auto& card) { return card.second; });
  return {answer.host.name(), is_available.size(), static_cast<std::size_t>(available), simulated};
}

Turnout gather_environments(const PoolFlags& flags, std::vector<HostEnvironment>& found) {
  const Pool pool{flags};
  const Question question{.words = {"envs", "--json"}, .genv_words = {"usage", "snapshot", "--type", "envs"}};
  return pool.ask(pool.questions(question), [&](const Answer& answer) {
    const std::string host = answer.host.name();
    if (answer.is_genv) {
      for (const GenvEnvironment& one : read_genv_state(answer.output, GenvPart::kEnvs).or_throw().envs) {
        found.push_back({host, one.eid, std::nullopt, one.username.value_or(std::to_string(raw(one.uid))),
                         one.config.name, one.creation});
      }
    } else {
      for (const EnvironmentStatus& one : from_json<ListedEnvironments>(answer.output).all)
        found.push_back({host, one.eid, one.id, one.user, unless_empty(one.name), one.created});
    }
  });
}

}  // namespace

int remote_devices_command(Arguments& arguments, const PoolFlags& flags) {
  const PoolListing listing{arguments};
  const Pool pool{flags};
  std::vector<HostDevices> hosts;
  const Question question{.words = {"gpus", "--json"}, .genv_words = {"usage", "snapshot", "--type", "devices"}};
  const Turnout turnout =
      pool.ask(pool.questions(question), [&](const Answer& answer) { hosts.push_back(count_devices(answer)); });
  if (listing.as_json()) {
    print(to_json(PoolList<HostDevices>{"hosts", hosts, turnout.failed}) + "\n");
    return turnout.exit_status();
  }
  HostDevices sum;
  std::vector<ListingRow> rows;
  std::vector<std::string> simulated;
  for (const HostDevices& one : hosts) {
    rows.push_back({one.host, std::to_string(one.total), std::to_string(one.available)});
    sum.total += one.total;
    sum.available += one.available;
    if (one.simulated) simulated.push_back(one.host);
  }
  print(listing.text(kHostDevicesColumns, std::move(rows)) +
        listing.summary(fmt::format("{} devices with {} available", sum.total, sum.available), turnout));
  // Genv's layout has no place for this.
  if (!simulated.empty() && ::isatty(STDERR_FILENO) == 1) say("the GPUs of {} are simulated", join(simulated, ", "));
  return turnout.exit_status();
}

int remote_envs_command(Arguments& arguments, const PoolFlags& flags) {
  const PoolListing listing{arguments};
  std::vector<HostEnvironment> found;
  const Turnout turnout = gather_environments(flags, found);
  std::vector<ListingRow> rows;
  rows.reserve(found.size());
  for (const HostEnvironment& one : found)
    rows.push_back({one.host, one.eid, one.user, one.name.value_or(""), listing.time_text(one.created, wall_now())});
  print(listing.as_json() ? to_json(PoolList<HostEnvironment>{"environments", found, turnout.failed}) + "\n"
                          : listing.text(kHostEnvsColumns, std::move(rows)) +
                                listing.summary(fmt::format("{} environments", found.size()), turnout));
  return turnout.exit_status();
}

int remote_query_command(Arguments& arguments, const PoolFlags& flags) {
  std::optional<std::string> name;
  bool json = false;
  arguments.option("--name", "NAME", name, "The environments' name");
  Query<HostEnvironment> query{arguments, kHostEnvsFields};
  arguments.flag("--json", json, "Print all their fields as JSON");
  arguments.parse();
  if (!name) end_misused(arguments, "--name is required");
  if (!json) query.check(arguments);
  std::vector<HostEnvironment> found;
  const Turnout turnout = gather_environments(flags, found);
  std::erase_if(found, [&](const HostEnvironment& one) { return one.name != name; });
  if (json) {
    print(to_json(PoolList<HostEnvironment>{"environments", found, turnout.failed}) + "\n");
  } else {
    for (const HostEnvironment& one : found) print(query.line(one));
  }
  return turnout.exit_status();
}

}  // namespace gpuyard
