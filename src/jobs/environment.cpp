#include "jobs/environment.h"

#include <csignal>
#include <unordered_set>

#include "base/text.h"
#include "model/gpu_row.h"

namespace gpuyard {
namespace {

// An idle shell or tmux server stays far below this.
constexpr double kCoresAtWork = 0.02;
constexpr Duration kTimeToRestartAKernel = 1min;
constexpr std::size_t kMostRootsSaved = 64;
constexpr std::size_t kMostBirthmarks = 64;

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

bool lists_one_of(const DriverView& driver, std::span<const ProcessUsage> members) {
  std::unordered_set<Pid> listed;
  for (const Gpu& gpu : driver.gpus) {
    for (const GpuProcess& process : listed_on(gpu)) listed.insert(process.pid);
  }
  return std::ranges::any_of(
      members, [&](const ProcessUsage& member) { return !member.ended && listed.contains(member.id.pid); });
}

/// Whether the newest reading names every process that has memory on the GPU.
bool shows_all_processes(const Snapshot& snapshot, const std::string& uuid) {
  const Gpu* gpu = find_gpu(snapshot.driver->gpus, uuid);
  if (gpu == nullptr || !gpu->reading || !gpu->reading->processes) return false;
  const GpuReading& reading = *gpu->reading;
  return snapshot.now - reading.taken <= longest_sample(snapshot.interval) &&
         std::ranges::count(reading.blind_spots, BlindSpot::kProcessList) == 0 &&
         std::ranges::none_of(*reading.processes, is_host_pid, &GpuProcess::pid);
}

bool has_gpu_load(const Cells& sample) {
  return std::ranges::any_of(sample.all(), [](const Cells::Cell& cell) {
    return cell.channel == Channel::kGpuUtilization && cell.stat.mean > 0;
  });
}

}  // namespace

Environment::Environment(Job job, std::string boot, Instant now)
    : state_{.boot = std::move(boot), .started = now}, live_(std::move(job), now), last_at_work_(now) {}

Environment::Environment(JobUpdate saved, Instant now)
    : state_(decode_state(saved, now)),
      live_(std::move(saved.job), state_.started),
      tree_(state_.counted),
      last_at_work_(now) {}

std::vector<std::string> Environment::follow_booking(const Snapshot& snapshot, const Loans& loans,
                                                     std::optional<Duration> longest) {
  const EnvironmentBooking& booked = booking();
  Job& job = live_.job();
  job.name = booked.name;
  job.slurm_job = booked.slurm_job;
  job.is_run = booked.is_run();
  job.until = !booked.deadline && booked.booked_since && longest ? *booked.booked_since + *longest : booked.deadline;
  for (const JobGpu& gpu : job.gpus) {
    if (std::ranges::count(booked.cards, gpu.uuid, &EnvironmentBooking::Card::uuid) == 0)
      live_.detach(gpu.uuid, snapshot.now);
  }
  loans_ = loans;
  std::set<std::string> lent;
  std::vector<std::string> begun;
  for (const EnvironmentBooking::Card& card : booked.cards) {
    const auto known = std::ranges::find(job.gpus, card.uuid, &JobGpu::uuid);
    std::optional<Bytes> fraction = booked.config.fraction();
    if (const auto loan = loans.find(card.uuid); loan != loans.end() && known != job.gpus.end()) {
      const Bytes size = fraction.value_or(known->usable_memory.value_or(Bytes{}));
      fraction = size - loan->second.value_or(size);
    }
    if (fraction == Bytes{}) {
      lent.insert(card.uuid);
      if (works_on_lent_.contains(card.uuid)) fraction = booked.config.fraction();
    }
    if (fraction == Bytes{}) {
      live_.detach(card.uuid, snapshot.now);
    } else if (live_.holds(card.uuid)) {
      live_.rebook(card.uuid, fraction, snapshot.now);
    } else {
      // A GPU that comes back from a loan is this job's whether or not the driver lists it just now.
      const Gpu* listed = find_gpu(snapshot.driver->gpus, card.uuid);
      live_.attach(listed != nullptr ? *listed : Gpu{.identity = {.uuid = card.uuid}}, snapshot.driver->simulated,
                   fraction, snapshot.now);
      begun.push_back(card.uuid);
    }
    std::ranges::find(job.gpus, card.uuid, &JobGpu::uuid)->booked_since = card.since;
  }
  live_.set_lent(std::move(lent));
  return begun;
}

void Environment::command_started(const Process& command) {
  state_.command = command.id;
  state_.session = command.session;
}

void Environment::set_roots(std::vector<ProcessId> members) {
  members.resize(std::min(members.size(), kMostRootsSaved));
  state_.roots = std::move(members);
}

void Environment::command_ended(const CommandEnd& end) {
  command_end_ = end;
  state_.finished = true;
  Ending& ending = live_.job().ending = end.ending;
  if (ending.signal == SIGINT) ending.state = JobState::kCancelled;
}

/// A process that holds several environments is a member of only one.
void Environment::drop_dead_holders(std::span<const ProcessUsage> members, const IsAlive& is_alive, Instant now) {
  EnvironmentBooking& booked = booking();
  std::erase_if(booked.holders, [&](const Holder& holder) {
    const auto member = std::ranges::find(members, holder.process, &ProcessUsage::id);
    if (holder.wrapper && state_.finished) return true;
    return member == members.end() ? !is_alive(holder.process) : member->ended;
  });
  for (const Holder& holder : booked.holders) {
    if (holder.kernel) booked.kernels_seen[*holder.kernel] = now;
  }
  std::erase_if(booked.kernels_seen, [&](const auto& seen) { return now - seen.second > kTimeToRestartAKernel; });
  std::erase_if(booked.leavers, std::not_fn(is_alive));
  if (booked.birthmarks.size() > kMostBirthmarks)
    std::erase_if(booked.birthmarks, [&](const Birthmark& mark) { return !booked.is_held_by(mark.holder); });
}

void Environment::sample(const Snapshot& snapshot, std::vector<ProcessUsage> members, const IsAlive& is_alive) {
  drop_dead_holders(members, is_alive, snapshot.now);
  const bool nothing_left = command_end_ && !command_end_->children_left;
  const bool has_news =
      phase_ != Phase::kEmpty || command_end_ || std::ranges::count(members, false, &ProcessUsage::ended) > 0;
  const bool is_held = !booking().holders.empty() || !booking().kernels_seen.empty();
  // Without a member, its last sample stays the last that is known of it.
  if (is_held || command_end_ || (has_news && !members.empty())) measure(snapshot, members);
  command_end_.reset();
  if (is_held) last_at_work_ = snapshot.now;
  if (booking().release) {
    phase_ = Phase::kOver;
  } else {
    phase_ = is_held ? Phase::kHeld : judge(snapshot, members, nothing_left);
  }
}

void Environment::measure(const Snapshot& snapshot, std::vector<ProcessUsage>& members) {
  const ProcessId wrapper = booking().wrapper;
  if (command_end_ && std::ranges::count(members, wrapper, &ProcessUsage::id) == 0) {
    // The wrapper gave up waiting for the daemon and left, so its request is all that is known.
    const double possible = to_seconds(snapshot.now - live_.started()) * snapshot.machine_cores;
    members.insert(
        members.begin(),
        {.id = wrapper, .ended = true, .children_seconds = std::clamp(command_end_->children_seconds, 0.0, possible)});
  }
  std::unordered_set<Pid> pids;
  state_.roots.clear();
  for (ProcessUsage& member : members) {
    if (member.id == wrapper) leave_out_own_use(member, command_end_);
    // A wrapper that has finished is about to go, so its children must be saved in its place.
    const bool is_root = !pids.contains(member.parent) || (state_.finished && member.parent == wrapper.pid);
    pids.insert(member.id.pid);
    if (is_root && state_.roots.size() < kMostRootsSaved) state_.roots.push_back(member.id);
    if (!member.ended) most_mapped_files_ = std::max(most_mapped_files_, member.mapped_files);
  }
  const double cpu_before = tree_.cpu_seconds();
  const Duration elapsed_before = job().elapsed;
  tree_.update(members);
  live_.sample(
      snapshot,
      {.cpu_seconds = tree_.cpu_seconds(), .io = tree_.io(), .memory = memory_.update(members), .processes = members},
      [&](Pid pid) { return pids.contains(pid); });
  // The kernel's peak includes mapped files, so it serves only where there are too few samples to do better.
  if (command_end_ && live_.is_young(snapshot))
    live_.raise_peak_memory(command_end_->largest_process - most_mapped_files_);
  const bool cpu_at_work = tree_.cpu_seconds() - cpu_before > kCoresAtWork * to_seconds(job().elapsed - elapsed_before);
  if (cpu_at_work || has_gpu_load(live_.latest())) last_at_work_ = snapshot.now;
}

/// For an environment without a holder. `nothing_left` is its wrapper's word that the command has left no process.
Environment::Phase Environment::judge(const Snapshot& snapshot, std::span<const ProcessUsage> members,
                                      bool nothing_left) {
  const EnvironmentBooking& booked = booking();
  // With no GPU to keep, the job ends when its owner says so.
  const bool is_done = booked.cards.empty() && !was_abandoned();
  if (lists_one_of(*snapshot.driver, members)) return Phase::kLeftovers;
  const bool is_off_gpus = std::ranges::all_of(
      booked.cards, [&](const EnvironmentBooking::Card& card) { return shows_all_processes(snapshot, card.uuid); });
  const auto is_left = [&](const ProcessUsage& member) {
    // A holder that has deactivated stayed a member only because it was on a GPU.
    const bool was_holder = std::ranges::count(booked.birthmarks, member.id, &Birthmark::holder) > 0;
    return !member.ended && member.id != booked.wrapper && !(was_holder && is_off_gpus);
  };
  if (std::ranges::none_of(members, is_left))
    return (nothing_left || is_done) && !booked.expects_container() ? Phase::kOver : Phase::kEmpty;
  if (is_done) return Phase::kOver;
  if (snapshot.now - last_at_work_ < kLongestQuiet || !is_off_gpus) return Phase::kLeftovers;
  live_.job().note(live_.time_at(snapshot.now), kLeftoversEvent,
                   fmt::format("the job ended, since the processes that it left held no GPU memory and had done no "
                               "work for {}; they were not signalled",
                               duration_text(kLongestQuiet)));
  return Phase::kOver;
}

void Environment::end() {
  live_.end();
  Job& job = live_.job();
  const EnvironmentBooking& booked = booking();
  if (booked.release) {
    job.ending.remark = *booked.release;
  } else if (!booked.is_run() && job.ending.remark.empty()) {
    job.ending.remark = booked.deactivated ? "deactivated" : "its shell or program exited";
  }
  if (const auto& order = booked.cancellation; order && order->stops_command) {
    job.ending.state = JobState::kCancelled;
    job.ending.remark = order->by_root ? "cancelled by root" : "cancelled by its owner";
  }
  if (!booked.deadline || *job.end < *booked.deadline || job.ending.state) return;
  // A command may finish by itself in the moment before it is stopped, or exit with 0 because it was.
  const bool was_stopped = std::ranges::any_of(
      job.events, [&](const Event& event) { return event.kind == kStopEvent && event.time >= *booked.deadline; });
  if (was_stopped || job.ending.exit_code != 0) job.ending.state = JobState::kTimeout;
}

JobUpdate Environment::take_update() {
  JobUpdate update = live_.take_update();
  state_.counted = tree_.checkpoint();
  update.resume_state = encode_state(state_);
  return update;
}

Ties Environment::ties() const {
  const EnvironmentBooking& booked = booking();
  return {job().key, job().id, job().uid, booked.holders, booked.leavers, booked.tickets, booked.birthmarks};
}

std::vector<ProcessId> Environment::anchors() const {
  std::set<ProcessId> anchors{state_.roots.begin(), state_.roots.end()};
  for (const Holder& holder : booking().holders) anchors.insert(holder.process);
  if (state_.command != ProcessId{}) anchors.insert(state_.command);
  for (const ProcessId leaver : booking().leavers) anchors.erase(leaver);
  return {anchors.begin(), anchors.end()};
}

EnvironmentStatus Environment::status(Instant now) const {
  const EnvironmentBooking& booked = booking();
  const WallTime date = live_.time_at(now);
  EnvironmentStatus status{.id = job().id,
                           .eid = booked.eid,
                           .name = job().name,
                           .uid = job().uid,
                           .user = job().user,
                           .created = job().start,
                           .is_run = booked.is_run(),
                           .slurm_job = unless_empty(booked.slurm_job),
                           .parent = unless_empty(booked.parent),
                           .config = booked.config,
                           .kernel_ids = booked.kernel_ids(),
                           .until = job().until,
                           .behind_wall = booked.is_behind_wall(),
                           .among = booked.among,
                           .visible = booked.visible,
                           .went_ahead = booked.went_ahead};
  for (const Holder& holder : booked.holders) {
    if (!holder.kernel) status.holders.push_back(holder.process.pid);
  }
  for (const JobGpu& gpu : job().gpus) {
    const auto card = std::ranges::find(booked.cards, gpu.uuid, &EnvironmentBooking::Card::uuid);
    if (card == booked.cards.end()) continue;
    Attachment& held =
        status.gpus.emplace_back(Attachment{gpu.index, gpu.mig_slot, gpu.uuid, booked.config.fraction(), card->since});
    if (const auto loan = loans_.find(gpu.uuid); loan != loans_.end()) {
      held.lent = loan->second.value_or(gpu.usable_memory.value_or(Bytes{}));
    } else {
      held.idle = gpu.idle_at(date);
    }
  }
  std::ranges::sort(status.gpus, {}, &Attachment::index);
  if (booked.booked_since) status.booked_for = date - *booked.booked_since;
  if (booked.deadline) status.time_left = *booked.deadline - date;
  return status;
}

}  // namespace gpuyard
