#include <array>

#include "api/client.h"
#include "base/log.h"
#include "cli/booking/supervisor.h"
#include "cli/commands.h"
#include "cli/containers/container_commands.h"
#include "cli/enforce/enforce_commands.h"
#include "cli/genv/plumbing_commands.h"
#include "cli/launch/launch_commands.h"
#include "cli/llm/llm.h"
#include "cli/notify/notice_outbox.h"
#include "cli/remote/remote_commands.h"
#include "cli/reports/login_node.h"
#include "cli/shell/shell_commands.h"
#include "cli/subcommands.h"
#include "cli/submit/runner.h"
#include "cli/submit/submit_commands.h"
#include "cli/top/top_command.h"
#include "cli/upkeep/upkeep_commands.h"
#include "daemon/daemon.h"
#include "driver/driver_process.h"
#include "exporter/bare_exporter.h"
#include "exporter/genv_monitor.h"
#include "node/host/claim_keeper.h"
#include "node/wall/filter_handover.h"
#include "server/idle_history.h"
#include "shim/nvidia_smi.h"
#include "stacks/sampler_process.h"
#include "view/view.h"
#include "web/web_process.h"

namespace gpuyard {
namespace {

int daemon_command(Arguments& arguments) {
  const DaemonFlags flags = parse_daemon_flags(arguments);
  return flags.prometheus ? run_view(flags) : run_daemon(flags);
}

int exporter_command(Arguments& arguments) { return run_bare_exporter(parse_exporter_flags(arguments)); }

int monitor_command(Arguments& arguments) { return run_genv_monitor(parse_monitor_flags(arguments)); }

int backup_any_history(Arguments& arguments) { return backup_command(arguments, copy_idle_history); }

int remote_command(Arguments& arguments) {
  PoolFlags flags;
  flags.declare(arguments);
  const auto on_pool = [&flags](int (*command)(Arguments&, const PoolFlags&)) {
    return [&flags, command](Arguments& its_own) { return command(its_own, flags); };
  };
  const std::vector<Subcommand> subcommands{
      {"devices", "Count each host's GPUs, and those that are available", on_pool(remote_devices_command)},
      {"envs", "List the environments of all hosts", on_pool(remote_envs_command)},
      {"query", "Print fields of the environments that have a name", on_pool(remote_query_command)},
      {"run", "Book GPUs on the best host, and run a command there", on_pool(remote_run_command)},
      {"activate", "Book GPUs on the best host, and open a shell there", on_pool(remote_activate_command)},
      {"submit", "Queue a command on the best host, and return at once", on_pool(remote_submit_command)},
      {"logs", "Print or follow the output of a submitted job", on_pool(remote_logs_command)},
      {"wait", "Wait for jobs to end, and succeed if they all did", on_pool(remote_wait_command)},
      {"cancel", "Stop your jobs, waiting or running", on_pool(remote_cancel_command)},
      {"stop", "Another name for `cancel`", on_pool(remote_cancel_command), true},
      {"jobs", "List the jobs of all hosts, newest first", on_pool(remote_jobs_command)},
      {"report", "Show one job's report, from the host that has it", on_pool(remote_report_command)},
      {"top", "Watch the GPUs, jobs and queues of all hosts", on_pool(remote_top_command)},
      {"llm", "Serve a language model on the best host, or talk to one", on_pool(remote_llm_command)},
      {"llms", "Another name for `llm`", on_pool(remote_llm_command), true},
      {"enforce", "Apply the rules on all hosts, with quotas summed over them", on_pool(remote_enforce_command)},
      {"monitor", "Serve Genv's metrics of all hosts to Prometheus",
       [&](Arguments& its_own) { return remote_monitor_command(its_own, flags, serve_genv_metrics); }},
  };
  return run_subcommand(arguments, subcommands, "devices");
}

int version_command(Arguments& arguments) {
  if (arguments.name() == "genv version") return genv_version_command(arguments);
  arguments.parse();
  print_version(GPUYARD_VERSION);
  return 0;
}

constexpr auto kJobCommands = std::to_array<Command>({
    {"run", "Book GPUs, run a command on them, and report how it went", run_command},
    {"submit", "Queue a command or a sweep that runs after you log out", submit_command},
    {"logs", "Print or follow a submitted job's output", logs_command},
    {"wait", "Wait for jobs to end; exit with 0 only if all succeeded", wait_command},
    {"cancel", "Stop your jobs or reservations, waiting or running", cancel_command},
    {"rerun", "Submit a job, a task or an array's failed tasks again", rerun_command},
    {"remote", "Run and watch jobs on several machines, over SSH", remote_command},
    {"llm", "Serve a language model with Ollama, or talk to one", llm_command},
    {"llms", "Another name for `llm`", llm_command, true},
});

constexpr auto kWatchingCommands = std::to_array<Command>({
    {"gpus", "Show the GPUs, and who has each", gpus_command},
    {"queue", "List who is waiting for GPUs, and when each may start", queue_command},
    {"top", "Watch the GPUs, the jobs and the queue, live", top_command},
    {"jobs", "List jobs, newest first, each with its first finding", jobs_command},
    {"report", "Show how a job went, what to change, and its link", report_command},
    {"profile", "Show where a job's Python code spends its time", profile_command},
    {"mark", "Put a label, such as an epoch, on a running job's charts", mark_command},
    {"export", "Print a job's readings over time as CSV", export_command},
    {"waste", "Sum up GPU-hours allocated, used and idle, with the causes", waste_command},
});

constexpr auto kShellCommands = std::to_array<Command>({
    {"shell", "Print the shell hook that `activate` needs, or check for it", shell_command},
    {"init", "Another name for `shell --init`", init_command, true},
    {"activate", "Start an environment in this shell, and book GPUs for it", activate_command},
    {"deactivate", "Leave this shell's environment, and give its GPUs back", deactivate_command},
    {"status", "Show this shell's environment", status_command},
    {"attach", "Book more GPUs for this shell's environment", attach_command},
    {"detach", "Give GPUs back, and stay in the environment", detach_command},
    {"config", "Show or change the environment's name, GPU count and memory", config_command},
});

constexpr auto kBookingCommands = std::to_array<Command>({
    {"reserve", "Reserve GPUs for a later time", reserve_command},
    {"extend", "Give more time to a job that was booked with --time", extend_command},
    {"release", "End a booking or a reservation, and stop no process", release_command},
});

constexpr auto kAdminCommands = std::to_array<Command>({
    {"daemon", "Run the daemon in the foreground", daemon_command},
    {"doctor", "Check this machine's set-up, and say what to change", doctor_command},
    {"health", "Check that every GPU is fit for work; exit with 1 if one is not", health_command},
    {"enforce", "Stop what breaks the booking rules, or list past warnings", enforce_command},
    {"reload", "Make the daemon read its configuration again", reload_command},
    {"backup", "Copy the job history to a file", backup_any_history},
    {"forget", "Erase a user's jobs from the history, permanently", forget_command},
    {"slurm", "Slurm's hooks and mails, and `no-report` for a batch script", slurm_command},
});

constexpr auto kGenvCommands = std::to_array<Command>({
    {"envs", "List environments, or change one from a script", envs_command},
    {"devices", "List the environments on each GPU, or attach GPUs from a script", devices_command},
    {"usage", "Print environments, GPUs and processes as Genv's JSON", usage_command},
    {"monitor", "Serve Genv's metrics to Prometheus", monitor_command},
    {"lock", "Run a command while no other `lock` runs on the same GPUs", lock_command},
    {"home", "Print the .genv folder that `config` loads and saves", home_command},
});

constexpr auto kOtherCommands = std::to_array<Command>({
    {"demo", "Try gpuyard on simulated GPUs", demo_command},
    {"version", "Print the version", version_command},
});

constexpr auto kCommands = std::to_array<CommandGroup>({
    {"Run jobs", kJobCommands},
    {"See what is going on", kWatchingCommands},
    {"Work in a shell", kShellCommands},
    {"Plan and change bookings", kBookingCommands},
    {"For admins", kAdminCommands},
    {"For Genv's scripts and editor plugins", kGenvCommands},
    {"About gpuyard", kOtherCommands},
});

int run(std::string_view program, std::span<const std::string> words) {
  if (program == "nvidia-smi") return nvidia_smi_main(words);
  if (program == "docker" || program == "podman")
    return exit_status_of([&] { return engine_wrapper_main(std::string{program}, words); });
  if (program == "genv-docker") return exit_status_of([&] { return genv_docker_main(words); });
  if (!words.empty() && words[0] == "internal-driver") return driver_process_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-claims") return claim_keeper_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-complete") return complete_words(words.subspan(1));
  if (!words.empty() && words[0] == "internal-launch") return launch_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-notify") return notify_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-runner") return runner_main();
  if (!words.empty() && words[0] == "internal-starter") return starter_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-stacks") return stack_sampler_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-wall") return wall_loader_main(words.subspan(1));
  if (!words.empty() && words[0] == "internal-web") return web_process_main();
  if (program == kNvitopExporter)
    return run_alone({program, "Serve the metrics of the GPUs, their processes and the host", exporter_command}, words);
  end_with_hooks_subshell();
  // A daemon that is starting, Slurm's hooks and its health check are nobody's commands.
  if (!words.empty() && words[0] != "daemon" && words[0] != "slurm" && words[0] != "health") resume_runner();
  Client::guard_starts(login_node_refusal);
  return dispatch(program, kCommands, words);
}

}  // namespace
}  // namespace gpuyard

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    return gpuyard::run(program_invocation_short_name, words);
  } catch (const std::exception& error) {
    gpuyard::say("{}", error.what());
    return 1;
  }
}
