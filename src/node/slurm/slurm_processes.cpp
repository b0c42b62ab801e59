#include "node/slurm/slurm_processes.h"

#include <set>

#include "probe/cgroup_reader.h"

namespace gpuyard {
namespace {

/// Also a task between fork and exec.
bool is_slurms_own(const Process& process) { return process.name == "slurmstepd"; }

}  // namespace

void SlurmProcesses::update(const CgroupSurvey& survey) {
  auto before = std::exchange(known_, {});
  for (const auto& [pid, step] : survey.processes) {
    auto earlier = before.extract(pid);
    // A task that is still being set up has yet to get its name and its user.
    const auto process = earlier && !is_slurms_own(earlier.mapped().process) && earlier.mapped().process.uid != kRoot
                             ? earlier.mapped().process
                             : reader_->process(pid);
    if (process && earlier && earlier.mapped().process.id == process->id) {
      known_.insert(std::move(earlier)).position->second.process = *process;
    } else if (process) {
      known_.try_emplace(pid, Known{*process, step, reader_->gauge(process->id)});
    }
  }
}

std::vector<ProcessUsage> SlurmProcesses::usage() {
  std::vector<ProcessUsage> usage;
  for (const Known* known : by_birth()) {
    const Pid pid = known->process.id.pid;
    if (const auto read = known_.at(pid).gauge->read()) {
      usage.push_back(*read);
    } else {
      known_.erase(pid);  // If the next survey lists its PID, that is another process.
    }
  }
  return usage;
}

std::vector<const SlurmProcesses::Known*> SlurmProcesses::by_birth() const {
  std::vector<const Known*> order;
  order.reserve(known_.size());
  for (const auto& [pid, known] : known_) order.push_back(&known);
  std::ranges::sort(order, {}, [](const Known* known) { return known->process.id; });
  return order;
}

bool SlurmProcesses::is_task(const Known& known) { return known.step != "extern" && !is_slurms_own(known.process); }

std::optional<ProcessId> SlurmProcesses::oldest() const {
  return known_.empty() ? std::nullopt : std::optional{by_birth().front()->process.id};
}

const Process* SlurmProcesses::first_task() const {
  for (const Known* known : by_birth()) {
    if (is_task(*known)) return &known->process;
  }
  return nullptr;
}

bool SlurmProcesses::has_more_than_slurms() const {
  return std::ranges::any_of(known_, [](const auto& entry) { return !is_slurms_own(entry.second.process); });
}

std::optional<std::string> SlurmProcesses::job_id() const {
  for (const auto& [pid, known] : known_) {
    // A user's process can take any title.
    if (known.process.uid != kRoot || !is_slurms_own(known.process)) continue;
    if (auto id = job_in_title(reader_->arguments(pid))) return id;
  }
  return std::nullopt;
}

bool SlurmProcesses::has_other_tasks(Pid asker) const {
  std::set<Pid> above;
  const auto find = [&](Pid pid) { return known_.contains(pid) ? &known_.at(pid).process : nullptr; };
  if (const Process* first = find(asker))
    walk_up(*first, find, [&](const Process& one) { return above.insert(one.id.pid).second; });
  // What a finished task left in the background has another parent, and would keep the report back for ever.
  return std::ranges::any_of(known_, [&](const auto& entry) {
    const auto& [pid, known] = entry;
    const auto stat = is_task(known) && !above.contains(pid) ? reader_->stat(pid) : std::nullopt;
    return stat && !stat->ended() && reader_->stat(stat->parent).value_or(ProcessStat{}).name == "slurmstepd";
  });
}

}  // namespace gpuyard
