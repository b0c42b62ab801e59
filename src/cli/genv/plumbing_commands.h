#pragma once

#include "cli/arguments.h"
#include "formats/monitor_files.h"

// Genv's commands for scripts and editor plugins. docs/reference/genv.md is their reference.

namespace gpuyard {

int envs_command(Arguments& arguments);
int devices_command(Arguments& arguments);
int usage_command(Arguments& arguments);
void print_version(std::string_view version);
/// `version`, under the name `genv`.
int genv_version_command(Arguments& arguments);

MonitorFlags parse_monitor_flags(Arguments& arguments);

}  // namespace gpuyard
