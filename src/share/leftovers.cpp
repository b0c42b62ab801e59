#include "share/leftovers.h"

#include <set>

#include "base/text.h"

namespace gpuyard {

std::string leftovers_text(std::string_view job_id, std::span<const Process> processes) {
  constexpr std::size_t kMostNamed = 3;
  constexpr std::size_t kMostInCommand = 12;
  std::vector<std::string> names;
  std::vector<std::string> pids;
  for (const Process& process : processes) {
    if (names.size() < kMostNamed && std::ranges::count(names, process.name) == 0) names.push_back(process.name);
    if (pids.size() < kMostInCommand) pids.push_back(std::to_string(raw(process.id.pid)));
  }
  const bool is_one = processes.size() == 1;
  const std::string_view effect =
      is_one ? "ends it" : (pids.size() == processes.size() ? "ends them" : "ends the oldest");
  // Between backticks stands what a user may paste, and a process chooses its own name.
  std::string listed = printable(join(names, ", "));
  std::ranges::replace(listed, '`', '\'');
  return fmt::format(
      "job {0} keeps its booking for {1} left running ({2}): `kill {3}` {4}, and `gpuyard release {0}` ends only the "
      "booking",
      job_id, is_one ? "a process" : fmt::format("{} processes", processes.size()), listed, join(pids, " "), effect);
}

bool has_work_beside_runs(const Processes& processes, std::span<const ProcessId> leftovers,
                          const std::function<bool(ProcessId)>& is_alive) {
  std::vector<const Process*> known;
  std::set<Pid> parents;
  std::set<Pid> sessions_of_runs;
  for (const ProcessId leftover : leftovers) {
    const auto found = processes.find(leftover.pid);
    if (found == processes.end()) continue;
    const Process& process = *known.emplace_back(&found->second);
    parents.insert(process.parent);
    if (process.name == "gpuyard" || process.name == "genv") sessions_of_runs.insert(process.session);
  }
  return std::ranges::any_of(known, [&](const Process* process) {
    return !parents.contains(process->id.pid) && !sessions_of_runs.contains(process->session) && is_alive(process->id);
  });
}

}  // namespace gpuyard
