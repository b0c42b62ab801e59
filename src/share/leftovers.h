#pragma once

#include <functional>
#include <span>

#include "model/process.h"

namespace gpuyard {

/// The one line that says that these processes keep a job's booking, and how to end them. There must be some.
std::string leftovers_text(std::string_view job_id, std::span<const Process> processes);

/// Whether any of a job's leftovers is at work of its own, as a program in another pane of a tmux server is. A
/// `gpuyard` command is not, nor what shares its session, nor a process that only has children.
bool has_work_beside_runs(const Processes& processes, std::span<const ProcessId> leftovers,
                          const std::function<bool(ProcessId)>& is_alive);

}  // namespace gpuyard
