// Finding Slurm jobs, and ending them.

#include "daemon/slurm_jobs.h"

#include "base/host.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr Duration kBetweenThoroughLooks = 30s;
constexpr Duration kBetweenReadsOfFiles = 5min;
// A cgroup comes before its processes, and they before their variables. A short job is gone by the next sample.
constexpr Duration kHurriedLook = 20ms;
constexpr Duration kHurry = 500ms;
// For a requeued job to take over its earlier run's record, and for an allocation's next step.
constexpr Duration kMemoryOfAJob = 10min;
constexpr Duration kMemoryOfAnAllocation = 24h;
constexpr std::size_t kMostRemembered = 1000;

Instant birth_instant(ProcessId process, Instant now) { return now - (wall_now() - birth_time(process)); }

}  // namespace

SlurmJobs::SlurmJobs(EventLoop loop, Accounts& accounts, const SlurmSettings& settings, const std::string& socket,
                     Services services)
    : loop_(std::move(loop)),
      accounts_(accounts),
      services_(std::move(services)),
      node_(settings.node.value_or(host_name())),
      tree_(settings.cgroup_root, settings.node),
      records_(socket),
      boot_(boot_id()),
      files_(loop_) {
  await_changes();
}

void SlurmJobs::await_changes() {
  if (!tree_.changes()) return;
  loop_.when_readable(tree_.changes().get(), [this] {
    // Slurm makes a job's folders in a burst.
    loop_.after(5ms, [this] { await_changes(); });
    hurry_until_ = instant_now() + kHurry;
    discover(services_.moment(), false);
  });
}

void SlurmJobs::look_again_soon() {
  if (instant_now() > hurry_until_ || std::exchange(look_planned_, true)) return;
  loop_.after(kHurriedLook, [this] {
    look_planned_ = false;
    discover(services_.moment(), false);
  });
}

void SlurmJobs::resume(JobUpdate saved) {
  SlurmJob job{std::move(saved)};
  if (job.state().boot == boot_) {
    const std::string path = job.state().cgroup_path;
    live_.try_emplace(path, Watched{std::move(job)});
    return;
  }
  job.live().job().ending.remark = "the machine restarted";
  job.live().end();
  services_.on_end(job.take_update());
}

void SlurmJobs::discover(const Moment& moment, bool thorough) {
  if (moment.now >= next_thorough_) {
    thorough = true;
    next_thorough_ = moment.now + kBetweenThoroughLooks;
    std::erase_if(gone_, [&](const auto& entry) {
      return moment.now - entry.second.when > (entry.second.for_good ? kMemoryOfAJob : kMemoryOfAnAllocation);
    });
  }
  const auto& cgroups = tree_.list(thorough);
  if (rules_here() && moment.now >= next_files_) {
    files_.refresh();
    next_files_ = moment.now + kBetweenReadsOfFiles;
  }
  for (auto next = live_.begin(); next != live_.end();) {
    const auto place = next++;
    auto& [path, watched] = *place;
    const SlurmJob::State& state = watched.job.state();
    const auto listed = cgroups.find(path);
    if (listed != cgroups.end() && !watched.reader) {
      JobCgroup own = listed->second;
      own.hierarchy = state.cgroup_hierarchy;
      own.inode = state.cgroup_inode;
      watched.reader.emplace(tree_.root(), std::move(own));
    }
    // In v1 it may be listed from another hierarchy than the one that it is followed in.
    if (listed == cgroups.end() || (std::exchange(watched.listed_inode, listed->second.inode) != listed->second.inode &&
                                    !watched.reader->exists())) {
      end(place, moment, false);
    } else if (!state.claims && moment.now < hurry_until_ && moment.now - state.started < 4 * kHurry) {
      survey(watched, moment);
      look_again_soon();
    }
  }
  for (const auto& [path, cgroup] : cgroups) {
    if (live_.contains(path)) continue;
    begin(cgroup, moment);
    look_again_soon();
  }
}

/// Does nothing yet for a cgroup without processes: Slurm is still setting it up, or has left it behind.
void SlurmJobs::begin(const JobCgroup& cgroup, const Moment& moment) {
  CgroupReader reader{tree_.root(), cgroup};
  const CgroupSurvey found = reader.survey();
  if (found.processes.empty()) return;
  SlurmProcesses processes;
  processes.update(found);
  std::string id = cgroup.id;
  if (id.empty()) id = processes.job_id().value_or("");
  if (id.empty()) id = records_.find_sluid(cgroup.sluid).value_or(PrologRecord{}).id;
  if (id.empty()) return;

  const auto oldest = processes.oldest();
  const std::string node = cgroup.node.empty() ? node_ : cgroup.node;
  const auto earlier = gone_.find({id, node});
  // The rest of a job that has ended, in a hierarchy that Slurm has not cleared yet.
  if (earlier != gone_.end() && (!oldest || birth_instant(*oldest, instant_now()) <= earlier->second.when + kClockTick))
    return;
  const bool has_script = std::ranges::count(found.processes, "batch", &CgroupSurvey::Task::step) > 0;
  const bool same_place = earlier != gone_.end() && earlier->second.job.state().cgroup_path == cgroup.path;
  const auto record = records_.read(id);
  const bool goes_on =
      same_place && !earlier->second.for_good && !has_script && !(record && record->time > earlier->second.when);

  SlurmJob job = goes_on ? std::move(earlier->second.job)
                         : new_job(id, node, record,
                                   oldest ? std::optional{birth_instant(*oldest, moment.now)} : std::nullopt, moment);
  if (goes_on) job.go_on();
  if (!goes_on && same_place && !job.state().record) job.take_over_from(earlier->second.job);
  if (earlier != gone_.end()) gone_.erase(earlier);
  if (cgroup.uid) job.live().job().uid = *cgroup.uid;
  job.state().cgroup_hierarchy = cgroup.hierarchy;
  job.state().cgroup_path = cgroup.path;
  job.state().cgroup_inode = cgroup.inode;
  Watched& watched =
      live_.try_emplace(cgroup.path, Watched{std::move(job), std::move(reader), std::move(processes)}).first->second;
  take_in(watched, found, moment);
}

