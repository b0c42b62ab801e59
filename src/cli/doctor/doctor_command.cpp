#include <glob.h>
#include <sys/stat.h>

#include <thread>

#include "api/client.h"
#include "api/nodes_messages.h"
#include "api/prolog_records.h"
#include "base/child.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/driver_checks.h"
#include "cli/doctor/gres_checks.h"
#include "cli/doctor/slurm_checks.h"
#include "cli/doctor/wall_checks.h"
#include "cli/doctor/web_checks.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/reports/web_client.h"
#include "probe/slurm_tree.h"

namespace gpuyard {
namespace {

constexpr auto kFine = Check::Verdict::kFine;
constexpr auto kAdvice = Check::Verdict::kAdvice;
constexpr auto kFault = Check::Verdict::kFault;

/// A TaskEpilog runs as the job's owner.
bool anyone_can_run(const std::string& path) {
  struct stat found{};
  const bool open = ::stat(path.c_str(), &found) == 0 && (found.st_mode & S_IXOTH) != 0;
  return open && (path == "/" || !path.starts_with('/') || anyone_can_run(parent_folder(path)));
}

std::vector<HookScript> read_scripts(const std::string& pattern) {
  std::vector<HookScript> scripts;
  glob_t found{};
  const int status = ::glob(pattern.c_str(), GLOB_ERR, nullptr, &found);
  if (status == 0) {
    for (const char* path : std::span{found.gl_pathv, found.gl_pathc})
      scripts.push_back({path, read_file(path), anyone_can_run(path)});
  } else if (::access(pattern.c_str(), F_OK) != 0 && errno == EACCES) {
    scripts.push_back({pattern, std::nullopt, false});
  }
  ::globfree(&found);
  return scripts;
}

void check_scrapes(const NodeList& list, Checks& checks) {
  const auto up = static_cast<std::size_t>(std::ranges::count(list.nodes, true, &NodeSummary::up));
  if (list.problem || up == 0) {
    checks.push_back({kFault, "view",
                      list.problem.value_or("the view has no node's metrics yet. Unless it has only just started, let "
                                            "Prometheus scrape their daemons")});
  } else if (up < list.nodes.size()) {
    checks.push_back(
        {kAdvice, "view",
         fmt::format("Prometheus scrapes only {} of {} nodes: `gpuyard gpus` lists them", up, list.nodes.size())});
  } else {
    checks.push_back({kFine, "view", "Prometheus scrapes " + counted(up, "node")});
  }
}

ClientConfig read_client_config(Checks& checks) {
  try {
    return client_config();
  } catch (const Failure& failure) {
    checks.push_back({kFault, "config", failure.error.message});
    return {};
  }
}

void check_client_url(const ClientConfig& config, Checks& checks) {
  const auto answer = fetch_route(config, "/api/v1/jobs?limit=1");
  checks.push_back(
      {answer ? kFine : kFault, "client", answer ? "gpuyard answers at " + *config.url : answer.error().message});
}

/// A daemon that has only just started takes a second to write its GPUs there.
std::optional<SlurmNotice> await_notice(const std::string& socket, const NodeStatus& node) {
  const Instant deadline = instant_now() + 3s;
  auto notice = SlurmNotice::read(socket);
  while (notice && notice->gpus.size() != node.gpus.size() && instant_now() < deadline) {
    std::this_thread::sleep_for(50ms);
    notice = SlurmNotice::read(socket);
  }
  return notice;
}

/// A view of machines without Slurm has no sacct, so one that has never answered is no fault.
void check_accounting(const Pong& view, const std::optional<SlurmSite>& site, Checks& checks) {
  if (view.accounting_problem) {
    checks.push_back({view.uses_accounting == true ? kFault : kAdvice, "sacct", *view.accounting_problem});
  } else if (view.uses_accounting == true) {
    checks.push_back({kFine, "sacct", "Slurm's accounting answers, and tells how jobs ended"});
    const std::string tracked = site ? site->slurm.value("AccountingStorageTRES") : "";
    if (!site || lower_case(tracked).find("gres/gpu") != std::string::npos) return;
    checks.push_back({kFault,
                      "sacct",
                      "Slurm does not count GPUs, so those that no node reports are missing from the sums",
                      site->path,
                      {fmt::format("AccountingStorageTRES={}{}gres/gpu", tracked, tracked.empty() ? "" : ",")}});
  }
}

struct DaemonFacts {
  bool is_view = false;
  std::optional<SlurmNotice> notice;
};

DaemonFacts check_daemon(const std::optional<SlurmSite>& site, Checks& checks) {
  const bool on_slurm = site.has_value();
  const bool hides_jobs = site && site->hides_jobs();
  Locations locations = chosen_locations();
  // Slurm's hooks talk to no personal daemon.
  if (on_slurm && locations.personal) locations = system_locations();
  Client client{locations};
  const auto daemon = client.ask_for<Pong>(PingRequest{}, 3s);
  if (!daemon) {
    const bool is_system = locations.socket == system_locations().socket;
    checks.push_back(
        {kFault, "socket",
         is_system ? "the system's daemon does not answer at " + locations.socket : daemon.error().message});
    if (is_system) checks.back().lines = {"systemctl enable --now gpuyard"};
    return {};
  }
  checks.push_back({kFine, "socket", fmt::format("daemon {} answers at {}", daemon->version, locations.socket)});
  if (daemon->idle_jobs_problem) checks.push_back({kFault, "idle", *daemon->idle_jobs_problem});
  if (daemon->is_view) {
    check_scrapes(client.ask_for<NodeList>(NodesRequest{}).or_throw(), checks);
    check_accounting(*daemon, site, checks);
    check_web(*daemon, {.hides_jobs = hides_jobs}, checks);
    return {.is_view = true};
  }
  if (daemon->version != GPUYARD_VERSION)
    checks.push_back({kAdvice, "socket", "this is gpuyard " GPUYARD_VERSION, "", {"systemctl restart gpuyard"}});
  if (on_slurm && !daemon->watches_slurm)
    checks.push_back(
        {kFault, "socket", "the daemon does not watch Slurm", system_locations().config, {"[slurm]", "watch = true"}});
  if (!daemon->has_root && !locations.personal) {
    checks.push_back(
        {kAdvice, "enforce",
         "the daemon runs without root, so it cannot stop other users' processes or write to their terminals"});
  }
  const NodeStatus node = client.ask_for<NodeStatus>(NodeRequest{}).or_throw();
  check_driver(node, on_slurm, checks);
  check_wall(client, checks);
  const auto notice = on_slurm && daemon->watches_slurm ? await_notice(locations.socket, node) : std::nullopt;
  check_web(*daemon, {on_slurm, hides_jobs, notice && notice->chose_public}, checks);
  return {.notice = notice};
}

/// Gives the name that Slurm's cgroups have for this node.
std::string check_cgroups(Checks& checks) {
  SlurmTree tree;
  const auto& jobs = tree.list(true);
  const auto has = [&](const char* name) {
    return ::access(fmt::format("{}/{}", tree.root(), name).c_str(), F_OK) == 0;
  };
  if (!has("cgroup.controllers") && !has("memory") && !has("cpuset")) {
    checks.push_back(
        {kFault, "cgroups", "none are mounted at " + tree.root(), "", {"mount -t cgroup2 none " + tree.root()}});
    return host_name();
  }
  const std::string_view v1 = has("unified") ? "hybrid" : "v1";
  checks.push_back(
      {kFine, "cgroups",
       fmt::format("{}; {}", has("cgroup.controllers") ? "v2" : v1,
                   tree.has_slurm() ? counted(jobs.size(), "Slurm job") + " now" : "Slurm has made none yet")});
  return jobs.empty() || jobs.begin()->second.node.empty() ? host_name() : jobs.begin()->second.node;
}

void check_files(const SlurmSite& site, const std::optional<SlurmNotice>& daemon, Checks& checks) {
  for (const std::string& path : site.slurm.unread()) {
    checks.push_back({kAdvice, "slurm",
                      fmt::format("cannot read {}, which slurm.conf includes, so its settings are not followed, "
                                  "PrivateData among them",
                                  path)});
  }
  if (daemon && daemon->conf != site.path) {
    checks.push_back({kAdvice, "slurm",
                      fmt::format("these checks are of {}, but the daemon has {} until a Prolog names slurmd's",
                                  site.path, daemon->conf.empty() ? "no slurm.conf" : daemon->conf)});
  }
}

Check idle_enforce_check() {
  return {.verdict = kAdvice,
          .subject = "enforce",
          .finding = "[enforce] has no effect on Slurm's jobs: it stops nothing in them, and never finds them idle",
          .details = {"To warn and cancel idle jobs, set [idle_jobs] on the cluster view: see docs/admin/cluster.md."}};
}

void check_machine(Checks& checks) {
  const Locations chosen = chosen_locations();
  const SlurmdRecord slurmd =
      PrologRecords{(chosen.personal ? system_locations() : chosen).socket}.slurmd().value_or(SlurmdRecord{});
  const auto path = find_slurm_conf(slurmd.conf);
  auto site = path ? SlurmSite::read(*path) : std::nullopt;
  const auto [is_view, notice] = check_daemon(site, checks);
  if (site && !is_view) {
    const std::string in_cgroups = check_cgroups(checks);
    // The daemon may have been told its node in `[slurm] node`.
    const std::string node = notice && site->node_line(notice->node) ? notice->node : in_cgroups;
    check_files(*site, notice, checks);
    if (notice && notice->chose_policy) checks.push_back(idle_enforce_check());
    site->learn_version();
    check_gres(*site, site->node_name(node, slurmd.node), notice, checks);
    const SlurmSetup setup{parent_folder(*path), site->slurm, site->cgroup,
                           parent_folder(program_folder()) + "/libexec/gpuyard", read_scripts};
    std::ranges::move(check_slurm(setup), std::back_inserter(checks));
    if (!anyone_can_run(setup.hooks + "/task-epilog")) {
      checks.push_back({kFault, "hooks",
                        fmt::format("users cannot run {}/task-epilog: install gpuyard where they can", setup.hooks)});
    }
  } else if (!is_view) {
    checks.push_back(
        {path ? kFault : kFine, "slurm",
         path ? "cannot read " + *path : "there is no slurm.conf; if this is a Slurm node, set SLURM_CONF"});
  }
}

std::string checks_text(const Checks& checks) {
  std::string text;
  bool slurm_changes = false;
  // The lines to paste are not wrapped.
  const auto add_prose = [&](const std::string& lead, std::string_view prose) {
    text += wrapped_line(lead + printable(prose), stdout_width(), lead.size()) + "\n";
  };
  for (const Check& check : checks) {
    const std::string_view trouble = check.verdict == kFault ? "FIX" : "advice";
    add_prose(fmt::format("{:7}{:9}", check.verdict == kFine ? "ok" : trouble, check.subject), check.finding);
    for (const std::string& line : check.details) add_prose(fmt::format("{:20}", ""), line);
    if (!check.lines.empty())
      text += fmt::format("{:16}{}\n", "",
                          check.file.empty() ? "Run:" : fmt::format("Put into {}:", printable(check.file)));
    for (const std::string& line : check.lines) text += fmt::format("{:20}{}\n", "", printable(line));
    slurm_changes |= check.file.ends_with(".conf");
  }
  if (!slurm_changes) return text;
  text += '\n';
  add_prose("", "Slurm's files must be the same on every node. After changing them, restart slurmctld and slurmd.");
  return text;
}

}  // namespace

int doctor_command(Arguments& arguments) {
  arguments.parse();
  Checks checks;
  const ClientConfig client = read_client_config(checks);
  if (client.url && chosen_locations().personal) {
    checks.push_back(
        {kFine, "socket", "a login node needs no daemon; if jobs run here, run `systemctl enable --now gpuyard`"});
  } else {
    check_machine(checks);
  }
  if (client.url) check_client_url(client, checks);
  print(wants_json() ? to_json(JsonField{"checks", checks}) + "\n" : checks_text(checks));
  return std::ranges::count(checks, kFault, &Check::verdict) > 0 ? 1 : 0;
}

}  // namespace gpuyard
