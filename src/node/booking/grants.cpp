#include "node/booking/grants.h"

#include "share/steering.h"

namespace gpuyard {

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
  // A caller that is kept to some GPUs may number them differently from us.
  const bool numbered_alike = !booking.among || booking.among->size() >= snapshot.driver->gpus.size();
  set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  set("CUDA_VISIBLE_DEVICES", visible_devices(numbered_alike ? snapshot.driver->gpus : std::span<const Gpu>{}, uuids));
  set(kJobVariable, job.id);
  set(kJobUrlVariable, grant.url);
  set("GENV_ENVIRONMENT_ID", booking.eid);
  set("GENV_ENVIRONMENT_NAME", booking.config.name);
  set("GENV_GPUS", booking.config.gpus ? std::optional{std::to_string(*booking.config.gpus)} : std::nullopt);
  set("GENV_GPU_MEMORY", booking.config.gpu_memory);
  return grant;
}

}  // namespace gpuyard
