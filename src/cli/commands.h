#pragma once

#include <functional>

#include "cli/arguments.h"
#include "formats/config.h"
#include "formats/exporter_flags.h"

namespace gpuyard {

// Each declares its options, parses them, and returns its exit status.
int run_command(Arguments& arguments);
int jobs_command(Arguments& arguments);
int report_command(Arguments& arguments);
int mark_command(Arguments& arguments);
int profile_command(Arguments& arguments);
int export_command(Arguments& arguments);
int waste_command(Arguments& arguments);
int gpus_command(Arguments& arguments);
int queue_command(Arguments& arguments);
int reserve_command(Arguments& arguments);
int release_command(Arguments& arguments);
int extend_command(Arguments& arguments);
int demo_command(Arguments& arguments);
int slurm_command(Arguments& arguments);
int doctor_command(Arguments& arguments);
int health_command(Arguments& arguments);

DaemonFlags parse_daemon_flags(Arguments& arguments);
ExporterFlags parse_exporter_flags(Arguments& arguments);

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(Arguments&);
  bool hidden = false;  // Another spelling of a command that the help lists.
};

struct CommandGroup {
  std::string_view heading;
  std::span<const Command> commands;
};

/// Gives the exit status of what `work` throws, once that has been said.
int exit_status_of(const std::function<int()>& work);
/// Runs the command that `words` name, or lists them all. Catches what it throws.
int dispatch(std::string_view program, std::span<const CommandGroup> groups, std::span<const std::string> words);
/// Likewise for a program that is one command.
int run_alone(const Command& command, std::span<const std::string> words);

}  // namespace gpuyard
