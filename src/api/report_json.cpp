#include "api/messages.h"

namespace gpuyard {

static void describe(Json& json, JobReport::Cpu& cpu) {
  json("allocated_cores", cpu.allocated_cores);
  json("requested", cpu.requested);
  json("seconds", cpu.seconds);
  json("mean_cores", cpu.mean_cores);
  json("peak_cores", cpu.peak_cores);
}

static void describe(Json& json, JobReport::Memory& memory) {
  json("limit_bytes", memory.limit);
  json("requested", memory.requested);
  json("peak_bytes", memory.peak);
  json("mean_bytes", memory.mean);
  json("oom_kills", memory.oom_kills);
}

static void describe(Json& json, JobReport::Io& io) {
  json("read_bytes", io.read_bytes);
  json("written_bytes", io.written_bytes);
}

static void describe(Json& json, JobReport::Gpu& gpu) {
  json("node", gpu.node);
  json("index", gpu.index);
  json("mig_instance", gpu.mig_slot);
  json("uuid", gpu.uuid);
  json("name", gpu.name);
  json("simulated", gpu.simulated);
  json("shared", gpu.shared);
  json("mean_utilization_percent", gpu.mean_utilization_percent);
  json("mean_sm_activity_percent", gpu.mean_sm_activity_percent);
  json("peak_memory_bytes", gpu.peak_memory);
  json("memory_limit_bytes", gpu.memory_limit);
  json("mean_power_watts", gpu.mean_power_watts);
  json("energy_joules", gpu.energy_joules);
  json("mean_pcie_to_gpu_bytes_per_second", gpu.mean_pcie_to_gpu);
  json("mean_pcie_from_gpu_bytes_per_second", gpu.mean_pcie_from_gpu);
}

void describe(Json& json, JobReport& job) {
  json("id", job.id);
  json("cluster", job.cluster);
  json("kind", job.kind);
  json("name", job.name);
  json.if_set("command", job.command);
  json("user", job.user);
  json("partition", job.partition);
  json("account", job.account);
  json("array", job.array);
  json("slurm_job", job.slurm_job);
  json("nodes", job.nodes);
  json("start", job.start);
  json("end", job.end);
  json("elapsed_seconds", job.elapsed);
  json("outcome", job.outcome);
  json("exit_code", job.exit_code);
  json("signal", job.signal);
  json("url", job.url);
  json("cpu", job.cpu);
  json("memory", job.memory);
  json("io", job.io);
  json("pressure", job.pressure);
  json("gpus", job.gpus);
  json("events", job.events);
  json("findings", job.findings);
}

}  // namespace gpuyard
