#include "jobs/thread_meter.h"

#include <algorithm>

namespace gpuyard {
namespace {

using Role = CrewMember::Role;

// Less than this for a core is the scheduler's noise, and not worth reading every core's times.
constexpr double kShareWorthALookAtCores = 0.1;
// A log's lines stay below this.
constexpr double kBytesPerSecondWorthAChannel = 1e5;

/// Until a process is known to be on a GPU, the programs that have done real work stand in: not their launchers.
std::vector<bool> find_stand_ins(std::span<const ProcessUsage> living) {
  constexpr double kSecondsOfRealWork = 0.2;
  std::vector<bool> stands_in(living.size());
  std::map<Pid, std::size_t> places;
  for (std::size_t place = 0; place < living.size(); ++place) {
    const ProcessUsage& process = living[place];
    places[process.id.pid] = place;
    stands_in[place] = !process.forked && !process.is_loader_worker && process.own_seconds >= kSecondsOfRealWork;
    if (const auto parent = places.find(process.parent); stands_in[place] && parent != places.end())
      stands_in[parent->second] = false;
  }
  return stands_in;
}

}  // namespace

void ThreadMeter::States::add(const Seen& before, const Seen& now, double seconds) {
  if (!before.thread || !now.thread) return;
  const double ran = std::clamp((now.thread->run_seconds - before.thread->run_seconds) / seconds, 0.0, 1.0);
  // A wait is counted when it ends, so a long one may have begun in the sample before.
  const double waited = std::clamp((now.thread->wait_seconds - before.thread->wait_seconds) / seconds, 0.0, 1 - ran);
  running += ran;
  waiting += waited;
  (now.sleeps_on_io ? blocked : asleep) += 1 - ran - waited;
}

/// Gives each process's entry in `earlier`, or null.
std::vector<const ThreadMeter::Seen*> ThreadMeter::see(std::span<const ProcessUsage> living,
                                                       const std::vector<Seen>& earlier) {
  std::vector<const Seen*> before;
  before.reserve(living.size());
  seen_.reserve(living.size());
  for (const ProcessUsage& process : living) {
    const auto found = std::ranges::lower_bound(earlier, process.id, std::less{}, &Seen::id);
    const Seen* last = before.emplace_back(found != earlier.end() && found->id == process.id ? &*found : nullptr);
    Seen& now = seen_.emplace_back(Seen{process.id, process.main_thread, process.own_seconds});
    if (process.io) now.written_bytes = process.io->written_bytes;
    // One that is met at work counts at once, or a worker that lives for one sample never would.
    const auto state = process.main_thread.value_or(MainThread{}).state;
    now.works = state != MainThread::State::kAsleep ||
                (last != nullptr && (last->works || now.own_seconds > last->own_seconds));
    now.sleeps_on_io = state == MainThread::State::kRunning ? last != nullptr && last->sleeps_on_io
                                                            : state == MainThread::State::kBlockedOnIo;
  }
  return before;
}

void ThreadMeter::muster(std::span<const ProcessUsage> processes, const std::map<Pid, int>& on_gpus) {
  std::map<Pid, int> descendants;
  crew_.clear();
  for (const ProcessUsage& process : processes) {
    CrewMember& member = crew_.emplace_back(CrewMember{.id = process.id, .image = process.image});
    member.blocked_on_io = process.main_thread && process.main_thread->state == MainThread::State::kBlockedOnIo;
    if (const auto own = on_gpus.find(process.id.pid); own != on_gpus.end()) {
      member.role = Role::kOnGpu;
      member.gpu = own->second;
      continue;
    }
    const std::map<Pid, int>& elders = on_gpus.contains(process.parent) ? on_gpus : descendants;
    if (const auto parent = elders.find(process.parent); parent != elders.end())
      member.gpu = descendants[process.id.pid] = parent->second;
  }
  // Beside PyTorch's workers, a process has helpers that would pass for idle workers.
  const bool has_named = std::ranges::any_of(processes, &ProcessUsage::is_loader_worker);
  for (std::size_t place = 0; place < crew_.size(); ++place) {
    const ProcessUsage& process = processes[place];
    const bool works = process.is_loader_worker || (!has_named && crew_[place].gpu && seen_[place].works);
    if (works && crew_[place].role != Role::kOnGpu) crew_[place].role = Role::kWorker;
  }
}

void ThreadMeter::update(std::span<const ProcessUsage> processes, const std::map<Pid, int>& on_gpus,
                         std::optional<double> idle_share, const ReadCores& read_cores, Row& row) {
  const double seconds = to_seconds(row.end - std::exchange(updated_, row.end).value_or(row.end));
  std::vector<ProcessUsage> living;
  living.reserve(processes.size());
  std::ranges::remove_copy_if(processes, std::back_inserter(living), &ProcessUsage::ended);

  const std::vector<Seen> earlier = std::exchange(seen_, {});
  const std::vector<const Seen*> before = see(living, earlier);
  muster(living, on_gpus);
  if (seconds <= 0) return;

  const std::vector<bool> stands_in = on_gpus.empty() ? find_stand_ins(living) : std::vector<bool>(living.size());
  States mains;
  States workers;
  double written = 0;
  std::vector<Pid> measured;
  measured.reserve(living.size());
  for (std::size_t place = 0; place < living.size(); ++place) {
    const bool is_main = crew_[place].role == Role::kOnGpu || stands_in[place];
    if (before[place] == nullptr || (!is_main && crew_[place].role != Role::kWorker)) continue;
    (is_main ? mains : workers).add(*before[place], seen_[place], seconds);
    measured.push_back(living[place].id.pid);
    // A worker's writes are its batches, on their way through a pipe.
    if (is_main && before[place]->written_bytes && seen_[place].written_bytes)
      written += std::max(0.0, *seen_[place].written_bytes - *before[place]->written_bytes);
  }

  if (mains.count() > 0) {
    row.set(kHost, Channel::kMainThreadsRunning, mains.running);
    row.set(kHost, Channel::kMainThreadsWaiting, mains.waiting);
    row.set(kHost, Channel::kMainThreadsBlocked, mains.blocked);
    row.set(kHost, Channel::kMainThreadsAsleep, mains.asleep);
  }
  if (workers.count() > 0) {
    row.set(kHost, Channel::kWorkersRunning, workers.running);
    row.set(kHost, Channel::kWorkersWaiting, workers.waiting);
    row.set(kHost, Channel::kWorkersBlocked, workers.blocked);
    row.set(kHost, Channel::kWorkersAsleep, workers.asleep);
  }
  if (idle_share) {
    const double rate = written / seconds * *idle_share;
    has_written_while_idle_ |= rate >= kBytesPerSecondWorthAChannel;
    if (has_written_while_idle_) row.set(kHost, Channel::kIoWrittenWhileIdle, rate);
  }
  const bool waits = mains.waiting > kShareWorthALookAtCores * mains.count() ||
                     workers.waiting > kShareWorthALookAtCores * workers.count();
  const bool is_starved = idle_share >= kShareWorthALookAtCores;
  if (waits && is_starved && read_cores) return look_at_cores(measured, read_cores, seconds, row);
  cores_.reset();
}

/// Tells waiting for a neighbour from waiting for the job's own threads.
void ThreadMeter::look_at_cores(std::span<const Pid> waiters, const ReadCores& read_cores, double seconds, Row& row) {
  const std::optional<CoreTimes> before = std::exchange(cores_, read_cores(waiters));
  const auto own = row.cells.mean(kHost, Channel::kCpuCores);
  if (!before || !cores_ || !own || before->cores != cores_->cores) return;
  const auto count = static_cast<double>(cores_->cores.size());
  const double free = std::clamp((cores_->idle_seconds - before->idle_seconds) / seconds, 0.0, count);
  row.set(kHost, Channel::kCpuFreeCores, free);
  row.set(kHost, Channel::kCpuOthersCores, std::max(0.0, count - free - *own));
}

}  // namespace gpuyard
