// Finding Slurm jobs.

#include "node/slurm/slurm_jobs.h"

#include "base/system.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr Duration kBetweenThoroughLooks = 30s;
// A new job may be the first since Slurm was reconfigured.
constexpr Duration kOldestFilesForAJob = 10s;
// A cgroup comes before its processes, and they before their variables. A short job is gone by the next sample.
constexpr Duration kHurriedLook = 20ms;
constexpr Duration kHurry = 500ms;
// For a requeued job to take over its earlier run's record, and for an allocation's next step.
constexpr Duration kMemoryOfAJob = 10min;
constexpr Duration kMemoryOfAnAllocation = 24h;

Instant birth_instant(ProcessId process, Instant now) { return now - (wall_now() - birth_time(process)); }

}  // namespace

SlurmJobs::SlurmJobs(EventLoop loop, Accounts& accounts, const SlurmSettings& settings, const std::string& socket,
                     Services services)
    : loop_(std::move(loop)),
      accounts_(accounts),
      services_(std::move(services)),
      socket_(socket),
      node_(settings.node.value_or(host_name())),
      tree_(settings.cgroup_root, settings.node),
      records_(socket),
      epilog_records_(socket),
      boot_(boot_id()),
      files_(loop_, records_, [this] {
        if (files_.site().hides_jobs()) outlets_.on_hidden_jobs(files_.site().path);
      }) {}

void SlurmJobs::start(Archive& archive, Outlets outlets) {
  history_.emplace(archive, services_.on_end);
  outlets_ = std::move(outlets);
  write_notice();
  await_changes();
}

void SlurmJobs::await_changes() {
  if (!tree_.changes()) return;
  loop_.when_readable(tree_.changes().get(), [this] {
    // Slurm makes a job's folders in a burst.
    loop_.after(5ms, [this] { await_changes(); });
    hurry_until_ = instant_now() + kHurry;
    discover(services_.snapshot(), false);
  });
}

void SlurmJobs::look_again_soon() {
  if (instant_now() > hurry_until_ || std::exchange(look_planned_, true)) return;
  loop_.after(kHurriedLook, [this] {
    look_planned_ = false;
    discover(services_.snapshot(), false);
  });
}

void SlurmJobs::resume(JobUpdate saved) {
  SlurmJob job{std::move(saved)};
  if (job.state().boot == boot_) {
    const std::string path = job.state().cgroup_path;
    live_.try_emplace(path, Watched{std::move(job)});
    return;
  }
  end_with_machine(std::move(job));
}

void SlurmJobs::discover(const Snapshot& snapshot, bool thorough) {
  if (snapshot.now >= next_thorough_) {
    thorough = true;
    next_thorough_ = snapshot.now + kBetweenThoroughLooks;
    files_.refresh(snapshot.now, kBetweenReadsOfFiles);
    read_epilogs();
    std::erase_if(gone_, [&](const auto& entry) {
      return snapshot.now - entry.second.when > (entry.second.for_good ? kMemoryOfAJob : kMemoryOfAnAllocation);
    });
  }
  const auto& cgroups = tree_.list(thorough);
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
      end(place, snapshot, false);
    } else if (!state.claims && snapshot.now < hurry_until_ && snapshot.now - state.started < 4 * kHurry) {
      survey(watched, snapshot);
      look_again_soon();
    }
  }
  for (const auto& [path, cgroup] : cgroups) {
    if (live_.contains(path)) continue;
    begin(cgroup, snapshot);
    look_again_soon();
  }
}

/// Does nothing yet for a cgroup without processes: Slurm is still setting it up, or has left it behind.
void SlurmJobs::begin(const JobCgroup& cgroup, const Snapshot& snapshot) {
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

  SlurmJob job = goes_on
                     ? std::move(earlier->second.job)
                     : new_job(id, node, record,
                               oldest ? std::optional{birth_instant(*oldest, snapshot.now)} : std::nullopt, snapshot);
  files_.refresh(snapshot.now, kOldestFilesForAJob);
  if (goes_on) job.go_on();
  if (!goes_on && same_place && !job.state().record) job.take_over_from(earlier->second.job);
  if (earlier != gone_.end()) gone_.erase(earlier);
  if (cgroup.uid) job.live().job().uid = *cgroup.uid;
  job.state().cgroup_hierarchy = cgroup.hierarchy;
  job.state().cgroup_path = cgroup.path;
  job.state().cgroup_inode = cgroup.inode;
  Watched& watched =
      live_.try_emplace(cgroup.path, Watched{std::move(job), std::move(reader), std::move(processes)}).first->second;
  take_in(watched, found, snapshot);
}

/// It starts with its Prolog, or else with its oldest process.
SlurmJob SlurmJobs::new_job(const std::string& id, const std::string& node, const std::optional<PrologRecord>& record,
                            std::optional<Instant> born, const Snapshot& snapshot) {
  const Instant started = std::min(snapshot.now, record ? record->time : born.value_or(snapshot.now));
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
  const Snapshot snapshot = services_.snapshot();
  discover(snapshot, false);
  Watched* watched = locate(pid).first;
  if (watched == nullptr) return nullptr;
  survey(*watched, snapshot);
  return &watched->job;
}

std::vector<SlurmJob*> SlurmJobs::all() {
  std::vector<SlurmJob*> jobs;
  jobs.reserve(live_.size());
  for (auto& [path, watched] : live_) jobs.push_back(&watched.job);
  return jobs;
}

}  // namespace gpuyard
