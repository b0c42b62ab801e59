// Measuring Slurm jobs, and learning whose they are.

#include "node/slurm/slurm_jobs.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

// A survey costs ten samples, so on a crowded node the jobs take turns.
constexpr std::size_t kSurveysPerSample = 8;
// Likewise at having their processes read, which gives only the I/O and costs more than the rest of a sample.
constexpr std::size_t kJobsWithProcessesPerSample = 32;
// Slurm sometimes leaves an empty cgroup behind.
constexpr Duration kLongestEmptiness = 10s;

/// What listings search by, which should not wait for a checkpoint.
std::string identity_of(const Job& job) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", job.cluster, job.name, job.user, job.partition, job.account,
                     array_label(job.array));
}

/// The search for a job's owner ends with its claims. So a task that has got its user since it was seen gives none yet.
SlurmClaims claims_of(const Process& task) {
  const Variables variables = read_variables(task.id.pid);
  if (const auto now = read_process(task.id.pid); now && now->uid != task.uid) return {};
  return read_claims([&](const char* name) { return variables.find(name); });
}

}  // namespace

void SlurmJobs::sample_all(const Snapshot& snapshot) {
  discover(snapshot, false);
  take_epilogs(snapshot);
  std::vector<Live::iterator> turns;
  turns.reserve(live_.size());
  for (auto place = live_.begin(); place != live_.end(); ++place) turns.push_back(place);
  const auto last_turn = turns.begin() + static_cast<std::ptrdiff_t>(std::min(turns.size(), kSurveysPerSample));
  std::ranges::partial_sort(turns, last_turn, {}, [](Live::iterator place) { return place->second.surveyed; });
  for (const Live::iterator place : std::span{turns.begin(), last_turn}) {
    survey(place->second, snapshot);
    if (snapshot.now - place->second.empty_since.value_or(snapshot.now) >= kLongestEmptiness)
      end(place, snapshot, false);
  }
  for (auto& [path, watched] : live_) {
    if (!watched.gpus_known || watched.job.job().user.empty()) identify(watched, snapshot);
  }
  follow_gpu_processes(snapshot);
  const std::size_t stride = 1 + live_.size() / kJobsWithProcessesPerSample;
  std::size_t turn = ++round_;
  for (auto& [path, watched] : live_) sample(watched, snapshot, turn++ % stride == 0);
}

void SlurmJobs::survey(Watched& watched, const Snapshot& snapshot) {
  const CgroupSurvey found = watched.reader->survey();
  watched.processes.update(found);
  take_in(watched, found, snapshot);
}

void SlurmJobs::take_in(Watched& watched, const CgroupSurvey& found, const Snapshot& snapshot) {
  watched.surveyed = snapshot.now;
  watched.empty_since =
      found.processes.empty() ? std::optional{watched.empty_since.value_or(snapshot.now)} : std::nullopt;
  // Under PrologFlags=RunInJob, the Prolog runs after the cgroup has been made.
  if (const auto record = watched.job.state().record ? std::nullopt : records_.read(watched.job.job().id)) {
    watched.job.learn(*record);
    watched.gpus_known = false;
    files_.refresh(snapshot.now, kBetweenReadsOfFiles);
  }
  watched.job.learn(found, snapshot, files_.cpus_of(watched.job.job().node));
  if (const Process* task = watched.job.state().claims ? nullptr : watched.processes.first_task()) {
    Job& job = watched.job.live().job();
    const bool vouched_for = watched.job.state().record || watched.reader->cgroup().uid;
    if (!vouched_for && (job.uid == kUnknownOwner || job.uid == kRoot) && job.uid != task->uid) {
      job.uid = task->uid;
      job.user.clear();
    }
    ask_for_claims(watched, *task);
  }
  identify(watched, snapshot);
}

