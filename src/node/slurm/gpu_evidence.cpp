#include "node/slurm/gpu_evidence.h"

#include "base/log.h"

namespace gpuyard {
namespace {

using Devices = WatchedJob::Devices;

/// Until then, a GPU that the job uses may well be its own.
bool has_its_gpus(WatchedJob& watched, const Snapshot& snapshot) {
  return watched.gpus_known || !watched.job.live().is_young(snapshot);
}

}  // namespace

SlurmGpus& GpuEvidence::gpus_of(const std::string& node, const Snapshot& snapshot) {
  SlurmGpus& gpus = gpus_[files_.slurm_name(node)];
  gpus.set_numbering(files_.numbering_of(node, snapshot.driver->gpus));
  return gpus;
}

void GpuEvidence::decide(const std::string& node, const Snapshot& snapshot,
                         const std::function<void(SlurmGpus&, SlurmGpus::Scene)>& decision) {
  if (snapshot.driver->gpus.empty()) return;
  std::vector<SlurmJob*> jobs;
  jobs.reserve(jobs_.size());
  for (auto& [path, watched] : jobs_) jobs.push_back(&watched.job);
  SlurmGpus& gpus = gpus_of(node, snapshot);
  decision(gpus, {jobs, snapshot});
  for (SlurmJob* job : jobs) history_.erase_mistaken_samples(*job);
  for (const std::string& remark : gpus.take_remarks()) say("{}", remark);
}

void GpuEvidence::give_listed(WatchedJob& watched, const Snapshot& snapshot) {
  const auto list = watched.job.gpu_list();
  watched.gpus_known = list && list->empty();
  if (!list || list->empty() || !snapshot.driver->has_started()) return;
  decide(watched.job.job().node, snapshot,
         [&](SlurmGpus& gpus, SlurmGpus::Scene scene) { gpus.give_listed(watched.job, scene); });
  // A card that has hung since the start has no UUID to be attached by.
  const auto is_nameless = [](const Gpu& gpu) { return gpu.identity.uuid.empty() && gpu.health == GpuHealth::kHung; };
  watched.gpus_known = !snapshot.driver->gpus.empty() && std::ranges::none_of(snapshot.driver->gpus, is_nameless);
}

void GpuEvidence::ask_for_devices(WatchedJob& watched, const Snapshot& snapshot) {
  if (watched.devices != Devices::kUnasked || !snapshot.driver->has_started() || snapshot.driver->gpus.empty()) return;
  if (watched.job.state().closed || watched.reader->cgroup().v2) {
    watched.devices = Devices::kSettled;
    return;
  }
  if (!watched.processes.has_more_than_slurms()) return;
  watched.devices = Devices::kAsked;
  const std::vector<GpuIdentity> gpus = identities_of(snapshot.driver->gpus);
  std::vector<std::string> files;
  for (const GpuIdentity& gpu : gpus) std::ranges::move(device_files(gpu, gpus), std::back_inserter(files));
  thread_.run(
      [root = cgroup_root_, cgroup = watched.reader->cgroup(), files] { return probe_devices(root, cgroup, files); },
      [this, inbox = watched.inbox, gpus](DeviceAccess access) {
        inbox->devices = {gpus, std::move(access)};
        wake_();
      });
}

void GpuEvidence::take_devices(WatchedJob& watched, const Snapshot& snapshot) {
  constexpr int kMostTries = 5;
  if (!watched.inbox->devices) return;
  const auto [gpus, access] = *std::exchange(watched.inbox->devices, std::nullopt);
  const bool is_early = access.answer == DeviceAccess::Answer::kTooEarly;
  if (is_early) ++watched.early_probes;
  watched.devices = is_early && watched.early_probes < kMostTries ? Devices::kUnasked : Devices::kSettled;
  if (access.answer != DeviceAccess::Answer::kKnown) return;
  std::vector<std::string> closed;
  for (const GpuIdentity& gpu : gpus) {
    const std::vector<std::string> files = device_files(gpu, gpus);
    if (std::ranges::find_first_of(files, access.denied) != files.end()) closed.push_back(gpu.uuid);
  }
  decide(watched.job.job().node, snapshot,
         [&](SlurmGpus& node, SlurmGpus::Scene scene) { node.learn_closed(watched.job, closed, scene); });
}

void GpuEvidence::follow_processes(const GpuProcesses& processes, const Snapshot& snapshot) {
  if (jobs_.empty()) return;
  std::map<const WatchedJob*, std::vector<const Gpu*>> used;
  for (const Gpu& gpu : snapshot.driver->gpus) {
    for (const GpuProcess& listed : listed_on(gpu)) {
      // A graphics library opens GPUs that it never uses.
      if (listed.computes || listed.utilization_percent.value_or(0) > 0)
        used[locate(jobs_, processes.find(listed.pid)->cgroups).first].push_back(&gpu);
    }
  }
  for (auto& [path, watched] : jobs_) {
    if (const auto own = used.find(&watched); own != used.end()) learn_use(watched, own->second, snapshot);
  }
}

void GpuEvidence::learn_use(WatchedJob& watched, std::span<const Gpu* const> used, const Snapshot& snapshot) {
  const bool is_news = std::ranges::any_of(used, [&](const Gpu* gpu) {
    const SlurmJob::Grant* grant = watched.job.grant_of(gpu->identity.uuid);
    return grant == nullptr || !grant->confirmed;
  });
  if (!is_news || !has_its_gpus(watched, snapshot)) return;
  // What the cgroup may open is the better evidence, and takes a moment to learn.
  ask_for_devices(watched, snapshot);
  if (watched.devices == Devices::kAsked) return;
  decide(watched.job.job().node, snapshot,
         [&](SlurmGpus& gpus, SlurmGpus::Scene scene) { gpus.learn_use(watched.job, used, scene); });
}

bool GpuEvidence::is_open(WatchedJob& watched, const Snapshot& snapshot) {
  return watched.job.job().gpus.empty() && (!has_its_gpus(watched, snapshot) || watched.devices == Devices::kAsked);
}

}  // namespace gpuyard
