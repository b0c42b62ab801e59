#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "api/connection.h"
#include "api/locations.h"
#include "api/messages.h"
#include "api/prolog_records.h"
#include "api/slurm_notice.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reports/report_text.h"
#include "cli/slurm/mail_commands.h"
#include "cli/slurm/report_switch.h"
#include "cli/subcommands.h"
#include "formats/config.h"
#include "formats/link_template.h"
#include "probe/procfs.h"

// A Prolog or Epilog that fails or hangs drains the node, and a TaskEpilog that hangs does so too. So whatever happens,
// these end soon, with status 0, and say nothing of their own trouble in a job's output.

namespace gpuyard {
namespace {

constexpr Duration kPatienceOfAHook = 800ms;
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

std::optional<double> cores_on_this_node(const std::vector<std::uint32_t>& by_node) {
  const std::vector<std::string> nodes = expand_ranges(variable("SLURM_JOB_NODELIST"));
  auto place = static_cast<std::size_t>(std::ranges::find(nodes, variable("SLURMD_NODENAME")) - nodes.begin());
  // Before Slurm 23.02 the Prolog is not told the nodes.
  if (place == nodes.size())
    place = std::ranges::adjacent_find(by_node, std::not_equal_to{}) == by_node.end() ? 0 : by_node.size();
  return place < by_node.size() && by_node[place] > 0 ? std::optional<double>{by_node[place]} : std::nullopt;
}

/// Slurm gives UUIDs for MIG instances, and from 25.11 for all that AutoDetect finds. They need no mapping.
void add_gpus(PrologRecord& record) {
  record.gpus = variable("SLURM_JOB_GPUS");
  const std::string visible = variable("CUDA_VISIBLE_DEVICES");
  if (visible.find("GPU-") == std::string::npos && visible.find("MIG-") == std::string::npos) return;
  if (split(visible, ',').size() != split(record.gpus, ',').size()) record.gpus = visible;
  record.visible_gpus = visible;
}

std::optional<Component> own_component() {
  const auto whole = to_number<std::uint32_t>(variable("SLURM_HET_JOB_ID"));
  const auto own = to_number<std::uint32_t>(variable("SLURM_JOB_ID"));
  if (!whole || whole == 0U || own < whole) return std::nullopt;
  // Slurm 22.05 does not tell the Prolog the offset. Components' ids follow each other, and sacct has the last word.
  return Component{*whole, to_number<std::uint32_t>(variable("SLURM_HET_JOB_OFFSET")).value_or(*own - *whole)};
}

void prolog() {
  const auto uid = to_number<std::uint32_t>(variable("SLURM_JOB_UID"));
  if (!uid) return;
  const std::vector<std::uint32_t> cores = counts_by_node(variable("SLURM_JOB_CPUS_PER_NODE"));
  PrologRecord record{.id = variable("SLURM_JOB_ID"),
                      .sluid = variable("SLURM_JOB_SLUID"),
                      .cluster = variable("SLURM_CLUSTER_NAME"),
                      .uid = Uid{*uid},
                      .partition = variable("SLURM_JOB_PARTITION"),
                      .account = variable("SLURM_JOB_ACCOUNT"),
                      .cores = cores_on_this_node(cores),
                      .node_count = cores.empty() ? std::nullopt : std::optional{static_cast<int>(cores.size())},
                      .restarted = to_number<std::uint16_t>(variable("SLURM_JOB_RESTART_COUNT")).value_or(0) > 0,
                      .time = instant_now(),
                      .component = own_component()};
  add_gpus(record);
  const PrologRecords records{hook_socket()};
  records.write(record).or_throw();
  if (const std::string conf = variable("SLURM_CONF"); conf.starts_with('/'))
    records.write(SlurmdRecord{conf, variable("SLURMD_NODENAME")}).or_throw();
}

void epilog() {
  const std::string id = variable("SLURM_JOB_ID");
  const PrologRecords prologs{hook_socket()};
  const EpilogRecords epilogs{hook_socket()};
  const Uid owner{to_number<std::uint32_t>(variable("SLURM_JOB_UID")).value_or(raw(kUnknownOwner))};
  const auto name = epilogs.write({.id = id,
                                   .cluster = variable("SLURM_CLUSTER_NAME"),
                                   .uid = owner,
                                   .exit_code = variable("SLURM_JOB_EXIT_CODE2"),
                                   .time = instant_now(),
                                   .prolog = prologs.read(id)});
  prologs.remove(id);
  const auto reply = ask_once(EpilogRequest{id});
  // A daemon without root has read the file by now, and cannot remove it.
  struct stat socket{};
  if (name && reply && !error_in(*reply) && ::stat(hook_socket().c_str(), &socket) == 0 && socket.st_uid != 0)
    epilogs.remove(*name);
  if (!name) throw Failure{name.error()};
}

/// `batch`, `interactive` or a number. The variable for it can be left over from where the job was submitted.
std::string own_step() {
  constexpr std::string_view kStep = "/step_";
  const std::string cgroups = read_file("/proc/self/cgroup").value_or("");
  const std::size_t step = cgroups.find(kStep);
  if (step == std::string::npos) return "";
  const std::string rest = cgroups.substr(step + kStep.size());
  return rest.substr(0, rest.find_first_of("/\n"));
}

/// A time that every record of the job covers, whenever the daemon last saw it: when Slurm started this step.
WallTime start_of_step() {
  WallTime start = wall_now();
  walk_up(read_process(Pid{::getppid()}).value_or(Process{}), read_process, [&](const Process& above) {
    if (above.name == "slurmstepd") start = birth_time(above.id) + kClockTick;
    return above.name != "slurmstepd";
  });
  return start;
}

/// As the last daemon had it, or else as the next one will.
SlurmNotice site_settings() {
  if (auto notice = SlurmNotice::read(hook_socket())) return std::move(*notice);
  const Config config = load_config({}, system_locations().config).or_throw();
  Address address = config.listen.value_or(Address{"127.0.0.1", kUsualPort});
  if (address.host == "0.0.0.0" || address.host == "::") address.host = host_name();
  if (config.metrics_only && !address.is_loopback()) address.host = "127.0.0.1";
  return {.job_link = job_link_template(config, config.url.value_or("http://" + address.text())),
          .report = config.slurm.report,
          .no_report_partitions = config.slurm.no_report_partitions};
}

/// A link in a job's output is kept for good, so it must not reach to `now`. A job that srun made ends with this step.
/// One that salloc made goes on, and gets no other link.
WallTime end_of_link() {
  constexpr Duration kLongSession = 8h;
  // Of the two, only salloc sets these.
  const bool goes_on =
      environment_variable("SLURM_NODE_ALIASES") || environment_variable("SLURM_JOB_CPUS_PER_NODE_PACK_GROUP_0");
  const WallTime now = wall_now();
  if (!goes_on) return now;
  const auto limit = to_number<std::uint32_t>(variable("SLURM_JOB_END_TIME"));  // From Slurm 23.02 on.
  return limit ? std::clamp(WallTime{std::chrono::seconds{*limit}}, now, now + kLongSession) : now + kLongSession;
}

/// No daemon can say which task is the job's last, so the link follows its script, or else its first task.
void print_link_without_daemon(const TaskEndRequest& request) {
  const std::string step = own_step();
  const bool script_ended = step == "batch" || step == "interactive";
  if (!script_ended && (request.in_batch_job || step != "0" || variable("SLURM_PROCID") != "0")) return;
  const SlurmNotice site = site_settings();
  if (!take_report_switch(site, request.claims.partition, !script_ended)) return;
  const Job job{.cluster = variable("SLURM_CLUSTER_NAME"),
                .id = variable("SLURM_JOB_ID"),
                .node = environment_variable("SLURMD_NODENAME").value_or(host_name()),
                .user = variable("SLURM_JOB_USER"),
                .partition = request.claims.partition,
                .start = start_of_step(),
                .end = script_ended ? std::optional{wall_now()} : std::nullopt};
  say("job {} was not measured to its end, since the daemon does not answer. If it or the Prolog saw the job, it will "
      "have a record at\n  {}",
      printable(job.id), printable(fill_link(site.job_link, job, end_of_link()).or_throw()));
}

void print_job_report(JobReport report, const TaskEndRequest& request) {
  // The daemon has answered, so its notice is missing only if that could not be written.
  const SlurmNotice site = SlurmNotice::read(hook_socket()).value_or(SlurmNotice{});
  if (!take_report_switch(site, report.partition.value_or(request.claims.partition), !report.end)) return;
  if (!report.end && site.job_link.find("{to}") != std::string::npos) {
    const Job job{.cluster = report.cluster,
                  .id = report.id,
                  .node = report.nodes.at(0),
                  .user = report.user,
                  .partition = report.partition.value_or(""),
                  .start = report.start};
    report.url = fill_link(site.job_link, job, end_of_link()).or_throw();
  }
  // On stderr, which is the job's own. Its stdout goes nowhere.
  say("{}", trim(report_text(report, Detail::kBrief, std::nullopt, terminal_width(STDERR_FILENO))));
}

void task_epilog() {
  const TaskEndRequest request{.claims = read_claims(environment_variable),
                               .in_batch_job = variable("ENVIRONMENT") == "BATCH",
                               .on_first_node = environment_variable("SLURM_NODEID").value_or("0") == "0"};
  // Also where the report is off, since this has the daemon take the job's last sample.
  const auto reply = daemon_has_a_pulse() ? ask_once(request) : std::nullopt;
  if (!reply) return print_link_without_daemon(request);
  if (auto job = from_json<TaskEndReply>(*reply).job) print_job_report(std::move(*job), request);
}

int no_report_command(Arguments& arguments) {
  arguments.parse();
  if (!environment_variable("SLURMD_NODENAME")) {
    throw Failure{fail(Fault::kInvalid,
                       "no-report is for a batch script or a task. Out here, use `srun --quiet`, or export "
                       "GPUYARD_REPORT=off")};
  }
  // A script under `set -e` must not fail for the sake of its report.
  if (const auto done = turn_report_off(); !done) say("the report stays on: {}", done.error().message);
  return 0;
}

int run_hook(Arguments& arguments, void (*hook)()) {
  arguments.parse();
  end_soon_and_well();
  try {
    hook();
  } catch (const std::exception& error) {
    // Slurm puts this in its own log.
    if (hook != task_epilog) say("{}", error.what());
  }
  return 0;
}

}  // namespace

int slurm_command(Arguments& arguments) {
  const auto as_hook = [](void (*hook)()) { return [hook](Arguments& its_own) { return run_hook(its_own, hook); }; };
  return run_subcommand(
      arguments, {{"prolog", "For Prolog in slurm.conf: notes whose job it is", as_hook(prolog)},
                  {"epilog", "For Epilog: notes how the job ended", as_hook(epilog)},
                  {"task-epilog", "For TaskEpilog: ends the job's output with its report", as_hook(task_epilog)},
                  {"no-report", "In a batch script: turns this job's report off", no_report_command},
                  {"mail", "For MailProg: sends Slurm's mail, with the job's report", job_mail_command},
                  {"weekly", "For cron: mails each user what their jobs wasted, and the fix", weekly_mail_command}});
}

}  // namespace gpuyard
