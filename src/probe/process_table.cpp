#include "probe/process_table.h"

#include <dirent.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/containers.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

// Some containers make up /proc/loadavg.
constexpr std::uint64_t kRoundsBetweenSureListings = 10;

}  // namespace

bool ProcessTable::refresh() {
  // A process met between fork and exec has not got its name, user and variables yet, so each is read twice.
  just_read_ = std::exchange(newborn_, {});
  const bool any_gone = anything_born_or_gone() && list(newborn_);
  just_read_.insert(just_read_.end(), newborn_.begin(), newborn_.end());
  std::erase_if(just_read_, [&](Pid pid) { return add(pid) == nullptr; });
  return any_gone || !just_read_.empty();
}

/// The file ends with the number of tasks and the last PID handed out.
bool ProcessTable::anything_born_or_gone() {
  const std::string_view text = load_.read().value_or("");
  const std::string before = std::exchange(census_, std::string{text.substr(std::min(text.size(), text.find('/')))});
  return ++round_ % kRoundsBetweenSureListings == 1 || census_ != before || census_.empty() ||
         census_.ends_with(" 0\n");
}

bool ProcessTable::list(std::vector<Pid>& to_read) {
  DIR* folder = ::opendir("/proc");
  if (folder == nullptr) return false;
  while (const dirent* entry = ::readdir(folder)) {
    const auto number = to_number<std::int32_t>(entry->d_name);
    if (!number) continue;
    Listed& listed = listed_[Pid{*number}];
    // A PID that is used again gets another inode.
    if (listed.inode != entry->d_ino) to_read.push_back(Pid{*number});
    listed = {entry->d_ino, round_};
  }
  ::closedir(folder);
  return std::erase_if(listed_, [&](const auto& entry) {
           if (entry.second.round == round_) return false;
           processes_.erase(entry.first);
           return true;
         }) > 0;
}

const Process* ProcessTable::add(Pid pid) {
  auto process = read_process(pid);
  if (!process) return nullptr;
  listed_.try_emplace(pid);
  Process& known = processes_[pid];
  if (known.id == process->id) process->claimed_job = std::move(known.claimed_job);
  known = std::move(*process);
  return &known;
}

void ProcessTable::set_claimed_job(ProcessId process, std::string id) {
  const auto found = processes_.find(process.pid);
  if (found != processes_.end() && found->second.id == process) found->second.claimed_job = std::move(id);
}

bool ProcessTable::read_containers() {
  // A runtime moves its first process into the container a while after starting it.
  constexpr std::uint64_t kTicksToSettle = 5s / kClockTick;
  const std::uint64_t now = ticks_since_boot();
  bool any = false;
  for (auto& [pid, process] : processes_) {
    if (process.container) continue;
    std::string container = container_in(read_file(proc_path(pid, "cgroup")).value_or(""));
    any |= !container.empty();
    if (!container.empty() || now > process.id.start_ticks + kTicksToSettle) process.container = std::move(container);
  }
  return any;
}

const Process* ProcessTable::find(Pid pid) const {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

}  // namespace gpuyard
