// Gathering the evidence of which GPUs each Slurm job has.

#include "api/slurm_notice.h"
#include "base/log.h"
#include "node/slurm/slurm_jobs.h"
#include "probe/device_access.h"

namespace gpuyard {

bool SlurmJobs::is_driver_known(const Snapshot& snapshot) {
  return snapshot.driver->settled && (!snapshot.driver->starting || !snapshot.driver->gpus.empty());
}

SlurmGpus& SlurmJobs::gpus_of(const std::string& node, const Snapshot& snapshot) {
  SlurmGpus& gpus = gpus_[files_.slurm_name(node)];
  gpus.set_numbering(files_.numbering_of(node, snapshot.driver->gpus));
  return gpus;
}

void SlurmJobs::decide_gpus(const std::string& node, const Snapshot& snapshot,
                            const std::function<void(SlurmGpus&, SlurmGpus::Scene)>& decide) {
  if (snapshot.driver->gpus.empty()) return;
  const std::vector<SlurmJob*> jobs = all();
  SlurmGpus& gpus = gpus_of(node, snapshot);
  decide(gpus, {jobs, snapshot});
  for (SlurmJob* job : jobs) history_->erase_mistaken_samples(*job);
  for (const std::string& remark : gpus.take_remarks()) say("{}", remark);
}

void SlurmJobs::give_gpus(Watched& watched, const Snapshot& snapshot) {
  const auto list = watched.job.gpu_list();
  watched.gpus_known = list && list->empty();
  if (!list || list->empty() || !is_driver_known(snapshot)) return;
  decide_gpus(watched.job.job().node, snapshot,
              [&](SlurmGpus& gpus, SlurmGpus::Scene scene) { gpus.give_listed(watched.job, scene); });
  // A card that has hung since the start has no UUID to be attached by.
  const auto is_nameless = [](const Gpu& gpu) { return gpu.identity.uuid.empty() && gpu.health == GpuHealth::kHung; };
  watched.gpus_known = !snapshot.driver->gpus.empty() && std::ranges::none_of(snapshot.driver->gpus, is_nameless);
}

/// Once for each job, and only when it has a task, since Slurm makes the hierarchies one after another.
void SlurmJobs::ask_for_devices(Watched& watched, const Snapshot& snapshot) {
  if (watched.devices != Devices::kUnasked || !is_driver_known(snapshot) || snapshot.driver->gpus.empty()) return;
  if (watched.job.state().closed || watched.reader->cgroup().v2) {
    watched.devices = Devices::kSettled;
    return;
  }
  if (!watched.processes.has_more_than_slurms()) return;
  watched.devices = Devices::kAsked;
  const std::vector<GpuIdentity> gpus = identities_of(snapshot.driver->gpus);
  std::vector<std::string> files;
  for (const GpuIdentity& gpu : gpus) std::ranges::move(device_files(gpu, gpus), std::back_inserter(files));
  prober_.post([this, loop = loop_, root = tree_.root(), cgroup = watched.reader->cgroup(), key = watched.job.job().key,
                gpus, files] {
    loop.post([this, path = cgroup.path, key, gpus, access = probe_devices(root, cgroup, files)] {
      const auto place = live_.find(path);
      if (place != live_.end() && place->second.job.job().key == key) take_devices(place->second, gpus, access);
    });
  });
}

void SlurmJobs::take_devices(Watched& watched, std::span<const GpuIdentity> gpus, const DeviceAccess& access) {
  constexpr int kMostTries = 5;
  const bool tries_again = access.answer == DeviceAccess::Answer::kTooEarly && ++watched.early_probes < kMostTries;
  watched.devices = tries_again ? Devices::kUnasked : Devices::kSettled;
  if (access.answer != DeviceAccess::Answer::kKnown) return;
  std::vector<std::string> closed;
  for (const GpuIdentity& gpu : gpus) {
    const std::vector<std::string> files = device_files(gpu, gpus);
    if (std::ranges::find_first_of(files, access.denied) != files.end()) closed.push_back(gpu.uuid);
  }
  const Snapshot snapshot = services_.snapshot();
  decide_gpus(watched.job.job().node, snapshot,
              [&](SlurmGpus& node, SlurmGpus::Scene scene) { node.learn_closed(watched.job, closed, scene); });
}

/// Until then, a GPU that the job uses may well be its own.
bool SlurmJobs::has_its_gpus(Watched& watched, const Snapshot& snapshot) {
  return watched.gpus_known || !watched.job.live().is_young(snapshot);
}

void SlurmJobs::follow_gpu_processes(const Snapshot& snapshot) {
  auto before = std::exchange(on_gpu_, {});
  std::map<JobKey, std::vector<const Gpu*>> used;
  for (const Gpu& gpu : live_.empty() ? std::span<const Gpu>{} : snapshot.driver->gpus) {
    if (!gpu.reading || !gpu.reading->processes) continue;
    for (const GpuProcess& listed : *gpu.reading->processes) {
      if (auto earlier = before.extract(listed.pid); earlier && earlier.mapped()) on_gpu_.insert(std::move(earlier));
      const auto [known, is_new] = on_gpu_.try_emplace(listed.pid);
      if (const Watched* watched = is_new ? locate(listed.pid).first : nullptr) known->second = watched->job.job().key;
      // A graphics library opens GPUs that it never uses.
      const bool works = listed.computes || listed.utilization_percent.value_or(0) > 0;
      if (known->second && works) used[*known->second].push_back(&gpu);
    }
  }
  for (auto& entry : live_) {
    const auto own = used.find(entry.second.job.job().key);
    if (own != used.end()) learn_use(entry.second, own->second, snapshot);
  }
}

void SlurmJobs::learn_use(Watched& watched, std::span<const Gpu* const> used, const Snapshot& snapshot) {
  const bool is_news = std::ranges::any_of(used, [&](const Gpu* gpu) {
    const SlurmJob::Grant* grant = watched.job.grant_of(gpu->identity.uuid);
    return grant == nullptr || !grant->confirmed;
  });
  if (!is_news || !has_its_gpus(watched, snapshot)) return;
  // The kernel's word is the better evidence, and takes a moment.
  ask_for_devices(watched, snapshot);
  if (watched.devices == Devices::kAsked) return;
  decide_gpus(watched.job.job().node, snapshot,
              [&](SlurmGpus& gpus, SlurmGpus::Scene scene) { gpus.learn_use(watched.job, used, scene); });
}

std::optional<JobKey> SlurmJobs::job_on_gpu(Pid pid) const {
  const auto found = on_gpu_.find(pid);
  return found == on_gpu_.end() ? std::nullopt : found->second;
}

LiveJob::IsMember SlurmJobs::members_of(Watched& watched, const Snapshot& snapshot) const {
  // No GPU is the wrong one while it is open which are the job's.
  const bool is_open =
      watched.job.job().gpus.empty() && (!has_its_gpus(watched, snapshot) || watched.devices == Devices::kAsked);
  return [this, is_open, key = watched.job.job().key](Pid pid) { return !is_open && job_on_gpu(pid) == key; };
}

void SlurmJobs::write_notice() {
  const Snapshot snapshot = services_.snapshot();
  SlurmNotice notice{.job_link = outlets_.job_link,
                     .conf = files_.site().path,
                     .node = files_.slurm_name(node_),
                     .chose_public = outlets_.chose_public};
  for (const Gpu& gpu : snapshot.driver->gpus) notice.gpus.push_back({gpu.identity});
  if (!snapshot.driver->gpus.empty()) notice.corrections = gpus_of(node_, snapshot).corrections();
  notice.write(socket_, notice_);
}

}  // namespace gpuyard
