#pragma once

#include <map>
#include <span>

#include "model/process.h"

// What /proc tells of why a thread does not run.

namespace gpuyard {

/// From /proc/PID/schedstat, the state in /proc/PID/stat, and /proc/PID/wchan. Nothing if the kernel keeps no such
/// times.
std::optional<MainThread> parse_main_thread(std::string_view schedstat, char state, std::string_view wchan);

/// The seconds for which each core has been idle, by its number, from /proc/stat.
std::map<int, double> parse_idle_times(std::string_view stat);
/// The cores that any of these processes may run on.
std::vector<int> cores_of(std::span<const Pid> processes);

/// From /proc/PID/mountinfo.
std::optional<Mount> find_mount(std::string_view mountinfo, std::uint64_t id);
/// Of the open file that the process's main thread is in a call on. It takes the right to trace the process.
std::optional<Mount> read_blocking_mount(Pid pid);

}  // namespace gpuyard
