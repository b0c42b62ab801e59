#include "node/environments/process_watch.h"

#include <ranges>

#include "base/file.h"
#include "base/text.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostReadsWaiting = 8;
// The first process may have cleared its variables, or written its title over them.
constexpr std::ptrdiff_t kProcessesAskedForATicket = 8;

bool run_as_one_user(ProcessId one, ProcessId other) {
  const auto first = read_process(one.pid);
  const auto second = read_process(other.pid);
  return first && second && first->id == one && second->id == other && first->uid == second->uid;
}

/// In the middle of an exec, a process shows no variables.
bool may_be_starting(ProcessId process) {
  constexpr std::uint64_t kTicksToStart = 1s / kClockTick;
  return ticks_since_boot() <= process.start_ticks + kTicksToStart && is_alive(process);
}

}  // namespace

void ProcessWatch::recall(Members members) {
  members_.merge(members);
  sort_into_jobs();
}

void ProcessWatch::adopt(ProcessId holder, JobKey job) {
  if (const auto outer = job_of(holder.pid)) readers_[*outer].erase(holder);
  members_[holder.pid] = {holder, job};
  readers_[job].try_emplace(holder, holder);
  claims_changed_ = true;
}

void ProcessWatch::expel(ProcessId process, JobKey job) {
  if (readers_[job].erase(process) > 0) members_.erase(process.pid);
  claims_changed_ = true;
}

void ProcessWatch::forget(JobKey job) {
  readers_.erase(job);
  std::erase_if(members_, [&](const auto& entry) { return entry.second.job == job; });
  claims_changed_ = true;
}

void ProcessWatch::discover(std::span<const Claim> claims) {
  if (claims.empty()) return;
  bool processes_changed = table_.refresh();
  if (std::ranges::any_of(claims, [](const Claim& claim) { return !claim.tickets.empty(); }))
    processes_changed |= table_.read_containers();
  if (std::exchange(claims_changed_, false) || processes_changed) {
    members_ = assign_members(table_.all(), claims, members_);
    sort_into_jobs();
    note_strangers(claims);
  }
  read_claims_of_strangers();
}

void ProcessWatch::sort_into_jobs() {
  auto before = std::exchange(readers_, {});
  for (const auto& [pid, member] : members_) {
    if (auto reader = before[member.job].extract(member.process)) {
      readers_[member.job].insert(std::move(reader));
    } else {
      readers_[member.job].try_emplace(member.process, member.process);
    }
  }
}

/// A process that another parent started for a job, such as a tmux server, is told by the id in its variables.
void ProcessWatch::note_strangers(std::span<const Claim> claims) {
  for (const Pid pid : table_.just_read()) {
    const Process* process = table_.find(pid);
    if (!members_.contains(pid) && std::ranges::count(claims, process->uid, &Claim::owner) > 0)
      unread_[process->id] = process->uid;
  }
  std::erase_if(unread_, [&](const auto& stranger) {
    const Process* process = table_.find(stranger.first.pid);
    return process == nullptr || process->id != stranger.first;
  });
}

void ProcessWatch::read_claims_of_strangers() {
  if (unread_.empty() || !being_read_.empty()) return;
  being_read_ = std::exchange(unread_, {});
  worker_.post([this, loop = loop_, socket = socket_, strangers = being_read_] {
    Strangers again;
    for (const auto& [stranger, user] : strangers) {
      const Variables variables = read_variables(stranger.pid);
      if (variables.block.empty() && may_be_starting(stranger)) again[stranger] = user;
      const auto id = variables.find(kJobVariable);
      if (!id || variables.find(kDaemonVariable).value_or(socket) != socket) continue;
      loop.post([this, stranger, id] {
        table_.set_claimed_job(stranger, *id);
        claims_changed_ = true;
      });
    }
    loop.post([this, again] {
      being_read_.clear();
      read_claims_of_strangers();
      // These wait for the next discovery.
      unread_.insert(again.begin(), again.end());
    });
  });
}

bool ProcessWatch::has_unread_stranger(Uid user, std::uint64_t born_by_ticks) const {
  const auto is_one = [&](const auto& stranger) {
    return stranger.second == user && stranger.first.start_ticks <= born_by_ticks;
  };
  return std::ranges::any_of(unread_, is_one) || std::ranges::any_of(being_read_, is_one);
}

std::vector<ProcessUsage> ProcessWatch::usage_of(JobKey job) {
  std::vector<ProcessUsage> usage;
  for (auto& [birth, reader] : readers_[job]) {
    if (const auto read = reader.read()) usage.push_back(*read);
  }
  return usage;
}

std::vector<ProcessId> ProcessWatch::members_of(JobKey job) {
  std::vector<ProcessId> members;
  for (const auto& [member, reader] : readers_[job]) members.push_back(member);
  return members;
}

void ProcessWatch::find_by_argument(Uid user, std::string file_name, std::function<void(ProcessId)> found) {
  if (worker_.backlog() > kMostReadsWaiting) return;
  std::set<ProcessId> candidates;
  for (const auto& [pid, process] : table_.all()) {
    if (process.uid == user) candidates.insert(process.id);
  }
  worker_.post([loop = loop_, candidates, file_name = std::move(file_name), found = std::move(found)] {
    const auto names_it = [&](std::string_view word) { return word.substr(word.find_last_of("/=") + 1) == file_name; };
    for (const ProcessId candidate : candidates) {
      const std::string arguments = read_file(proc_path(candidate.pid, "cmdline")).value_or("");
      if (std::ranges::any_of(split(arguments, '\0'), names_it))
        return loop.post([found, candidate] { found(candidate); });
    }
  });
}

Containers ProcessWatch::containers() const {
  Containers found;
  for (const auto& [pid, process] : table_.all()) {
    if (process.container && !process.container->empty()) found[*process.container].insert(process.id);
  }
  return found;
}

bool ProcessWatch::read_tickets(Containers containers, std::function<void(std::vector<ShownTicket>)> found) {
  if (worker_.backlog() > kMostReadsWaiting) return false;
  worker_.post([loop = loop_, containers = std::move(containers), found = std::move(found)] {
    std::vector<ShownTicket> shown;
    for (const auto& [container, processes] : containers) {
      for (const ProcessId process : processes | std::views::take(kProcessesAskedForATicket)) {
        auto secret = read_variables(process.pid).find(kTicketVariable);
        // One that people log into is not theirs to claim.
        if (secret && run_as_one_user(process, *processes.begin()))
          shown.push_back({container, *processes.begin(), std::move(*secret)});
      }
    }
    std::ranges::stable_sort(shown, {}, &ShownTicket::first_process);
    loop.post([found, shown] { found(shown); });
  });
  return true;
}

std::optional<JobKey> ProcessWatch::job_of(Pid pid) const {
  const auto found = members_.find(pid);
  return found == members_.end() ? std::nullopt : std::optional{found->second.job};
}

}  // namespace gpuyard
