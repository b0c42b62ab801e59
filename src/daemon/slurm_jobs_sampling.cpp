// Measuring Slurm jobs, and learning whose they are.

#include "daemon/slurm_jobs.h"
#include "jobs/slurm_gpus.h"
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

}  // namespace

void SlurmJobs::sample_all(const Moment& moment) {
  discover(moment, false);
  std::vector<Live::iterator> turns;
  turns.reserve(live_.size());
  for (auto place = live_.begin(); place != live_.end(); ++place) turns.push_back(place);
  const auto last_turn = turns.begin() + static_cast<std::ptrdiff_t>(std::min(turns.size(), kSurveysPerSample));
  std::ranges::partial_sort(turns, last_turn, {}, [](Live::iterator place) { return place->second.surveyed; });
  for (const Live::iterator place : std::span{turns.begin(), last_turn}) {
    survey(place->second, moment);
    if (moment.now - place->second.empty_since.value_or(moment.now) >= kLongestEmptiness) end(place, moment, false);
  }
  follow_gpu_processes(moment);
  const std::size_t stride = 1 + live_.size() / kJobsWithProcessesPerSample;
  std::size_t turn = ++round_;
  for (auto& [path, watched] : live_) {
    if (!watched.gpus_known || watched.job.job().user.empty()) identify(watched, moment);
    sample(watched, moment, turn++ % stride == 0);
  }
}

void SlurmJobs::survey(Watched& watched, const Moment& moment) {
  const CgroupSurvey found = watched.reader->survey();
  watched.processes.update(found);
  take_in(watched, found, moment);
}

void SlurmJobs::take_in(Watched& watched, const CgroupSurvey& found, const Moment& moment) {
  watched.surveyed = moment.now;
  watched.empty_since =
      found.processes.empty() ? std::optional{watched.empty_since.value_or(moment.now)} : std::nullopt;
  // Under PrologFlags=RunInJob, the Prolog runs after the cgroup has been made.
  if (const auto record = watched.job.state().record ? std::nullopt : records_.read(watched.job.job().id)) {
    watched.job.learn(*record);
    watched.gpus_known = false;
  }
  watched.job.learn(found, moment);
  if (const Process* task = watched.job.state().claims ? nullptr : watched.processes.first_task()) {
    Uid& owner = watched.job.live().job().uid;
    const bool vouched_for = watched.job.state().record || watched.reader->cgroup().uid;
    if (!vouched_for && (owner == kUnknownOwner || owner == kRoot)) owner = task->uid;
    ask_for_claims(watched, *task);
  }
  identify(watched, moment);
}

void SlurmJobs::ask_for_claims(Watched& watched, const Process& task) {
  if (std::exchange(watched.claims_asked, true)) return;
  worker_.post(
      [this, loop = loop_, pid = task.id.pid, key = watched.job.job().key, path = watched.job.state().cgroup_path] {
        const Variables variables = read_variables(pid);
        loop.post([this, key, path, claims = read_claims([&](const char* name) { return variables.find(name); })] {
          const auto place = live_.find(path);
          if (place == live_.end() || place->second.job.job().key != key) return;
          place->second.claims_asked = false;
          place->second.gpus_known = false;
          place->second.job.learn(claims, records_.in_use());
          identify(place->second, services_.moment());
        });
      });
}

/// Gives the job its owner's name and its GPUs as far as they are known, and saves it if that has changed it.
void SlurmJobs::identify(Watched& watched, const Moment& moment) {
  Job& job = watched.job.live().job();
  if (job.uid != kUnknownOwner) {
    job.user = accounts_.of(job.uid).user;
    if (std::exchange(watched.named_owner, job.uid) != job.uid) {
      accounts_.when_known(job.uid, [this, path = watched.job.state().cgroup_path, uid = job.uid] {
        const auto place = live_.find(path);
        if (place != live_.end() && place->second.job.job().uid == uid)
          place->second.job.live().job().user = accounts_.of(uid).user;
      });
    }
  }
  if (const auto list = watched.job.gpu_list(); list && !watched.gpus_known) {
    if (!list->empty()) attach_listed_gpus(watched.job, all(), files_.gres_of(job.node), moment);
    // A card that has hung since the start has no UUID to be attached by.
    const auto is_nameless = [](const Gpu& gpu) { return gpu.identity.uuid.empty() && gpu.health == GpuHealth::kHung; };
    watched.gpus_known =
        list->empty() || (!moment.driver->gpus.empty() && std::ranges::none_of(moment.driver->gpus, is_nameless));
  }
  if (std::string identity = identity_of(job); identity != watched.saved_identity) {
    watched.saved_identity = std::move(identity);
    services_.save(watched.job.take_update(), [this, id = job.id, record = watched.job.state().record] {
      // The history has it now. A file that is still there at the Epilog marks a job that was never seen.
      if (record && records_.read(id).value_or(PrologRecord{}).time == record->time) records_.remove(id);
    });
  }
}

void SlurmJobs::follow_gpu_processes(const Moment& moment) {
  auto before = std::exchange(on_gpu_, {});
  for (const Gpu& gpu : live_.empty() ? std::span<const Gpu>{} : moment.driver->gpus) {
    if (!gpu.reading || !gpu.reading->processes) continue;
    for (const GpuProcess& listed : *gpu.reading->processes) {
      if (auto earlier = before.extract(listed.pid)) on_gpu_.insert(std::move(earlier));
      const auto [known, is_new] = on_gpu_.try_emplace(listed.pid);
      if (const Watched* watched = is_new ? locate(listed.pid).first : nullptr) known->second = watched->job.job().key;
      const auto owner =
          std::ranges::find(live_, known->second, [](const auto& entry) { return entry.second.job.job().key; });
      // Until its list is known, the GPU may well be the job's own.
      if (owner != live_.end() && (owner->second.gpus_known || !owner->second.job.live().is_young(moment))) {
        attach_used_gpu(owner->second.job, gpu, moment);
      }
    }
  }
}

std::optional<JobKey> SlurmJobs::job_on_gpu(Pid pid) const {
  const auto found = on_gpu_.find(pid);
  return found == on_gpu_.end() ? std::nullopt : found->second;
}

void SlurmJobs::sample(Watched& watched, const Moment& moment, bool with_processes) {
  const CgroupCounters counters = watched.reader->counters();
  const bool needed = with_processes || !counters.cpu_seconds || !counters.memory;
  watched.job.sample(moment, counters, needed ? watched.processes.usage() : std::vector<ProcessUsage>{},
                     [&](Pid pid) { return job_on_gpu(pid) == watched.job.job().key; });
}

std::optional<Job> SlurmJobs::task_ended(Pid asker, const TaskEndRequest& request) {
  const Moment moment = services_.moment();
  discover(moment, !rules_here());
  const auto [watched, step] = locate(asker);
  if (watched == nullptr) return std::nullopt;
  SlurmJob& job = watched->job;
  job.learn(request.claims, records_.in_use());
  watched->gpus_known = false;
  survey(*watched, moment);
  sample(*watched, moment);
  // By now the task's memory has been freed. The kernel's peak serves where samples cannot have seen it.
  if (const bool ran_out = job.job().oom_kills > 0U; ran_out || job.live().is_young(moment)) {
    // It also counts the cache of files that have been deleted since, unless the kernel had to take that back.
    const Bytes maybe_cached{ran_out ? 0
                                     : static_cast<std::uint64_t>(job.job().io.value_or(Transferred{}).written_bytes)};
    job.live().raise_peak_memory(watched->reader->peak_without_cache().value_or(Bytes{}) - maybe_cached);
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
