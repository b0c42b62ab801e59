#include "jobs/live_job.h"

#include "model/gpu_row.h"

namespace gpuyard {
namespace {

// The driver averages load and power over as much as this.
constexpr Duration kDriverWindow = 1s;

Duration patience(const Snapshot& snapshot) { return longest_sample(snapshot.interval); }

/// The oldest are merged, so that attaching in a loop cannot swell the history.
void add_hold(JobGpu& gpu, const Hold& hold) {
  constexpr std::size_t kMostHolds = 200;
  gpu.holds.push_back(hold);
  gpu.shared |= hold.fraction.has_value();
  if (gpu.holds.size() <= kMostHolds) return;
  gpu.holds[1].from -= *gpu.holds[0].to - gpu.holds[0].from;
  gpu.holds.erase(gpu.holds.begin());
}

const GpuReading* fresh_reading(const Gpu* gpu, const Snapshot& snapshot, Instant held_from) {
  if (gpu == nullptr || !gpu->reading) return nullptr;
  const Instant taken = gpu->reading->taken;
  return taken >= std::max(held_from, snapshot.now - patience(snapshot)) && taken <= snapshot.now ? &*gpu->reading
                                                                                                  : nullptr;
}

bool has_member(const std::map<Pid, Relation>& listed) {
  return std::ranges::any_of(listed, [](const auto& entry) { return entry.second == Relation::kMember; });
}

/// The main threads' shares of time, for all to see.
void set_activities(const Profile& stacks, std::size_t gpus, Row& row) {
  std::array<double, kActivityCount> seconds{};
  double total = 0;
  std::map<int, Stat> host_work;
  for (const StackSample& sample : stacks.slices.front().samples) {
    if (sample.of.worker || sample.seconds <= 0) continue;
    const Activity kind = stacks.stacks[sample.stack].kind;
    seconds.at(raw(kind)) += sample.seconds;
    total += sample.seconds;
    if (sample.of.gpu)
      host_work[*sample.of.gpu].merge({.mean = is_in_step(kind) ? 0.0 : 100.0, .seconds = sample.seconds});
  }
  if (total <= 0) return;
  for (const auto& [kind, name] : names(Activity{}))
    row.set(kHost, channel_of(kind), std::min(100.0, 100 * seconds.at(raw(kind)) / total));
  for (const auto& [place, share] : host_work) {
    if (gpus > 1 && place >= 0 && std::cmp_less(place, gpus))
      row.set(Source{static_cast<std::uint8_t>(place)}, Channel::kGpuRankHostWork, std::min(100.0, share.mean));
  }
}

bool has_load(const GpuProcess& process) { return process.utilization_percent && *process.utilization_percent > 0; }

}  // namespace

void LiveJob::attach(const Gpu& gpu, bool simulated, std::optional<Bytes> fraction, Instant now) {
  auto place = std::ranges::find(job_.gpus, gpu.identity.uuid, &JobGpu::uuid);
  if (place == job_.gpus.end()) {
    place = job_.gpus.insert(place, {.uuid = gpu.identity.uuid,
                                     .name = gpu.identity.name,
                                     .index = gpu.identity.index,
                                     .mig_slot = mig_slot(gpu.identity),
                                     .simulated = simulated});
  }
  add_hold(*place, {.fraction = fraction, .from = time_at(now)});
  place->idle_clock = {};
  place->idle_since.reset();
  // Slurm gave it from the start, however late that is learnt.
  if (job_.kind == JobKind::kSlurm)
    std::erase_if(job_.wrong_gpus, [&](const WrongGpu& wrong) { return wrong.uuid == gpu.identity.uuid; });
  place->shared |= gpu.identity.mig.has_value();
  if (gpu.reading) place->usable_memory = gpu.reading->memory_usable;
  tracks_[Source{static_cast<std::uint8_t>(place - job_.gpus.begin())}] = {
      .xid_counts = gpu.xid_counts, .busy_before = gpu.reading && gpu.reading->utilization_percent != 0.0};
}

void LiveJob::detach(const std::string& uuid, Instant now) {
  for (JobGpu& gpu : job_.gpus) {
    if (gpu.uuid == uuid && gpu.held()) gpu.holds.back().to = time_at(now);
  }
}

void LiveJob::rebook(const std::string& uuid, std::optional<Bytes> fraction, Instant now) {
  for (JobGpu& gpu : job_.gpus) {
    if (gpu.uuid != uuid || !gpu.held() || gpu.holds.back().fraction == fraction) continue;
    gpu.holds.back().to = time_at(now);
    add_hold(gpu, {.fraction = fraction, .from = time_at(now), .with_others = gpu.holds.back().with_others});
  }
}

void LiveJob::share(const std::string& uuid) {
  for (JobGpu& gpu : job_.gpus) {
    if (gpu.uuid == uuid && gpu.held()) gpu.shared = gpu.holds.back().with_others = true;
  }
}

bool LiveJob::holds(const std::string& uuid) const {
  return std::ranges::any_of(job_.gpus, [&](const JobGpu& gpu) { return gpu.uuid == uuid && gpu.held(); });
}

bool LiveJob::overdue(const Snapshot& snapshot) const {
  return snapshot.now - (started_ + job_.elapsed) > patience(snapshot);
}

void LiveJob::sample(const Snapshot& snapshot, const HostUsage& usage, const IsMember& is_member) {
  const Duration elapsed = std::max(job_.elapsed, snapshot.now - started_);
  Row row{.start = job_.start + job_.elapsed, .end = job_.start + elapsed};
  job_.elapsed = elapsed;
  sample_host(snapshot, usage, row);
  for (std::size_t place = 0; place < job_.gpus.size(); ++place) {
    JobGpu& gpu = job_.gpus[place];
    if (!gpu.held()) continue;
    const Source source{static_cast<std::uint8_t>(place)};
    sample_gpu(snapshot, source, is_member, row);
    if (row.end == row.start) continue;
    const bool is_gap = row.end - row.start > patience(snapshot);
    gpu.idle_clock.advance(row.end - std::max(row.start, gpu.holds.back().from),
                           is_gap ? std::nullopt : row.cells.max(source, Channel::kGpuUtilization));
    const auto idle = gpu.idle_clock.reading();
    gpu.idle_since = idle ? std::optional{row.end - *idle} : std::nullopt;
  }
  if (row.end - row.start > patience(snapshot)) {
    job_.note(row.start, kGapEvent, fmt::format("nothing was sampled for {}", duration_text(row.end - row.start)));
  } else if (row.end > row.start) {
    note_wrong_gpus(snapshot, is_member, row);
    sample_threads(snapshot, usage.processes, row);
    take_in_stacks(row);
    job_.totals.merge(row.cells);
    latest_ = row.cells;
    samples_.push_back(std::move(row));
  }
}

void LiveJob::sample_host(const Snapshot& snapshot, const HostUsage& usage, Row& row) {
  const auto rate = [&](double now, double before) { return std::max(0.0, now - before) / row.seconds(); };
  if (usage.cpu_seconds) {
    // Time that was spent unseen arrives all at once. It counts in the total, but must not draw an impossible spike.
    const double most =
        job_.allowance.requested ? snapshot.machine_cores : job_.allowance.cores.value_or(snapshot.machine_cores);
    row.set(kHost, Channel::kCpuCores, std::min(most, rate(*usage.cpu_seconds, job_.cpu_seconds.value_or(0))));
    job_.cpu_seconds = usage.cpu_seconds;
  }
  if (usage.io) {
    const Transferred before = job_.io.value_or(Transferred{});
    // It is not read at every sample.
    const double share = row.seconds() / to_seconds(row.end - std::exchange(io_read_at_, row.end).value_or(row.start));
    row.set(kHost, Channel::kIoRead, share * rate(usage.io->read_bytes, before.read_bytes));
    row.set(kHost, Channel::kIoWritten, share * rate(usage.io->written_bytes, before.written_bytes));
    job_.io = usage.io;
  }
  if (usage.pressure) {
    const Pressure before = job_.pressure.value_or(Pressure{});
    const auto percent = [&](double Pressure::* waited) {
      return std::min(100.0, 100 * rate((*usage.pressure).*waited, before.*waited));
    };
    row.set(kHost, Channel::kCpuPressure, percent(&Pressure::cpu));
    row.set(kHost, Channel::kMemoryPressure, percent(&Pressure::memory));
    row.set(kHost, Channel::kIoPressure, percent(&Pressure::io));
    job_.pressure = usage.pressure;
  }
  row.set(kHost, Channel::kCpuAllocatedCores, job_.allowance.cores);
  row.set(kHost, Channel::kMemoryUsed, real(usage.memory));
  row.set(kHost, Channel::kMemoryLimit, real(job_.allowance.memory));
}

void LiveJob::sample_threads(const Snapshot& snapshot, std::span<const ProcessUsage> processes, Row& row) {
  if (processes.empty()) return;
  std::map<Pid, int> on_gpus;
  std::map<Pid, Bytes> held;
  Stat load;
  for (const auto& [source, track] : tracks_) {
    const Gpu* gpu = raw(source) < job_.gpus.size() && job_.gpus[raw(source)].held()
                         ? find_gpu(snapshot.driver->gpus, job_.gpus[raw(source)].uuid)
                         : nullptr;
    if (gpu == nullptr) continue;
    if (const Stat* own = row.cells.find(source, Channel::kGpuUtilization)) load.merge(*own);
    for (const GpuProcess& listed : listed_on(*gpu)) {
      const auto related = track.last_listed.find(listed.pid);
      if (related == track.last_listed.end() || related->second != Relation::kMember) continue;
      // Every rank may have a context on the first GPU besides its own.
      const Bytes memory = listed.memory.value_or(Bytes{});
      if (on_gpus.contains(listed.pid) && memory <= held[listed.pid]) continue;
      on_gpus[listed.pid] = raw(source);
      if (tracks_.size() > 1) held[listed.pid] = memory;
    }
  }
  const auto idle_share = load.seconds > 0 ? std::optional{1 - (load.mean / 100)} : std::nullopt;
  threads_.update(processes, on_gpus, idle_share, snapshot.read_cores, row);
}

void LiveJob::add_stacks(const Profile& stacks) {
  if (stacks.empty()) return;
  if (new_stacks_.profile().empty()) new_stacks_.begin_slice({}, {});
  new_stacks_.add_all(for_keeping(stacks));
}

void LiveJob::take_in_stacks(Row& row) {
  if (new_stacks_.profile().empty()) return;
  const Profile stacks = new_stacks_.take();
  set_activities(stacks, job_.gpus.size(), row);
  profile_.begin_slice(row.start, row.end);
  profile_.add_all(stacks);
}

void LiveJob::sample_gpu(const Snapshot& snapshot, Source source, const IsMember& is_member, Row& row) {
  JobGpu& booked = job_.gpus[raw(source)];
  const Hold& hold = booked.holds.back();
  const Instant held_from = started_ + (hold.from - job_.start);
  const Gpu* gpu = find_gpu(snapshot.driver->gpus, booked.uuid);
  if (snapshot.driver->settled) note_gpu_events(gpu, source, row.end);
  const GpuReading* reading = fresh_reading(gpu, snapshot, held_from);
  if (reading != nullptr && reading->memory_usable) booked.usable_memory = reading->memory_usable;
  row.set(source, Channel::kGpuMemoryLimit, real(booked.memory_limit()));
  if (reading == nullptr) {
    // Just after the GPU was booked, its newest reading is from before.
    // One late reading must not make it forgotten that the job's work was hidden, or its zeros would count.
    const bool hid_work = booked.unread == Unread::kProcessesAlike || booked.unread == Unread::kOutsideServer;
    if (!hid_work && snapshot.now - held_from > patience(snapshot)) booked.unread = Unread::kNoReading;
    return;
  }

  const Attribution share = attribute_reading(snapshot, *gpu, source, is_member);
  if (share.own_work) begin_own_work(source);
  if (share.unread) booked.unread = share.unread;
  tracks_[source].served |= share.served;
  booked.shared |= share.contended;
  row.set(source, Channel::kGpuMemoryUsed, share.memory);
  if (share.load || share.memory) set_provenance(share, source, row);
  if (share.source == Attribution::Load::kOfProcesses) {
    row.set(source, Channel::kGpuUtilization, share.load);
  } else if (tracks_[source].busy_before && reading->utilization_percent != 0.0 &&
             reading->taken < held_from + std::min(snapshot.interval, kDriverWindow)) {
    return;  // The card's averages still have earlier work in them.
  } else {
    set_activity(*reading, source, row);
  }

  const auto& mig = gpu->identity.mig;
  if (const GpuReading* card =
          mig ? fresh_reading(find_gpu(snapshot.driver->gpus, mig->parent_uuid), snapshot, held_from) : reading) {
    set_card_readings(*card, source, row);
    charge_energy(*card, source, row.seconds(), row.end - row.start > patience(snapshot));
  }
}

/// A sample gets no figures where they could be false for a reason that the next one will not have.
Attribution LiveJob::attribute_reading(const Snapshot& snapshot, const Gpu& gpu, Source source,
                                       const IsMember& is_member) {
  const GpuReading& reading = *gpu.reading;
  const JobGpu& booked = job_.gpus[raw(source)];
  const Tenure tenure{.is_part = booked.holds.back().fraction || booked.holds.back().with_others,
                      .worked_here = booked.worked_here,
                      .system_memory = gpu.identity.memory_kind != MemoryKind::kOwn};
  std::map<Pid, Relation>& now = tracks_[source].last_listed;
  const std::map<Pid, Relation> before = std::exchange(now, {});
  std::vector<RelatedProcess> listed;
  bool has_living_member = false;
  bool has_newcomer = false;
  bool has_nameless = false;
  const auto add = [&](const GpuProcess& process, Relation relation) {
    const auto earlier = before.find(process.pid);
    has_living_member |= relation == Relation::kMember;
    if (earlier == before.end()) {
      // It may be a member that is known only by its variables, or one that ended before it was seen.
      has_newcomer |= relation == Relation::kOwners;
      has_nameless |= relation == Relation::kUnknown && !is_host_pid(process.pid);
    } else if (earlier->second == Relation::kMember && relation != Relation::kUnknown) {
      relation = Relation::kMember;
    }
    listed.push_back({process, now[process.pid] = relation});
  };
  for (const GpuProcess& process : reading.processes.value_or(std::vector<GpuProcess>{})) {
    if (is_member(process.pid)) {
      add(process, Relation::kMember);
    } else {
      add(process, snapshot.relation ? snapshot.relation(job_, gpu, process) : Relation::kUnknown);
    }
  }
  if (const auto hidden = has_member(now) && !tenure.system_memory ? hidden_process(reading) : std::nullopt)
    add(*hidden, Relation::kUnknown);

  Attribution share = attribute(reading, listed, tenure);
  // One newcomer after another are intruders that each live briefly.
  const bool is_first_newcomer = !std::exchange(tracks_[source].had_newcomer, has_newcomer) && has_newcomer;
  if ((is_first_newcomer || has_nameless) && !tenure.is_part) return {.own_work = share.own_work};
  // The job's last process there ended at some time in this sample, and the reading shows only what came after.
  if (has_member(before) && !has_living_member && (!has_member(now) || share.load == 0.0))
    tracks_[source].found_gone = reading.taken;
  // A job's end brings several samples of one reading.
  return tracks_[source].found_gone == reading.taken ? Attribution{} : share;
}

/// From now on, another process of the owner's on this GPU is an intruder. So it was all along.
void LiveJob::begin_own_work(Source source) {
  JobGpu& booked = job_.gpus[raw(source)];
  if (std::exchange(booked.worked_here, true) || !tracks_[source].served) return;
  booked.shared = true;
  disown(job_.totals, source);
  for (Row& row : samples_) disown(row.cells, source);
  disowned_.push_back(source);
}

/// Most jobs never need these channels, so each begins with the first sample that does.
void LiveJob::set_provenance(const Attribution& share, Source source, Row& row) {
  const auto has_begun = [&](Channel channel) { return job_.totals.find(source, channel) != nullptr; };
  const bool of_card = share.source == Attribution::Load::kOfCard;
  if (of_card || has_begun(Channel::kGpuCardFigures)) row.set(source, Channel::kGpuCardFigures, of_card ? 100 : 0);
  if (!share.contended && !has_begun(Channel::kGpuContended)) return;
  row.set(source, Channel::kGpuContended, share.contended ? 100 : 0);
  row.set(source, Channel::kGpuIntrudersUtilization, share.intruders_load);
  row.set(source, Channel::kGpuIntrudersMemory, share.intruders_memory);
}

void LiveJob::note_wrong_gpus(const Snapshot& snapshot, const IsMember& is_member, const Row& row) {
  // An environment that books nothing inside a Slurm job only watches what that job was given.
  if (job_.gpus.empty() && !job_.slurm_job.empty()) return;
  for (const Gpu& gpu : snapshot.driver->gpus) {
    if (!gpu.reading || !gpu.reading->processes || gpu.identity.partitioned || lent_.contains(gpu.identity.uuid))
      continue;
    for (const GpuProcess& process : *gpu.reading->processes) {
      // A graphics library opens GPUs that it never uses.
      if (!(process.computes || has_load(process)) || !is_member(process.pid)) continue;
      const auto had = std::ranges::find(job_.gpus, gpu.identity.uuid, &JobGpu::uuid);
      // A process keeps its context on a GPU that the job has given up, and the reading may be from before.
      if (had != job_.gpus.end() &&
          (had->held() || !has_load(process) || time_at(gpu.reading->taken) < *had->holds.back().to + kDriverWindow))
        continue;
      if (fresh_reading(&gpu, snapshot, started_) == nullptr) continue;
      auto wrong = std::ranges::find(job_.wrong_gpus, gpu.identity.uuid, &WrongGpu::uuid);
      if (wrong == job_.wrong_gpus.end()) {
        wrong = job_.wrong_gpus.insert(
            wrong, {gpu.identity.uuid, gpu_label(gpu.identity.index, mig_slot(gpu.identity)), row.start, row.start});
      }
      if (std::exchange(wrong->to, row.end) != row.end) wrong->time += row.end - row.start;
      wrong->peak_utilization_percent = std::max(wrong->peak_utilization_percent, process.utilization_percent);
      wrong->peak_memory = std::max(wrong->peak_memory, process.memory);
    }
  }
}

/// The counter's difference is true even across a gap. Its readings come a little before our samples, so it gives the
/// mean power, which is then charged for the sample's own length.
void LiveJob::charge_energy(const GpuReading& card, Source source, double seconds, bool after_gap) {
  std::optional<GpuReading>& before = tracks_[source].energy_baseline;
  std::optional<double> watts = after_gap ? std::nullopt : possible_watts(card);
  if (before && before->energy_joules && card.energy_joules && *card.energy_joules >= *before->energy_joules &&
      card.taken > before->taken) {
    watts = (*card.energy_joules - *before->energy_joules) / to_seconds(card.taken - before->taken);
  }
  before = GpuReading{.taken = card.taken, .energy_joules = card.energy_joules};
  std::optional<double>& total = job_.gpus[raw(source)].energy_joules;
  if (watts) total = total.value_or(0) + *watts * seconds;
}

void LiveJob::note_gpu_events(const Gpu* gpu, Source source, WallTime time) {
  const JobGpu& booked = job_.gpus[raw(source)];
  GpuTrack& track = tracks_[source];
  const auto label = [&] { return "GPU " + gpu_label(booked.index, booked.mig_slot); };
  const bool faulty = gpu == nullptr || gpu->health != GpuHealth::kWorking;
  if (faulty && !track.faulty) {
    job_.note(time, kGpuFaultEvent,
              fmt::format("{} gave no readings: {}", label(),
                          gpu == nullptr ? "the driver no longer lists it" : gpu->problem));
  }
  track.faulty = faulty;
  if (gpu == nullptr) return;
  for (const auto& [code, count] : gpu->xid_counts) {
    if (count > std::exchange(track.xid_counts[code], count)) {
      job_.note(time, kXidEvent, fmt::format("{} reported Xid {}", label(), code));
    }
  }
}

void LiveJob::raise_peak_memory(Bytes peak) {
  if (peak.real() <= job_.totals.max(kHost, Channel::kMemoryUsed).value_or(0)) return;
  const Stat instant{.mean = peak.real(), .min = peak.real(), .max = peak.real(), .seconds = 0};
  job_.totals.merge(kHost, Channel::kMemoryUsed, instant);
  if (!samples_.empty()) samples_.back().cells.merge(kHost, Channel::kMemoryUsed, instant);
}

void LiveJob::end() {
  job_.end = job_.start + job_.elapsed;
  for (JobGpu& gpu : job_.gpus) {
    if (gpu.held()) gpu.holds.back().to = job_.end;
  }
}

void LiveJob::go_on() {
  for (JobGpu& gpu : job_.gpus) {
    if (gpu.holds.back().to == job_.end) gpu.holds.back().to.reset();
  }
  job_.end.reset();
}

JobUpdate LiveJob::take_update() {
  return {.job = job_,
          .samples = std::exchange(samples_, {}),
          .disowned = std::exchange(disowned_, {}),
          .profile = profile_.take()};
}

}  // namespace gpuyard
