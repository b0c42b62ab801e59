#include <map>

#include "base/text.h"
#include "cli/top/view.h"
#include "share/gpu_text.h"

namespace gpuyard::top {
namespace {

RunningJob unbooked_job(const UnbookedUse& use, WallTime now) {
  RunningJob job{.name = program_text(use.name.value_or("?"), use.container),
                 .user = use.user.value_or("?"),
                 .elapsed = now - use.since.value_or(now)};
  job.findings.push_back(
      {.code = "unbooked",
       .severity = Severity::kWarning,
       .title = "On a GPU without a booking",
       .evidence = use.pid && use.user ? fmt::format("Process {} uses a GPU that it has not booked.", raw(*use.pid))
                                       : "A process that cannot be seen from here uses a GPU that it has not booked.",
       .advice = fmt::format("Start it with `{}`, so that it gets a GPU of its own and a report.",
                             use.container ? "genv-docker run --gpus 1" : "gpuyard run --gpus 1 -- COMMAND")});
  return job;
}

void add_entries(const Machine& machine, std::vector<Entry>& entries) {
  const Picture& picture = *machine.picture;
  std::map<std::string, Entry> by_id;
  for (const RunningJob& job : picture.jobs) by_id[job.id].job = job;
  for (const GpuStatus& gpu : picture.node.gpus) {
    for (const Booking& booking : gpu.bookings) {
      if (booking.job_id.empty()) continue;  // Another user's, where jobs are private.
      // The job list may be a moment behind the GPUs, or be missing.
      const RunningJob known{{.id = booking.job_id}, booking.job_name, booking.user, picture.node.time - booking.since};
      by_id.try_emplace(booking.job_id, Entry{.job = known}).first->second.gpus.push_back(&gpu);
    }
    for (const UnbookedUse& use : gpu.unbooked) {
      const std::string id = use.pid ? fmt::format("pid {}", raw(*use.pid)) : "on " + gpu.uuid;
      Entry& entry = by_id.try_emplace(id, Entry{.job = unbooked_job(use, picture.node.time)}).first->second;
      entry.gpus.push_back(&gpu);
      for (const GpuUse& process : gpu.processes) {
        // One GPU's figure would not speak for a process that is on several.
        if (process.process.pid == use.pid)
          entry.job.gpu_percent = entry.gpus.size() == 1 ? process.utilization_percent : std::nullopt;
      }
      if (use.memory) entry.job.gpu_memory_bytes = entry.job.gpu_memory_bytes.value_or(0) + use.memory->real();
    }
  }
  for (auto& [id, entry] : by_id) {
    entry.key = machine.name + "/" + id;
    entry.machine = &machine;
    entries.push_back(std::move(entry));
  }
}

}  // namespace

std::vector<Entry> entries_of(std::span<const Machine> machines, Order order) {
  std::vector<Entry> entries;
  for (const Machine& machine : machines) {
    if (machine.picture) add_entries(machine, entries);
  }
  std::ranges::sort(entries, {}, [order](const Entry& entry) {
    // Machines and GPUs lie in their lists in the order in which they are shown. Shorter ids are older.
    return std::tuple{order == Order::kByFinding ? -entry.concern() : 0,
                      order == Order::kByUser ? std::string_view{entry.job.user} : "",
                      entry.gpus.empty(),
                      entry.machine,
                      entry.gpus.empty() ? nullptr : entry.gpus.front(),
                      entry.key.size(),
                      std::string_view{entry.key}};
  });
  return entries;
}

std::optional<int> chosen_place(std::span<const Entry> entries, const View& view) {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) { return entry.key == view.chosen; });
  return found == entries.end() ? std::nullopt : std::optional{static_cast<int>(found - entries.begin())};
}

}  // namespace gpuyard::top
