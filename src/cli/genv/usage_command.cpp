#include "cli/enforce/enforce_commands.h"
#include "cli/genv/plumbing.h"
#include "cli/genv/plumbing_commands.h"
#include "cli/output.h"
#include "formats/genv_state.h"

namespace gpuyard {
namespace {

int usage_snapshot(Arguments& arguments) {
  constexpr auto kTypes = std::to_array<std::string_view>({"devices", "envs", "processes"});
  constexpr std::array kParts{GenvPart::kDevices, GenvPart::kEnvs, GenvPart::kProcesses};
  std::optional<std::string> format;
  std::optional<std::string> type;
  bool under_quota = false;
  arguments.option("--format", "json", format, "The only format");
  arguments.option("--type", "devices|envs|processes", type, "Only this part");
  arguments.flag("--under-quota", under_quota, "Leave out environments of exempt users, and those inside Slurm jobs");
  arguments.parse();
  if (format) choose_word(arguments, "--format", *format, std::to_array<std::string_view>({"json"}));
  const GenvPart part = type ? kParts[choose_word(arguments, "--type", *type, kTypes)] : GenvPart::kAll;
  auto sharing = Client{}.ask_for<Sharing>(SharingRequest{}).or_throw();
  if (under_quota)
    std::erase_if(sharing.environments, [](const EnvironmentStatus& one) { return one.exempt || one.slurm_job; });
  print(write_genv_state(genv_snapshot(sharing), part));
  if (part != GenvPart::kEnvs) tell_driver_problem(sharing.node);
  tell_if_simulated(sharing.node);
  return 0;
}

}  // namespace

int usage_command(Arguments& arguments) {
  return run_subcommand(
      arguments, {{"snapshot", "Print environments, GPUs and processes as JSON", usage_snapshot},
                  {"execute", "Carry out a report of what to stop and detach, from stdin", usage_execute_command}});
}

}  // namespace gpuyard