/// It starts with its Prolog, or else with its oldest process.
SlurmJob SlurmJobs::new_job(const std::string& id, const std::string& node, const std::optional<PrologRecord>& record,
                            std::optional<Instant> born, const Moment& moment) {
  const Instant started = std::min(moment.now, record ? record->time : born.value_or(moment.now));
  SlurmJob job{{.key = services_.new_key(),
                .kind = JobKind::kSlurm,
                .cluster = files_.cluster(),
                .id = id,
                .node = node,
                .uid = kUnknownOwner,
                .start = wall_now() - (instant_now() - started),
                .allowance = {.requested = true}},
               {.boot = boot_, .started = started}};
  if (record) job.learn(*record);
  return job;
}

void SlurmJobs::end(Live::iterator place, const Moment& moment, bool for_good) {
  SlurmJob job = std::move(place->second.job);
  const Instant last_seen =
      place->second.surveyed == Instant{} ? job.state().started + job.job().elapsed : place->second.surveyed;
  live_.erase(place);
  // If it ended while nobody was looking, its last sample is the last that is known of it.
  if (!job.live().overdue(moment)) job.live().sample(moment, {}, [](Pid /*pid*/) { return false; });
  job.live().end();
  services_.on_end(job.take_update());
  if (gone_.size() >= kMostRemembered) {
    gone_.erase(std::ranges::min_element(
        gone_, {}, [](const auto& entry) { return std::pair{!entry.second.for_good, entry.second.when}; }));
  }
  for_good |= !job.may_go_on();
  const std::pair key{job.job().id, job.job().node};
  gone_.insert_or_assign(key, Gone{std::move(job), last_seen, for_good});
}

void SlurmJobs::job_ended(const std::string& id) {
  const Moment moment = services_.moment();
  for (auto next = live_.begin(); next != live_.end();) {
    const auto place = next++;
    if (place->second.job.job().id != id) continue;
    if (place->second.reader && place->second.reader->exists()) sample(place->second, moment);
    end(place, moment, true);
  }
  bool known = false;
  const auto record = records_.read(id);
  for (auto gone = gone_.lower_bound({id, ""}); gone != gone_.end() && gone->first.first == id; ++gone) {
    gone->second.for_good = true;
    known |= !record || record->time <= gone->second.when;
  }
  if (known || !record) return;
  // It came and went unseen. That it ran, and on which GPUs, is still known.
  Watched unseen{new_job(id, node_, record, std::nullopt, moment)};
  unseen.job.live().job().elapsed = moment.now - unseen.job.state().started;
  identify(unseen, moment);
  end(live_.try_emplace("", std::move(unseen)).first, moment, true);
}

std::pair<SlurmJobs::Watched*, std::string> SlurmJobs::locate(Pid pid) {
  const std::string membership = live_.empty() ? "" : read_file(proc_path(pid, "cgroup")).value_or("");
  std::pair<Watched*, std::string> found;
  for (const std::string_view path : cgroup_paths(membership)) {
    constexpr std::string_view kStep = "/step_";
    const std::size_t step = path.find(kStep);
    const auto job = live_.find(std::string{path.substr(0, step)});
    if (job == live_.end()) continue;
    found.first = &job->second;
    if (step == std::string_view::npos) continue;
    const std::string_view rest = path.substr(step + kStep.size());
    return {&job->second, std::string{rest.substr(0, rest.find('/'))}};
  }
  return found;
}

SlurmJob* SlurmJobs::job_around(Pid pid) {
  const Moment moment = services_.moment();
  discover(moment, false);
  Watched* watched = locate(pid).first;
  if (watched == nullptr) return nullptr;
  survey(*watched, moment);
  return &watched->job;
}

std::vector<SlurmJob*> SlurmJobs::all() {
  std::vector<SlurmJob*> jobs;
  jobs.reserve(live_.size());
  for (auto& [path, watched] : live_) jobs.push_back(&watched.job);
  return jobs;
}

}  // namespace gpuyard
