#include "metrics/gpu_families.h"

#include "metrics/channels.h"
#include "model/gpu_fitness.h"

namespace gpuyard {
namespace {

using namespace channels;
using enum Channel;

struct GpuSubject {
  Labels labels;
  const GpuScene* scene = nullptr;
  const Gpu* gpu = nullptr;
  const GpuStatus* status = nullptr;
  const Cells* totals = nullptr;
  std::vector<HealthProblem> problems;
  Source source = GpuTotals::kSource;
};

template <auto kField, int kTimes = 1, int kPer = 1>
Value newest(const GpuSubject& subject) {
  return scaled(reading_of<kField>(*subject.gpu), double{kTimes} / kPer);
}

template <auto kField>
Value own_memory(const GpuSubject& subject) {
  return owns_its_memory(*subject.gpu, subject.scene->driver->gpus) ? newest<kField>(subject) : std::nullopt;
}

void gpu_info(const GpuSubject& subject, Samples samples) {
  const GpuIdentity& identity = subject.gpu->identity;
  Labels labels;
  labels.add("model", identity.name).add("simulated", truth(subject.scene->driver->simulated));
  if (!identity.bus_id.empty()) labels.add("bus_id", identity.bus_id);
  if (identity.minor) labels.add("minor", std::to_string(*identity.minor));
  if (identity.mig) labels.add("parent_uuid", identity.mig->parent_uuid);
  if (identity.memory_kind != MemoryKind::kOwn) labels.add("memory_kind", name_of(identity.memory_kind));
  samples.add(labels);
}

void gpu_state(const GpuSubject& subject, Samples samples) {
  if (subject.status == nullptr) return;
  for (const auto& [state, name] : names(GpuState{}))
    samples.add(Labels{}.add("state", name), state == subject.status->state);
}

void gpu_xids(const GpuSubject& subject, Samples samples) {
  for (const auto& [code, count] : subject.gpu->xid_counts)
    samples.add(Labels{}.add("code", std::to_string(code)), static_cast<double>(count));
}

/// Where no daemon keeps a record, every Xid since the exporter's start counts: a reset needs it stopped.
std::vector<HealthProblem> problems_without_record(const DriverView& driver, const Gpu& gpu) {
  CardRecord record;
  for (const auto& [code, count] : card_of(driver, gpu).xid_counts) {
    if (grave_xid_text(code)) record.xids.push_back(code);
  }
  return health_problems(driver, gpu, record);
}

Value unfit(const GpuSubject& subject) {
  if (std::ranges::any_of(subject.problems, &HealthProblem::makes_unfit)) return 1;
  return subject.gpu->reading ? Value{0} : std::nullopt;
}

void problem_info(const GpuSubject& subject, Samples samples) {
  for (const HealthProblem& problem : subject.problems)
    samples.add(Labels{}.add("problem", name_of(problem.kind)).add("text", problem.text));
}

template <auto kField>
Value of_hardware(const GpuSubject& subject) {
  return subject.gpu->reading ? as_value(subject.gpu->reading->hardware.*kField) : std::nullopt;
}

void ecc_errors(const GpuSubject& subject, Samples samples) {
  samples.add(Labels{}.add("type", "corrected"), of_hardware<&HardwareReading::corrected_errors>(subject));
  samples.add(Labels{}.add("type", "uncorrected"), of_hardware<&HardwareReading::uncorrected_errors>(subject));
}

template <auto kForCorrected, auto kForUncorrected>
void repairs(const GpuSubject& subject, Samples samples) {
  samples.add(Labels{}.add("cause", "corrected"), of_hardware<kForCorrected>(subject));
  samples.add(Labels{}.add("cause", "uncorrected"), of_hardware<kForUncorrected>(subject));
}

Value reading_age(const GpuSubject& subject) {
  const auto& reading = subject.gpu->reading;
  return reading ? Value{std::max(0.0, to_seconds(subject.scene->now - reading->taken))} : std::nullopt;
}

Value process_count(const GpuSubject& subject) {
  const auto& reading = subject.gpu->reading;
  return reading && reading->processes ? Value{reading->processes->size()} : std::nullopt;
}

constexpr int kMega = 1'000'000;

constexpr auto kGpuFamilies = std::to_array<Family<GpuSubject>>({
    {"gpuyard_gpu_info", "Always 1. Only a MIG instance has a parent, and only unified or coherent memory a kind.",
     "model simulated bus_id minor parent_uuid memory_kind", gpu_info},
    {"gpuyard_gpu_up", "1 if the GPU gives readings, and 0 if it is hung, lost or forbidden.",
     [](const GpuSubject& subject) -> Value { return subject.gpu->health == GpuHealth::kWorking; }},
    {"gpuyard_gpu_state",
     "1 for one of free, kept, booked, in-use, excluded, partitioned, unfit, hung, lost and forbidden, and 0 for the "
     "others.",
     "state", gpu_state},
    {"gpuyard_gpu_reading_age_seconds", "Age of the newest reading.", reading_age},
    {"gpuyard_gpu_jobs", "Jobs that have the GPU.",
     [](const GpuSubject& subject) { return subject.status ? Value{subject.status->bookings.size()} : std::nullopt; }},
    {"gpuyard_gpu_unbooked_processes", "Processes that use the GPU without a booking.",
     [](const GpuSubject& subject) -> Value {
       if (subject.status == nullptr) return std::nullopt;
       // Another daemon's claim is listed with them, and is no process.
       return subject.status->unbooked.size() - (subject.status->booked_elsewhere ? 1 : 0);
     }},
    {"gpuyard_gpu_processes", "Processes that the driver lists on the GPU.", process_count},
    {"gpuyard_gpu_utilization_ratio", "Share of the driver's last period in which a kernel ran.",
     newest<&GpuReading::utilization_percent, 1, 100>},
    {"gpuyard_gpu_busy_seconds_total", "Time in which a kernel ran.", integral<kGpuUtilization>},
    {"gpuyard_gpu_sampled_seconds_total", "Time with a reading of load.", seconds_sampled<kGpuUtilization>},
    {"gpuyard_gpu_memory_used_bytes", "GPU memory in use, without the driver's reserve.",
     own_memory<&GpuReading::memory_used>},
    {"gpuyard_gpu_memory_limit_bytes", "GPU memory that can be handed out.", own_memory<&GpuReading::memory_usable>},
    {"gpuyard_gpu_power_watts", "Power draw.", newest<&GpuReading::power_watts>},
    {"gpuyard_gpu_power_limit_watts", "The enforced power limit.", newest<&GpuReading::power_limit_watts>},
    {"gpuyard_gpu_energy_joules_total", "Energy since the driver was loaded, by the card's own counter.",
     newest<&GpuReading::energy_joules>},
    {"gpuyard_gpu_temperature_celsius", "Core temperature.", newest<&GpuReading::temperature_celsius>},
    {"gpuyard_gpu_fan_ratio", "Fan speed, as a share of the highest.", newest<&GpuReading::fan_percent, 1, 100>},
    {"gpuyard_gpu_sm_clock_hertz", "SM clock.", newest<&GpuReading::sm_clock_megahertz, kMega>},
    {"gpuyard_gpu_memory_clock_hertz", "Memory clock.", newest<&GpuReading::memory_clock_megahertz, kMega>},
    {"gpuyard_gpu_pcie_to_gpu_bytes_total", "PCIe traffic to the GPU (Rx).", integral<kPcieToGpu>},
    {"gpuyard_gpu_pcie_from_gpu_bytes_total", "PCIe traffic from the GPU (Tx).", integral<kPcieFromGpu>},
    {"gpuyard_gpu_nvlink_to_gpu_bytes_total", "NVLink traffic to the GPU.", integral<kNvlinkToGpu>},
    {"gpuyard_gpu_nvlink_from_gpu_bytes_total", "NVLink traffic from the GPU.", integral<kNvlinkFromGpu>},
    {"gpuyard_gpu_sm_active_seconds_total", "Time in which the mean SM had work.", integral<kGpuSmActivity>},
    {"gpuyard_gpu_tensor_active_seconds_total", "Time in which the tensor cores worked.", integral<kGpuTensorActivity>},
    {"gpuyard_gpu_dram_active_seconds_total", "Time at the full bandwidth of GPU memory.", integral<kGpuDramActivity>},
    {"gpuyard_gpu_throttled_seconds_total", "Time for which power, heat or hardware held the clocks down.", "reason",
     throttled_seconds},
    {"gpuyard_gpu_xid_errors_total", "Xid errors since the daemon started. A code's series begins at 1.", "code",
     gpu_xids},
    {"gpuyard_gpu_unfit", "1 if the GPU needs a reset or service, is hung or lost, or has a faulty driver.", unfit},
    {"gpuyard_gpu_health_problem_info", "Always 1, for each thing that makes the GPU unfit and for each warning.",
     "problem text", problem_info},
    {"gpuyard_gpu_ecc_errors_total", "ECC errors since the card was reset or its driver loaded.", "type", ecc_errors},
    {"gpuyard_gpu_remapped_rows", "Rows of memory remapped over the card's life.", "cause",
     repairs<&HardwareReading::rows_for_corrected, &HardwareReading::rows_for_uncorrected>},
    {"gpuyard_gpu_retired_pages", "Pages of memory retired over the card's life.", "cause",
     repairs<&HardwareReading::pages_for_corrected, &HardwareReading::pages_for_uncorrected>},
    {"gpuyard_gpu_pcie_link_width", "Lanes of the PCIe link, when last under load.",
     of_hardware<&HardwareReading::link_width>},
    {"gpuyard_gpu_pcie_link_max_width", "The most lanes that the card and its slot allow.",
     of_hardware<&HardwareReading::max_link_width>},
    {"gpuyard_gpu_pcie_link_generation", "Generation of the PCIe link, when last under load.",
     of_hardware<&HardwareReading::link_generation>},
    {"gpuyard_gpu_pcie_link_max_generation", "The highest generation that the card and its slot allow.",
     of_hardware<&HardwareReading::max_link_generation>},
});

}  // namespace

bool owns_its_memory(const Gpu& gpu, std::span<const Gpu> all) {
  const std::optional<MigInstance>& mine = gpu.identity.mig;
  if (!mine && !gpu.identity.partitioned) return true;
  return std::ranges::none_of(all, [&](const Gpu& other) {
    const std::optional<MigInstance>& theirs = other.identity.mig;
    if (!theirs || theirs->parent_uuid != (mine ? mine->parent_uuid : gpu.identity.uuid)) return false;
    return !mine || (theirs->gpu_instance == mine->gpu_instance && theirs->slot < mine->slot);
  });
}

void write_gpu_families(const GpuScene& scene, Exposition& page) {
  std::vector<GpuSubject> subjects;
  for (const Gpu& gpu : scene.driver->gpus) {
    const GpuIdentity& identity = gpu.identity;
    Labels labels;
    labels.add("node", scene.node).add("gpu", gpu_label(identity.index, mig_slot(identity))).add("uuid", identity.uuid);
    const GpuStatus* status = subjects.size() < scene.statuses.size() ? &scene.statuses[subjects.size()] : nullptr;
    subjects.push_back({std::move(labels), &scene, &gpu, status, &scene.totals->of(identity.uuid),
                        status != nullptr ? status->health_problems : problems_without_record(*scene.driver, gpu)});
  }
  write_families(kGpuFamilies, subjects, page);
}

FamilyGroup gpu_family_group() { return {"GPUs", "node gpu uuid", kGpuFamilies}; }

}  // namespace gpuyard
