#include "metrics/daemon_families.h"

#include <algorithm>
#include <array>

namespace gpuyard {
namespace {

struct Health : DaemonHealth {
  Labels labels;
};

template <auto kField>
Value of_bookkeeping(const Health& health) {
  return health.bookkeeping ? Value{(*health.bookkeeping).*kField} : std::nullopt;
}

void driver_info(const Health& health, Samples samples) {
  const DriverView& driver = *health.driver;
  if (driver.version.empty()) return;
  Labels labels;
  labels.add("version", driver.version).add("cuda_version", driver.cuda_version);
  samples.add(labels.add("simulated", truth(driver.simulated)));
}

Value driver_up(const Health& health) {
  const DriverView& driver = *health.driver;
  if (!driver.settled) return std::nullopt;
  return std::ranges::count(driver.gpus, GpuHealth::kWorking, &Gpu::health) > 0;
}

constexpr auto kDaemonFamilies = std::to_array<Family<Health>>({
    {"gpuyard_build_info", "Always 1.", "version",
     [](const Health& /*health*/, Samples samples) { samples.add(Labels{}.add("version", GPUYARD_VERSION)); }},
    {"gpuyard_start_time_seconds", "When the daemon started, since the epoch.",
     [](const Health& health) -> Value { return to_epoch(health.started); }},
    {"gpuyard_sample_interval_seconds", "The time that is meant to pass between samples.",
     [](const Health& health) -> Value { return to_seconds(health.sampling.interval); }},
    {"gpuyard_samples_total", "Samples begun.", [](const Health& health) -> Value { return health.sampling.passes; }},
    {"gpuyard_sample_failures_total", "Samples that ended in an error, which the log has.",
     [](const Health& health) -> Value { return health.sampling.failures; }},
    {"gpuyard_sampling_seconds_total", "Time spent on samples.",
     [](const Health& health) -> Value { return to_seconds(health.sampling.spent); }},
    {"gpuyard_last_sample_timestamp_seconds", "When the last good sample was taken, since the epoch.",
     [](const Health& health) {
       return health.sampling.last ? Value{to_epoch(health.sampling.last->time)} : std::nullopt;
     }},
    {"gpuyard_last_sample_age_seconds", "Age of the last good sample, on a clock that does not step.",
     [](const Health& health) {
       return health.sampling.last ? Value{to_seconds(health.now - health.sampling.last->finished)} : std::nullopt;
     }},
    {"gpuyard_last_sample_duration_seconds", "How long the last good sample took.",
     [](const Health& health) {
       return health.sampling.last ? Value{to_seconds(health.sampling.last->length)} : std::nullopt;
     }},
    {"gpuyard_driver_up", "1 if the driver gives readings of any GPU. 0 also on a node without GPUs.", driver_up},
    {"gpuyard_driver_failing", "1 if the machine has NVIDIA GPUs, but the driver lists none.",
     [](const Health& health) -> Value { return health.driver->failing; }},
    {"gpuyard_driver_info", "Always 1.", "version cuda_version simulated", driver_info},
    {"gpuyard_history_failing", "1 while the history cannot be saved, because its disk is full or hangs.",
     of_bookkeeping<&BookkeepingHealth::history_failing>},
    {"gpuyard_history_backlog_tasks", "Reads and writes of the history that have not finished.",
     of_bookkeeping<&BookkeepingHealth::history_backlog>},
    {"gpuyard_running_jobs", "Jobs that run now.", of_bookkeeping<&BookkeepingHealth::running_jobs>},
    {"gpuyard_ended_jobs_dropped_total", "Ended jobs that left this page early, because so many more ended.",
     of_bookkeeping<&BookkeepingHealth::ended_jobs_dropped>},
});

}  // namespace

void write_daemon_families(const DaemonHealth& health, Exposition& page) {
  write_families(kDaemonFamilies, std::array{Health{health, Labels{}.add("node", health.node)}}, page);
}

FamilyGroup daemon_family_group() { return {"The daemon", "node", kDaemonFamilies}; }

}  // namespace gpuyard
