#include "node/environments/environments.h"

#include "probe/procfs.h"

namespace gpuyard {
namespace {

std::size_t living_on_gpus(const DriverView& driver, std::span<const ProcessUsage> members) {
  std::set<Pid> listed;
  for (const Gpu& gpu : driver.gpus) {
    if (!gpu.reading || !gpu.reading->processes) continue;
    for (const GpuProcess& process : *gpu.reading->processes) listed.insert(process.pid);
  }
  return static_cast<std::size_t>(std::ranges::count_if(
      members, [&](const ProcessUsage& member) { return !member.ended && listed.contains(member.id.pid); }));
}

/// Whether one of these GPUs has a process that may be anybody's.
bool has_unnamed_process(const DriverView& driver, std::span<const std::string> uuids) {
  return std::ranges::any_of(uuids, [&](const std::string& uuid) {
    const Gpu* gpu = find_gpu(driver.gpus, uuid);
    return gpu != nullptr && gpu->reading && gpu->reading->processes &&
           std::ranges::any_of(*gpu->reading->processes, is_host_pid, &GpuProcess::pid);
  });
}

Environment* first_that(std::map<JobKey, Environment>& environments, auto holds) {
  const auto found = std::ranges::find_if(environments, [&](const auto& entry) { return holds(entry.second); });
  return found == environments.end() ? nullptr : &found->second;
}

}  // namespace

Environments::Environments(const EventLoop& loop, const std::string& socket, std::function<Snapshot()> snapshot,
                           OnEnd on_end)
    : loop_(loop),
      snapshot_(std::move(snapshot)),
      on_end_(std::move(on_end)),
      boot_(boot_id()),
      processes_(loop, socket),
      walks_(loop),
      exits_(loop, [this](ProcessId holder) { holder_ended(holder); }) {}

void Environments::resume(JobUpdate saved, Instant now) {
  const JobKey key = saved.job.key;
  Members recalled;
  Environment& environment = live_.emplace(key, Environment::resume(std::move(saved), now, recalled)).first->second;
  processes_.recall(std::move(recalled));
  if (environment.boot() != boot_) {
    Job& job = environment.live().job();
    job.ending.remark = "the machine restarted";
    if (!job.ending.exit_code && !job.ending.signal && was_just_before_boot(job.start + job.elapsed))
      job.ending.state = JobState::kNodeFailure;
    return end(key);
  }
  for (const Holder& holder : environment.claim().holders) exits_.watch(holder.process);
}

Environment& Environments::start(Job job, Instant now) {
  const JobKey key = job.key;
  return live_.try_emplace(key, LiveJob{std::move(job), now}, boot_).first->second;
}

void Environments::add_holder(Environment& environment, Holder holder) {
  if (environment.is_held_by(holder.process)) return;
  const JobKey key = environment.job().key;
  if (const auto outer = holder.wrapper ? job_above(holder.process.pid) : std::nullopt) outer_of_[key] = *outer;
  if (!holder.kernel) holder.since_ticks = ticks_since_boot();
  processes_.adopt(holder.process, key);
  environment.add_holder(holder, UsageReader{holder.process}.read().value_or(ProcessUsage{.id = holder.process}));
  exits_.watch(holder.process);
}

void Environments::add_kernel(Environment& environment, const std::string& id) {
  // A kernel is in one environment at a time.
  for (auto& [key, other] : live_) {
    if (&other != &environment && other.job().uid == environment.job().uid) other.forget_kernel(id);
  }
  environment.expect_kernel(id, instant_now());
  discover();
  look_for_kernels(environment);
}

void Environments::look_for_kernels(Environment& environment) {
  for (const std::string& id : environment.missing_kernels()) {
    processes_.find_by_argument(
        environment.job().uid, fmt::format("kernel-{}.json", id),
        [this, key = environment.job().key, id](ProcessId kernel) {
          const auto found = live_.find(key);
          if (found != live_.end() && std::ranges::count(found->second.missing_kernels(), id) > 0)
            add_holder(found->second, {.process = kernel, .kernel = id});
        });
  }
}

/// The newest ancestors may have been born since the last discovery.
std::optional<JobKey> Environments::job_above(Pid pid) const {
  while (!live_.empty() && raw(pid) > 1) {
    if (const auto job = processes_.job_of(pid)) return job;
    pid = read_stat(pid).value_or(ProcessStat{}).parent;
  }
  return std::nullopt;
}

void Environments::discover() {
  std::vector<Claim> claims;
  claims.reserve(live_.size());
  for (const auto& [key, environment] : live_) claims.push_back(environment.claim());
  processes_.discover(claims);
  follow_containers();
}

void Environments::sample_all(const Snapshot& snapshot) {
  discover();
  for (auto next = live_.begin(); next != live_.end();) sample((next++)->first, snapshot);
  std::map<JobKey, MemoryMeter*> meters;
  for (auto& [key, environment] : live_) {
    meters[key] = &environment.memory_meter();
    look_for_kernels(environment);
  }
  walks_.serve(meters, snapshot.now);
}

void Environments::finish(Environment& environment, const CommandEnd& end, bool children_left,
                          const Snapshot& snapshot) {
  if (children_left) discover();
  environment.command_ended(end);
  // The word may have been long in coming.
  Snapshot then = snapshot;
  then.now = std::clamp(end.time, environment.live().started() + environment.job().elapsed, snapshot.now);
  sample(environment.job().key, then);
}

void Environments::let_go(Environment& environment, ProcessId process, const Snapshot& snapshot) {
  const JobKey key = environment.job().key;
  discover();
  // The first sample takes in what it has waited for, while it is still a member.
  sample(key, snapshot);
  if (!live_.contains(key)) return;
  // A Python process keeps its CUDA context, and would be a stray on the card that it has just had.
  if (living_on_gpus(*snapshot.driver, std::array{ProcessUsage{.id = process}}) > 0) {
    environment.demote(process);
  } else {
    environment.let_go(process, is_alive);
    processes_.expel(process, key);
  }
  sample(key, snapshot);
}

void Environments::end_now(Environment& environment, std::string remark, const Snapshot& snapshot) {
  const JobKey key = environment.job().key;
  environment.live().job().ending.remark = std::move(remark);
  sample(key, snapshot);
  if (live_.contains(key)) end(key);
}

void Environments::holder_ended(ProcessId holder) {
  if (first_that(live_, [&](const Environment& one) { return one.is_held_by(holder); }) == nullptr) return;
  if (notice_lost_holders(snapshot_())) settle_doubts_soon();
}

void Environments::settle_doubts_soon() {
  loop_.after(kTimeToFindOrphans, [this] {
    const Snapshot snapshot = snapshot_();
    notice_lost_holders(snapshot);
    if (first_that(live_, [&](const Environment& one) { return may_find_orphan(one, snapshot.now); }) != nullptr)
      settle_doubts_soon();
  });
}

bool Environments::may_find_orphan(const Environment& environment, Instant now) const {
  // A process that is stuck in a driver holds up the reading for as long as it is.
  constexpr Duration kLongestSearch = 5s;
  const Duration searched = environment.time_in_doubt(now);
  return environment.may_have_orphans() && searched < kLongestSearch &&
         processes_.has_unread_stranger(environment.job().uid,
                                        ticks_since_boot() - static_cast<std::uint64_t>(searched / kClockTick));
}

bool Environments::notice_lost_holders(const Snapshot& snapshot) {
  std::vector<JobKey> orphaned;
  for (const auto& [key, environment] : live_) {
    const auto holders = environment.claim().holders;
    const auto alive = [](const Holder& holder) { return is_alive(holder.process); };
    if (holders.empty() ? environment.in_doubt() : std::ranges::none_of(holders, alive)) orphaned.push_back(key);
  }
  if (!orphaned.empty()) discover();
  for (const JobKey key : orphaned) sample(key, snapshot);
  return std::ranges::any_of(orphaned, [&](JobKey key) { return !live_.contains(key) || live_.at(key).in_doubt(); });
}

void Environments::sample(JobKey job, const Snapshot& snapshot) {
  Environment& environment = live_.at(job);
  const std::vector<ProcessUsage> members = processes_.usage_of(job);
  // Until the driver has been heard, anyone may be on a GPU.
  environment.sample(snapshot, members, is_alive, [&] {
    if (!snapshot.driver->settled) return !environment.held_gpus().empty();
    return living_on_gpus(*snapshot.driver, members) > 0 ||
           has_unnamed_process(*snapshot.driver, environment.held_gpus());
  });
  if (environment.over() && !may_find_orphan(environment, snapshot.now) &&
      !may_find_container(environment, snapshot.now))
    end(job);
}

void Environments::end(JobKey job) {
  Environment& environment = live_.at(job);
  environment.end();
  if (const auto outer = outer_of_.find(job); outer != outer_of_.end() && live_.contains(outer->second)) {
    live_.at(outer->second).tree_meter().discount(environment.job().cpu_seconds.value_or(0));
  }
  JobUpdate last = environment.take_update();
  live_.erase(job);
  outer_of_.erase(job);
  processes_.forget(job);
  on_end_(std::move(last));
}

Environment* Environments::run_by(ProcessId wrapper) {
  return first_that(live_, [&](const Environment& one) { return one.wrapper() == wrapper; });
}

Environment* Environments::with_id(std::string_view id) {
  return first_that(live_, [&](const Environment& one) { return one.job().id == id; });
}

Environment* Environments::with_eid(Uid owner, std::string_view eid) {
  return first_that(live_, [&](const Environment& one) { return one.job().uid == owner && one.terms().eid == eid; });
}

Environment* Environments::around(Pid pid) {
  discover();
  const auto job = processes_.job_of(pid);
  return job ? &live_.at(*job) : nullptr;
}

const Job* Environments::job_of(Pid pid) const {
  const auto job = processes_.job_of(pid);
  return job ? &live_.at(*job).job() : nullptr;
}

std::vector<ProcessId> Environments::members_of(const Environment& environment) {
  discover();
  return processes_.members_of(environment.job().key);
}

std::size_t Environments::count_on_gpus(const Environment& environment, const Snapshot& snapshot) {
  discover();
  return living_on_gpus(*snapshot.driver, processes_.usage_of(environment.job().key));
}

}  // namespace gpuyard
