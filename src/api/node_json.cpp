#include "api/nodes_messages.h"

namespace gpuyard {

static void describe(Json& json, Booking& booking) {
  json("id", booking.job_id);
  json("cluster", booking.cluster);
  json("array", booking.array);
  json("name", booking.job_name);
  json("user", booking.user);
  json("since", booking.since);
  json("until", booking.until);
  json("idle_seconds", booking.idle);
  json("fraction_bytes", booking.fraction);
  json("memory_used_bytes", booking.used);
}

static void describe(Json& json, GpuUse& use) {
  json("pid", use.process.pid);
  json("uid", use.uid);
  json("user", use.user);
  json("name", use.name);
  json("memory_bytes", use.memory);
  json("utilization_percent", use.utilization_percent);
  json("job_id", use.job_id);
  json("in_slurm_job", use.in_slurm_job);
  json("is_service", use.is_service);
  json("container", use.container);
}

static void describe(Json& json, UnbookedUse& use) {
  json("pid", use.pid);
  json("user", use.user);
  json("name", use.name);
  json("container", use.container);
  json("since", use.since);
  json("memory_bytes", use.memory);
}

static void describe(Json& json, KeptFor& kept) {
  json("user", kept.user);
  json("name", kept.name);
  json("job_id", kept.job_id);
  json("reservation_id", kept.reservation_id);
  json("open_until", kept.open_until);
}

void describe(Json& json, HealthProblem& problem) {
  json("problem", problem.kind);
  bool unfit = problem.makes_unfit();
  json("unfit", unfit);
  // A later version may know more that makes a card unfit.
  if (unfit && !problem.makes_unfit()) problem.kind = HealthProblem::Kind::kNeedsReset;
  json("text", problem.text);
  json("remedy", problem.remedy);
}

void describe(Json& json, HardwareReading& hardware) {
  json("ecc_errors_corrected", hardware.corrected_errors);
  json("ecc_errors_uncorrected", hardware.uncorrected_errors);
  json("remapped_rows_corrected", hardware.rows_for_corrected);
  json("remapped_rows_uncorrected", hardware.rows_for_uncorrected);
  json("remap_pending", hardware.remap_pending);
  json("remap_failed", hardware.remap_failed);
  json("retired_pages_corrected", hardware.pages_for_corrected);
  json("retired_pages_uncorrected", hardware.pages_for_uncorrected);
  json("retirement_pending", hardware.retirement_pending);
  json("recovery_action", hardware.recovery_action);
  json("pcie_link_width", hardware.link_width);
  json("pcie_link_max_width", hardware.max_link_width);
  json("pcie_link_generation", hardware.link_generation);
  json("pcie_link_max_generation", hardware.max_link_generation);
}

static void describe(Json& json, GpuStatus& gpu) {
  json("index", gpu.index);
  json("mig_instance", gpu.mig_slot);
  json("uuid", gpu.uuid);
  json("name", gpu.name);
  json("simulated", gpu.simulated);
  json("state", gpu.state);
  json("kept_for", gpu.kept_for);
  json("bookable_bytes", gpu.bookable);
  json("reserved_from", gpu.reserved_from);
  json("problem", gpu.problem);
  json("age_seconds", gpu.age);
  json("utilization_percent", gpu.utilization_percent);
  json("memory_used_bytes", gpu.memory_used);
  json("memory_limit_bytes", gpu.memory_limit);
  json("memory_total_bytes", gpu.memory_total);
  json("memory_kind", gpu.memory_kind);
  json("compute_mode", gpu.compute_mode);
  json.unless_default("takes_one_process", gpu.takes_one_process);
  json("power_watts", gpu.power_watts);
  json("power_limit_watts", gpu.power_limit_watts);
  json("temperature_celsius", gpu.temperature_celsius);
  json("pcie_to_gpu_bytes_per_second", gpu.pcie.to_gpu);
  json("pcie_from_gpu_bytes_per_second", gpu.pcie.from_gpu);
  json("holders", gpu.bookings);
  json("unbooked_processes", gpu.unbooked);
  json("processes", gpu.processes);
  json("blind_spots", gpu.blind_spots);
  json("health_problems", gpu.health_problems);
  json("hardware", gpu.hardware);
}

static void describe(Json& json, NodeStatus::Driver& driver) {
  json("version", driver.version);
  json("simulated", driver.simulated);
  json("problem", driver.problem);
  json("failing", driver.failing);
  json("faulty", driver.faulty);
  json("starting", driver.starting);
}

void describe(Json& json, NodeStatus& node) {
  json("node", node.node);
  json("time", node.time);
  json("version", node.version);
  json("interval_seconds", node.interval);
  json("driver", node.driver);
  json("gpus", node.gpus);
  json("queue", node.queue);
  json("reservations", node.reservations);
}

}  // namespace gpuyard
