#include "node/booking/grants.h"

#include "base/text.h"
#include "share/steering.h"

namespace gpuyard {
namespace {

DeviceSight sight_of(const EnvironmentBooking& booking, SlurmJobs* slurm) {
  DeviceSight sight{booking.is_behind_wall(), booking.among};
  if (slurm == nullptr || booking.slurm_job.empty()) return sight;
  sight.confinement = slurm->site().confinement();
  for (const LiveJob* live : slurm->jobs()) {
    if (live->job().id == booking.slurm_job)
      std::ranges::transform(live->job().gpus, std::back_inserter(sight.slurm_gpus), &JobGpu::uuid);
  }
  return sight;
}

}  // namespace

Grant grant_of(const Environment& environment, const Snapshot& snapshot, const GrantSettings& settings) {
  const Job& job = environment.job();
  const EnvironmentBooking& booking = environment.booking();
  Grant grant{.id = job.id,
              .url = settings.links.job(job),
              .variables = settings.variables,
              .environment = environment.status(snapshot.now)};
  std::vector<std::string> uuids;
  std::vector<Bytes> sizes;
  for (const Attachment& gpu : grant.environment->gpus) {
    uuids.push_back(gpu.uuid);
    if (const auto size = std::ranges::find(job.gpus, gpu.uuid, &JobGpu::uuid)->usable_memory) sizes.push_back(*size);
  }
  grant.defaults = framework_defaults(booking.config.fraction(), sizes);
  const auto set = [&](const char* name, const std::optional<std::string>& value) {
    if (value) return grant.variables.push_back(fmt::format("{}={}", name, *value));
    grant.unset.emplace_back(name);
  };
  const DeviceSight sight = sight_of(booking, settings.slurm);
  // So that simulated programs count the cards as real ones do there.
  if (snapshot.driver->simulated && sight.confinement == Confinement::kConfined)
    set("GPUYARD_SIMULATION_FILES", "/dev/nvidia");
  set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  set("CUDA_VISIBLE_DEVICES", visible_devices(snapshot.driver->gpus, uuids, sight));
  set(kUuidsVariable, unless_empty(join(uuids, ",")));
  // Ollama would find every card through Vulkan, which knows nothing of CUDA's variable.
  set(kOllamaVulkanVariable, "0");
  set(kJobVariable, job.id);
  set(kJobUrlVariable, grant.url);
  set("GENV_ENVIRONMENT_ID", booking.eid);
  set("GENV_ENVIRONMENT_NAME", booking.config.name);
  set("GENV_GPUS", booking.config.gpus ? std::optional{std::to_string(*booking.config.gpus)} : std::nullopt);
  set("GENV_GPU_MEMORY", booking.config.gpu_memory);
  return grant;
}

}  // namespace gpuyard