void SlurmJobs::ask_for_claims(Watched& watched, const Process& task) {
  if (std::exchange(watched.claims_asked, true)) return;
  worker_.post([this, loop = loop_, task, key = watched.job.job().key, path = watched.job.state().cgroup_path] {
    loop.post([this, key, path, claims = claims_of(task)] {
      const auto place = live_.find(path);
      if (place == live_.end() || place->second.job.job().key != key) return;
      place->second.claims_asked = false;
      place->second.gpus_known = false;
      place->second.job.learn(claims, records_.in_use());
      identify(place->second, services_.snapshot());
    });
  });
}

/// Gives the job its owner's name and its GPUs as far as they are known, and saves it if that has changed it.
void SlurmJobs::identify(Watched& watched, const Snapshot& snapshot) {
  Job& job = watched.job.live().job();
  if (job.uid != kUnknownOwner) {
    // Until the directory has answered, the name from before a restart is better than a number.
    if (const Account& owner = accounts_.of(job.uid); owner.known || job.user.empty()) job.user = owner.user;
    if (std::exchange(watched.named_owner, job.uid) != job.uid) {
      accounts_.when_known(job.uid, [this, path = watched.job.state().cgroup_path, uid = job.uid] {
        const auto place = live_.find(path);
        if (place != live_.end() && place->second.job.job().uid == uid)
          place->second.job.live().job().user = accounts_.of(uid).user;
      });
    }
  }
  if (!watched.gpus_known && !files_.is_outdated()) give_gpus(watched, snapshot);
  if (!watched.job.state().grants.empty()) ask_for_devices(watched, snapshot);
  if (watched.job.is_restarted() && job.uid != kUnknownOwner && !std::exchange(watched.earlier_run_marked, true))
    history_->mark_earlier_run(job);
  if (std::string identity = identity_of(job); identity != watched.saved_identity) {
    watched.saved_identity = std::move(identity);
    services_.save(watched.job.take_update(), [this, id = job.id, record = watched.job.state().record] {
      // The history has it now. A file that is still there at the Epilog marks a job that was never seen.
      if (record && records_.read(id).value_or(PrologRecord{}).time == record->time) records_.remove(id);
    });
  }
}

void SlurmJobs::sample(Watched& watched, const Snapshot& snapshot, bool with_processes) {
  const CgroupCounters counters = watched.reader->counters();
  const bool needed = with_processes || !counters.cpu_seconds || !counters.memory;
  watched.job.sample(snapshot, counters, needed ? watched.processes.usage() : std::vector<ProcessUsage>{},
                     members_of(watched, snapshot));
}

std::optional<Job> SlurmJobs::task_ended(Pid asker, const TaskEndRequest& request) {
  const Snapshot snapshot = services_.snapshot();
  discover(snapshot, !rules_here());
  const auto [watched, step] = locate(asker);
  if (watched == nullptr) return std::nullopt;
  SlurmJob& job = watched->job;
  job.learn(request.claims, records_.in_use());
  watched->gpus_known = false;
  survey(*watched, snapshot);
  follow_gpu_processes(snapshot);
  sample(*watched, snapshot);
  // By now the task's memory has been freed. The kernel's peak serves where samples cannot have seen it.
  const bool ran_out = job.job().oom_kills.value_or(0) > 0;
  const auto peak = ran_out || job.live().is_young(snapshot) ? watched->reader->peak_without_cache() : std::nullopt;
  if (peak && ran_out) {
    job.live().raise_peak_memory(*peak);
  } else if (const auto& io = job.job().io; peak && io) {
    // It also counts the cache of files that have been deleted since, unless the kernel had to take that back.
    job.live().raise_peak_memory(*peak - Bytes{static_cast<std::uint64_t>(io->written_bytes)});
  }

  const bool script_ended = step == "batch" || step == "interactive";
  const bool lone_step_ended = !job.state().has_script && !request.in_batch_job && request.on_first_node &&
                               !watched->processes.has_other_tasks(asker);
  if (!(script_ended || lone_step_ended) || std::exchange(job.state().reported, true)) return std::nullopt;
  services_.save(job.take_update(), [] {});
  Job shown = job.job();
  if (script_ended) shown.end = shown.start + shown.elapsed;
  return shown;
}

}  // namespace gpuyard
