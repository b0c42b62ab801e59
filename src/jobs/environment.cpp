#include "jobs/environment.h"

#include <csignal>
#include <unordered_set>

#include "base/text.h"

namespace gpuyard {

static void describe(Json& json, Holder& holder) {
  json("process", holder.process);
  json("since_ticks", holder.since_ticks);
  json("wrapper", holder.wrapper);
  json.if_set("kernel", holder.kernel);
}

static void describe(Json& json, ContainerTicket& ticket) {
  json("secret", ticket.secret);
  json("issued_ticks", ticket.issued_ticks);
  json("container", ticket.container);
  json("named_id", ticket.named_id);
  json("awaits_holder", ticket.awaits_holder);
}

static void describe(Json& json, EnvironmentTerms& terms) {
  json("eid", terms.eid);
  json("config", terms.config);
  json.if_set("among", terms.among);
  json.if_set("deadline", terms.deadline);
  json.if_set("booked_since", terms.booked_since);
}

namespace {

// Long enough for a pause in real work; short enough that a forgotten tmux server does not keep a card.
constexpr Duration kIdleWithoutHolder = 10min;
// An idle shell or tmux server stays far below this.
constexpr double kCoresAtWork = 0.02;
constexpr Duration kTimeToRestartAKernel = 1min;
constexpr std::size_t kMostRootsSaved = 64;

struct Saved {
  std::string boot;
  Instant started;
  ProcessId wrapper;
  std::vector<Holder> holders;
  std::vector<ProcessId> roots;
  TreeMeter::Checkpoint counted;
  bool released = false;
  EnvironmentTerms terms;
  std::vector<ProcessId> leavers;
  std::vector<std::string> kernels;
  std::vector<ContainerTicket> tickets;
};

void describe(Json& json, Saved& saved) {
  json("boot", saved.boot);
  json("started", saved.started);
  json("wrapper", saved.wrapper);
  json("holders", saved.holders);
  json("roots", saved.roots);
  json("counted", saved.counted);
  json("released", saved.released);
  json("terms", saved.terms);
  json("leavers", saved.leavers);
  json("kernels", saved.kernels);
  json("tickets", saved.tickets);
}

/// The wrapper is there only for the children that it has waited for.
void leave_out_own_use(ProcessUsage& wrapper, const std::optional<CommandEnd>& end) {
  wrapper.own_seconds = 0;
  wrapper.ended = true;
  // The wrapper knows to a microsecond what /proc shows in ticks. It is believed no further than that.
  if (end) {
    wrapper.children_seconds = std::clamp(end->children_seconds, wrapper.children_seconds,
                                          wrapper.children_seconds + 2 * to_seconds(kClockTick));
  }
}

}  // namespace

Environment::Environment(LiveJob live, std::string boot)
    : live_(std::move(live)), boot_(std::move(boot)), last_at_work_(live_.started()) {}

Environment Environment::resume(JobUpdate saved, Instant now, Members& members) {
  auto state = from_json<Saved>(saved.resume_state);
  for (const Holder& holder : state.holders) members[holder.process.pid] = {holder.process, saved.job.key};
  for (const ProcessId& root : state.roots) members[root.pid] = {root, saved.job.key};
  Environment environment{LiveJob{std::move(saved.job), state.started}, std::move(state.boot)};
  environment.terms_ = std::move(state.terms);
  if (environment.terms_.eid.empty()) environment.terms_.eid = environment.job().id;
  environment.leavers_ = std::move(state.leavers);
  for (const std::string& kernel : state.kernels) environment.expect_kernel(kernel, now);
  environment.tickets_ = std::move(state.tickets);
  environment.wrapper_ = state.wrapper;
  environment.holders_ = std::move(state.holders);
  environment.roots_ = std::move(state.roots);
  environment.tree_ = TreeMeter{state.counted};
  environment.released_ = state.released;
  environment.last_at_work_ = now;
  return environment;
}

void Environment::add_holder(const Holder& holder, const ProcessUsage& so_far) {
  holders_.push_back(holder);
  std::erase(leavers_, holder.process);
  tree_.admit(so_far);
  if (holder.wrapper) wrapper_ = holder.process;
  live_.job().is_run |= holder.wrapper;
  if (wrapper_ != ProcessId{}) return;
  released_ = false;
  live_.job().ending.remark.clear();
}

void Environment::let_go(ProcessId process, const IsAlive& is_alive) {
  std::erase_if(leavers_, [&](ProcessId leaver) { return leaver == process || !is_alive(leaver); });
  leavers_.push_back(process);
  demote(process);
}

void Environment::demote(ProcessId process) {
  const auto is_it = [&](const Holder& holder) { return holder.process == process; };
  if (std::erase_if(holders_, is_it) == 0 || !holders_.empty()) return;
  released_ = true;
  live_.job().ending.remark = "deactivated";
}

void Environment::forget_kernel(const std::string& id) {
  kernels_seen_.erase(id);
  std::erase_if(holders_, [&](const Holder& holder) { return holder.kernel == id; });
}

void Environment::settle_end(Instant now, std::optional<Duration> longest) {
  std::optional<WallTime>& since = terms_.booked_since;
  since = held_gpus().empty() ? std::nullopt : std::optional{since.value_or(live_.time_at(now))};
  live_.job().until = !terms_.deadline && since && longest ? *since + *longest : terms_.deadline;
}

/// A process that holds several environments is a member of only one.
void Environment::drop_dead_holders(std::span<const ProcessUsage> members, const IsAlive& is_alive, Instant now) {
  const auto has_gone = [&](const Holder& holder) {
    const auto member = std::ranges::find(members, holder.process, &ProcessUsage::id);
    if (holder.wrapper && command_end_) return true;
    return member == members.end() ? !is_alive(holder.process) : member->ended;
  };
  const bool any_gone = std::erase_if(holders_, has_gone) > 0;
  for (const Holder& holder : holders_) {
    if (holder.kernel) kernels_seen_[*holder.kernel] = now;
  }
  std::erase_if(kernels_seen_, [&](const auto& seen) { return now - seen.second > kTimeToRestartAKernel; });
  std::string& remark = live_.job().ending.remark;
  if (any_gone && holders_.empty() && wrapper_ == ProcessId{} && remark.empty()) remark = "its last holder left";
}

void Environment::command_ended(const CommandEnd& end) {
  command_end_ = end;
  released_ = true;
  Ending& ending = live_.job().ending = end.ending;
  if (ending.signal == SIGINT) ending.state = JobState::kCancelled;
}

void Environment::end() {
  live_.end();
  Job& job = live_.job();
  if (!terms_.deadline || *job.end < *terms_.deadline || job.ending.state) return;
  // A command may finish by itself in the moment before it is stopped, or exit with 0 because it was.
  const bool was_stopped = std::ranges::any_of(
      job.events, [&](const Event& event) { return event.kind == kStopEvent && event.time >= *terms_.deadline; });
  if (was_stopped || job.ending.exit_code != 0) job.ending.state = JobState::kTimeout;
}

void Environment::sample(const Snapshot& snapshot, std::vector<ProcessUsage> members, const IsAlive& is_alive,
                         const std::function<bool()>& on_gpu) {
  drop_dead_holders(members, is_alive, snapshot.now);
  const bool held = !holders_.empty() || !kernels_seen_.empty();
  if (command_end_ && std::ranges::count(members, wrapper_, &ProcessUsage::id) == 0) {
    // The wrapper gave up waiting for us and left, so its word is all there is.
    const double possible = to_seconds(snapshot.now - live_.started()) * snapshot.machine_cores;
    members.insert(
        members.begin(),
        {.id = wrapper_, .ended = true, .children_seconds = std::clamp(command_end_->children_seconds, 0.0, possible)});
  }
  std::unordered_set<Pid> pids;

  roots_.clear();
  for (ProcessUsage& member : members) {
    pids.insert(member.id.pid);
    if (!pids.contains(member.parent) && roots_.size() < kMostRootsSaved) roots_.push_back(member.id);
    if (member.id == wrapper_) leave_out_own_use(member, command_end_);
    if (!member.ended) most_mapped_files_ = std::max(most_mapped_files_, member.mapped_files);
  }
  const bool members_left = std::ranges::count(members, false, &ProcessUsage::ended) > 0;
  // A holder that has not been waited for yet may have left orphans, as one that is gone may.
  if (!held && (members.empty() || (!members_left && !command_end_ && !released_))) {
    empty_since_ = empty_since_.value_or(snapshot.now);
    over_ = released_ || snapshot.now - *empty_since_ >= kTimeToFindOrphans;
    if (members.empty()) return;  // Its last sample stays the last that is known of it.
  } else {
    empty_since_.reset();
  }

  const double cpu_before = tree_.cpu_seconds();
  const Duration elapsed_before = job().elapsed;
  tree_.update(members);
  live_.sample(snapshot, {.cpu_seconds = tree_.cpu_seconds(), .io = tree_.io(), .memory = memory_.update(members)},
               [&](Pid pid) { return pids.contains(pid); });
  // The kernel's peak includes mapped files, so it serves only where there are too few samples to do better.
  if (command_end_ && live_.is_young(snapshot)) {
    live_.raise_peak_memory(command_end_->largest_process - most_mapped_files_);
  }
  command_end_.reset();

  const bool cpu_at_work = tree_.cpu_seconds() - cpu_before > kCoresAtWork * to_seconds(job().elapsed - elapsed_before);
  if (held || cpu_at_work || (live_.gpu_at_work() && on_gpu())) last_at_work_ = snapshot.now;
  if (in_doubt()) return;
  over_ = !held && (!members_left || (released_ && !on_gpu()) || snapshot.now - last_at_work_ >= kIdleWithoutHolder);
}

JobUpdate Environment::take_update() {
  JobUpdate update = live_.take_update();
  update.resume_state = to_json(Saved{boot_, live_.started(), wrapper_, holders_, roots_, tree_.checkpoint(), released_,
                                      terms_, leavers_, kernel_ids(), tickets_},
                                Json::Times::kExact);
  return update;
}

bool Environment::is_held_by(ProcessId process) const {
  return std::ranges::count(holders_, process, &Holder::process) > 0;
}

std::vector<std::string> Environment::kernel_ids() const {
  std::vector<std::string> ids;
  ids.reserve(kernels_seen_.size());
  for (const auto& [id, seen] : kernels_seen_) ids.push_back(id);
  return ids;
}

std::vector<std::string> Environment::missing_kernels() const {
  std::vector<std::string> ids = kernel_ids();
  std::erase_if(ids, [&](const std::string& id) { return std::ranges::count(holders_, id, &Holder::kernel) > 0; });
  return ids;
}

std::vector<Attachment> Environment::attachments(Instant now) const {
  std::vector<Attachment> held;
  for (const JobGpu& gpu : job().gpus) {
    if (!gpu.held()) continue;
    held.push_back({gpu.index, gpu.mig_slot, gpu.uuid, gpu.holds.back().fraction, gpu.held_since(),
                    gpu.idle_at(live_.time_at(now))});
  }
  std::ranges::sort(held, {}, &Attachment::index);
  return held;
}

std::vector<std::string> Environment::held_gpus() const {
  std::vector<std::string> uuids;
  for (Attachment& gpu : attachments(live_.started())) uuids.push_back(std::move(gpu.uuid));
  return uuids;
}

std::optional<Duration> Environment::booked_for(Instant now) const {
  return terms_.booked_since ? std::optional{live_.time_at(now) - *terms_.booked_since} : std::nullopt;
}

EnvironmentStatus Environment::status(Instant now) const {
  EnvironmentStatus status{.id = job().id,
                           .eid = terms_.eid,
                           .name = job().name,
                           .uid = job().uid,
                           .user = job().user,
                           .created = job().start,
                           .is_run = wrapper_ != ProcessId{},
                           .slurm_job = unless_empty(job().slurm_job),
                           .config = terms_.config,
                           .kernel_ids = kernel_ids(),
                           .gpus = attachments(now),
                           .booked_for = booked_for(now),
                           .until = job().until};
  for (const Holder& holder : holders_) {
    if (!holder.kernel) status.holders.push_back(holder.process.pid);
  }
  if (terms_.deadline) status.time_left = *terms_.deadline - live_.time_at(now);
  return status;
}

}  // namespace gpuyard
