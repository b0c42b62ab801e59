#include "node/environments/process_watch.h"

namespace gpuyard {
namespace {

struct StrangerReading {
  ProcessId process;
  std::optional<std::string> job_id;
  bool elusive = false;
  bool too_early = false;  // It is on its way into a program, whose variables are the ones that count.
};

/// `holder_images` are those of the holders that share theirs with other processes.
StrangerReading read_stranger(const ProcessReader& reader, ProcessId process, const std::string& socket,
                              const std::set<std::uint64_t>& holder_images) {
  // The state is read first: if it shows that exec has begun, the variables are not those of the parent.
  const auto stat = reader.stat(process.pid);
  const Variables variables = reader.variables(process.pid);
  if (!stat || stat->start_ticks != process.start_ticks || stat->ended()) return {.process = process, .elusive = true};
  if (auto id = variables.find(kJobVariable); id && !stat->forked)
    return {process, variables.find(kDaemonVariable).value_or(socket) == socket ? std::move(id) : std::nullopt};
  StrangerReading reading{.process = process, .elusive = stat->forked || variables.block.empty()};
  if (variables.find(kDaemonVariable).value_or(socket) == socket) reading.job_id = variables.find(kJobVariable);
  // A process sleeps neither between a shell's fork and its exec, nor during the exec, when it shows no variables.
  const bool is_busy = stat->state == 'R' || stat->state == 'D';
  const Duration age = reader.age_of(process);
  const bool may_be_holders_child =
      (stat->forked || stat->stack_address == 0) && holder_images.contains(stat->stack_address);
  reading.too_early = is_busy && ((variables.block.empty() && age < 1s) || (may_be_holders_child && age < 5s));
  return reading;
}

}  // namespace

ProcessWatch::ProcessWatch(Host& host, std::string socket, EventLoop::Task wake)
    : host_(host), socket_(std::move(socket)), wake_(std::move(wake)), thread_(host.loop()), table_(host.processes()) {}

void ProcessWatch::adopt(ProcessId process, JobKey job) {
  if (const auto outer = job_of(process.pid); outer && outer != job) gauges_[*outer].erase(process);
  members_[process.pid] = {process, job};
  if (auto& gauge = gauges_[job][process]; !gauge) gauge = host_.processes()->gauge(process);
  ties_changed_ = true;
}

void ProcessWatch::expel(ProcessId process, JobKey job) {
  if (gauges_[job].erase(process) > 0) members_.erase(process.pid);
  ties_changed_ = true;
}

void ProcessWatch::forget(JobKey job) {
  gauges_.erase(job);
  std::erase_if(members_, [&](const auto& entry) { return entry.second.job == job; });
  ties_changed_ = true;
}

void ProcessWatch::set_apart(Pid pid) {
  const auto process = host_.processes()->process(pid);
  if (!process || apart_.contains(process->id)) return;
  std::erase_if(apart_, [&](ProcessId other) { return !host_.processes()->is_alive(other); });
  apart_.insert(process->id);
  ties_changed_ = true;
}

void ProcessWatch::discover(std::span<const Ties> ties) {
  ++discoveries_;
  std::vector<Pid> just_read = std::exchange(outdated_, {});
  if (ties.empty()) return strangers_.clear();
  bool processes_changed = table_.refresh();
  std::erase_if(just_read, [&](Pid pid) { return table_.add(pid) == nullptr; });
  processes_changed |= !just_read.empty();
  if (std::ranges::any_of(ties, [](const Ties& one) { return !one.tickets.empty(); }))
    processes_changed |= table_.read_containers();
  if (std::exchange(ties_changed_, false) || processes_changed) {
    members_ = assign_members(table_.all(), ties, members_, host_.facts().pid, apart_);
    sort_into_jobs();
    std::ranges::copy(table_.just_read(), std::back_inserter(just_read));
    note_strangers(ties, just_read);
  }
  read_strangers(ties);
}

void ProcessWatch::sort_into_jobs() {
  auto before = std::exchange(gauges_, {});
  for (const auto& [pid, member] : members_) {
    if (auto gauge = before[member.job].extract(member.process)) {
      gauges_[member.job].insert(std::move(gauge));
    } else {
      gauges_[member.job][member.process] = host_.processes()->gauge(member.process);
    }
  }
}

void ProcessWatch::note_strangers(std::span<const Ties> ties, std::span<const Pid> just_read) {
  for (const Pid pid : just_read) {
    const Process* process = table_.find(pid);
    if (process != nullptr && !members_.contains(pid) && std::ranges::count(ties, process->uid, &Ties::owner) > 0)
      strangers_.try_emplace(process->id, Stranger{process->uid, discoveries_});
  }
  // While the thread is stuck, those that have gone must not pile up.
  elusive_ += std::erase_if(strangers_, [&](const auto& stranger) {
    const Process* process = table_.find(stranger.first.pid);
    return process == nullptr || process->id != stranger.first;
  });
}

void ProcessWatch::read_strangers(std::span<const Ties> ties) {
  if (strangers_.empty() || thread_.backlog() > 0) return;
  std::set<std::uint64_t> images;
  for (const Ties& one : ties) {
    for (const Birthmark& mark : one.birthmarks) {
      if (mark.image_is_shared || mark.image == 0) images.insert(mark.image);
    }
  }
  const auto read_all = [reader = host_.processes(), socket = socket_, strangers = strangers_, images] {
    std::vector<StrangerReading> readings;
    readings.reserve(strangers.size());
    for (const auto& [process, stranger] : strangers)
      readings.push_back(read_stranger(*reader, process, socket, images));
    return readings;
  };
  thread_.run(read_all, [this](const std::vector<StrangerReading>& readings) {
    for (const StrangerReading& reading : readings) {
      if (reading.job_id) table_.set_claimed_job(reading.process, *reading.job_id);
      ties_changed_ |= reading.job_id.has_value();
      // One that names a job may yet fork and exit before the discovery that would make it a member.
      elusive_ += reading.elusive || reading.job_id ? 1 : 0;
      if (!reading.too_early) strangers_.erase(reading.process);
    }
    if (!std::ranges::all_of(readings, &StrangerReading::too_early)) wake_();
  });
}

bool ProcessWatch::has_stranger(std::uint64_t discoveries, std::optional<Uid> user) const {
  return std::ranges::any_of(strangers_, [&](const auto& entry) {
    return entry.second.discovery <= discoveries && entry.second.user == user.value_or(entry.second.user);
  });
}

std::vector<ProcessUsage> ProcessWatch::read_usage(JobKey job) {
  std::vector<ProcessUsage> usage;
  for (auto& [birth, gauge] : gauges_[job]) {
    if (const auto read = gauge->read()) usage.push_back(*read);
  }
  return usage;
}

std::optional<JobKey> ProcessWatch::job_of(Pid pid) const {
  const auto found = members_.find(pid);
  return found == members_.end() ? std::nullopt : std::optional{found->second.job};
}

std::optional<JobKey> ProcessWatch::job_around(const Process& process) const {
  std::optional<JobKey> job;
  if (members_.empty()) return job;
  walk_up(process, std::bind_front(&ProcessReader::process, host_.processes()), [&](const Process& ancestor) {
    if (const auto member = members_.find(ancestor.id.pid);
        member != members_.end() && member->second.process == ancestor.id)
      job = member->second.job;
    return !job;
  });
  return job;
}

std::vector<ProcessId> ProcessWatch::members_of(JobKey job) const {
  std::vector<ProcessId> members;
  if (const auto found = gauges_.find(job); found != gauges_.end()) {
    for (const auto& [member, gauge] : found->second) members.push_back(member);
  }
  return members;
}

}  // namespace gpuyard
