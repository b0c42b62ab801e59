#include "probe/process_table.h"

#include "probe/containers.h"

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

bool ProcessTable::anything_born_or_gone() {
  const std::string before = std::exchange(census_, reader_->census());
  return ++round_ % kRoundsBetweenSureListings == 1 || census_ != before || census_.empty();
}

bool ProcessTable::list(std::vector<Pid>& to_read) {
  const bool is_listed = reader_->list([&](Pid pid, std::uint64_t inode) {
    Listed& listed = listed_[pid];
    if (listed.inode != inode) to_read.push_back(pid);
    listed = {inode, round_};
  });
  if (!is_listed) return false;
  return std::erase_if(listed_, [&](const auto& entry) {
           if (entry.second.round == round_) return false;
           processes_.erase(entry.first);
           return true;
         }) > 0;
}

const Process* ProcessTable::add(Pid pid) {
  auto process = reader_->process(pid);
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
  const std::uint64_t now = reader_->ticks();
  bool any = false;
  for (auto& [pid, process] : processes_) {
    if (process.container) continue;
    std::string container = container_in(reader_->cgroups(pid));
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
