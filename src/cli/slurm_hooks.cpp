#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "api/connection.h"
#include "api/locations.h"
#include "api/messages.h"
#include "api/prolog_records.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/report_text.h"

// A Prolog or Epilog that fails or hangs drains the node, and a TaskEpilog that hangs does so too. So whatever happens,
// these end soon, with status 0, and say nothing of their own trouble in a job's output.

namespace gpuyard {
namespace {

constexpr Duration kPatienceOfAHook = 900ms;
constexpr Duration kLongestPause = 5s;

void end_soon_and_well() {
  for (const int signal : {SIGALRM, SIGPIPE, SIGXFSZ, SIGSEGV, SIGABRT, SIGBUS})
    std::signal(signal, [](int /*signal*/) { ::_exit(0); });
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::alarm(1);
}

std::string variable(const char* name) { return valid_utf8(environment_variable(name).value_or("")); }

/// The system's comes first, since a TaskEpilog has its user's variables.
std::string hook_socket() {
  const std::string system = system_locations().socket;
  return ::access(system.c_str(), F_OK) == 0 ? system : environment_variable("GPUYARD_SOCKET").value_or(system);
}

/// Slurm runs a step's TaskEpilogs one after another. If each of a hundred waited for a stopped daemon, Slurm would
/// take the step for unkillable. A daemon that runs touches its socket every second.
bool daemon_has_a_pulse() {
  struct stat socket{};
  return ::stat(hook_socket().c_str(), &socket) == 0 &&
         wall_now() - WallTime{std::chrono::seconds{socket.st_mtime}} < kLongestPause;
}

template <class Request>
std::optional<std::string> ask_once(const Request& request) {
  auto connection = Connection::open(hook_socket());
  return connection ? connection->exchange(request_line(request), kPatienceOfAHook) : std::nullopt;
}

/// From a list such as `8(x2),4`, which has a count for each of the job's nodes.
std::vector<std::uint32_t> cores_by_node() {
  const std::string counts = variable("SLURM_JOB_CPUS_PER_NODE");
  std::vector<std::uint32_t> by_node;
  for (const std::string_view item : split(counts, ',')) {
    const std::size_t repeat = item.find("(x");
    const auto times = repeat == std::string_view::npos
                           ? 1
                           : to_number<std::uint16_t>(item.substr(repeat + 2, item.size() - repeat - 3));
    by_node.insert(by_node.end(), times.value_or(0), to_number<std::uint32_t>(item.substr(0, repeat)).value_or(0));
  }
  return by_node;
}

std::optional<double> cores_on_this_node(const std::vector<std::uint32_t>& by_node) {
  const std::vector<std::string> nodes = expand_ranges(variable("SLURM_JOB_NODELIST"));
  auto place = static_cast<std::size_t>(std::ranges::find(nodes, variable("SLURMD_NODENAME")) - nodes.begin());
  // Before Slurm 23.02 the Prolog is not told the nodes.
  if (place == nodes.size())
    place = std::ranges::adjacent_find(by_node, std::not_equal_to{}) == by_node.end() ? 0 : by_node.size();
  return place < by_node.size() && by_node[place] > 0 ? std::optional<double>{by_node[place]} : std::nullopt;
}

void prolog() {
  const auto uid = to_number<std::uint32_t>(variable("SLURM_JOB_UID"));
  if (!uid) return;
  // UUIDs, where Slurm gives them, need no mapping.
  const std::string visible = variable("CUDA_VISIBLE_DEVICES");
  const auto names = split(visible, ',');
  const bool by_uuid =
      !names.empty() && std::ranges::all_of(names, [](std::string_view name) { return name.find('-') == 3; });
  const std::vector<std::uint32_t> cores = cores_by_node();
  const PrologRecord record{.id = variable("SLURM_JOB_ID"),
                            .sluid = variable("SLURM_JOB_SLUID"),
                            .cluster = variable("SLURM_CLUSTER_NAME"),
                            .uid = Uid{*uid},
                            .partition = variable("SLURM_JOB_PARTITION"),
                            .account = variable("SLURM_JOB_ACCOUNT"),
                            .gpus = by_uuid ? visible : variable("SLURM_JOB_GPUS"),
                            .cores = cores_on_this_node(cores),
                            .node_count = cores.empty() ? std::nullopt : std::optional{static_cast<int>(cores.size())},
                            .time = instant_now()};
  PrologRecords{hook_socket()}.write(record).or_throw();
}

void epilog() {
  const std::string id = variable("SLURM_JOB_ID");
  ask_once(EpilogRequest{id});
  PrologRecords{hook_socket()}.remove(id);
}

void task_epilog() {
  if (!daemon_has_a_pulse()) return;
  const auto reply =
      ask_once(TaskEndRequest{.claims = read_claims(environment_variable),
                              .in_batch_job = variable("ENVIRONMENT") == "BATCH",
                              .on_first_node = environment_variable("SLURM_NODEID").value_or("0") == "0"});
  const auto job = reply ? from_json<TaskEndReply>(*reply).job : std::nullopt;
  constexpr auto kOff = std::to_array<std::string_view>({"off", "0", "no", "false"});
  if (!job || std::ranges::count(kOff, lower_case(variable("GPUYARD_REPORT"))) > 0) return;
  // On stderr, which is the job's own. Its stdout goes nowhere.
  say("{}", trim(report_text(*job, Detail::kBrief, std::nullopt)));
}

}  // namespace

int slurm_command(Arguments& arguments) {
  std::string name;
  arguments.positional("HOOK", name, "prolog, epilog or task-epilog; docs/slurm.md shows where each goes");
  arguments.parse();
  const std::map<std::string_view, void (*)()> hooks{
      {"prolog", prolog}, {"epilog", epilog}, {"task-epilog", task_epilog}};
  const auto hook = hooks.find(name);
  if (hook == hooks.end())
    throw Failure{fail(Fault::kInvalid, "there is no hook {}: use prolog, epilog or task-epilog", quote(name))};
  end_soon_and_well();
  try {
    hook->second();
  } catch (const std::exception& error) {
    // Slurm puts this in its own log.
    if (name != "task-epilog") say("{}", error.what());
  }
  return 0;
}

}  // namespace gpuyard
