// The lists of processes, and their loads.

#include <cmath>
#include <cstring>

#include "sim/library/generation.h"
#include "sim/library/machine.h"

namespace gpuyard::sim {
namespace {

constexpr Bytes kVanishedMemory = 512_MiB;
/// Asked how many samples there are, the driver answers with the size of its buffer.
constexpr unsigned kSampleCapacity = 100;

std::vector<nvml::ProcessV2> list_processes(Target target, std::uint32_t list) {
  const GpuSettings& gpu = target.card.settings;
  const Translated local = translated(gpu.container);
  std::vector<nvml::ProcessV2> entries;
  if (gpu.hidden_processes) return entries;
  for (const auto& [pid, use] : target.card.processes) {
    if ((use.lists & list) == 0 || target.slot.value_or(use.mig_slot) != use.mig_slot) continue;
    nvml::ProcessV2 entry{static_cast<unsigned>(pid),
                          gpu.unknown_process_memory ? nvml::kNotAvailable : use.memory_bytes, nvml::kNoInstance,
                          nvml::kNoInstance};
    if (!local.lists) entry.pid = gpu.host_pid(entry.pid);
    // Memory is looked up by the listed PID, which finds nothing if only one of the two is translated.
    if (local.lists && !local.memory) entry.memory = 0;
    if (const auto instance = gpu.gpu_instance(use.mig_slot)) {
      entry.gpu_instance = static_cast<unsigned>(*instance);
      entry.compute_instance = static_cast<unsigned>(gpu.compute_instance(use.mig_slot));
    }
    entries.push_back(entry);
  }
  if (list == kComputeList && !target.slot) {
    for (const unsigned pid : gpu.vanished) {
      entries.push_back({pid, kVanishedMemory.count, nvml::kNoInstance, nvml::kNoInstance});
    }
  }
  return entries;
}

/// Writes entries `stride` bytes apart, cut or padded to that size.
Status give_list(std::string_view call, Device device, std::uint32_t list, std::size_t stride, unsigned* count,
                 void* buffer) {
  if (count == nullptr) return Status::kInvalidArgument;
  return on_device(call, device, [&](Target target) {
    const auto entries = list_processes(target, list);
    const unsigned capacity = std::exchange(*count, static_cast<unsigned>(entries.size()));
    if (capacity < entries.size()) {
      // As if a process were to start before the caller asks again.
      if (target.card.settings.growing_lists && capacity + 1 < *count) --*count;
      return Status::kInsufficientSize;
    }
    if (buffer == nullptr && !entries.empty()) return Status::kInvalidArgument;
    char* next = static_cast<char*>(buffer);
    for (const nvml::ProcessV2& entry : entries) {
      std::memset(next, 0, stride);
      std::memcpy(next, &entry, std::min(stride, sizeof entry));
      next += stride;
    }
    return Status::kSuccess;
  });
}

std::size_t third_stride() { return has_wide_process_entries() ? nvml::kWideProcessSize : sizeof(nvml::ProcessV2); }

/// The load of MPS's clients goes to their server, or to nobody if that is not to be seen.
std::map<Pid, double> loads_by_process(const Card& card) {
  const auto server =
      std::ranges::find_if(card.processes, [](const Declared& one) { return (one.use.lists & kServesMps) != 0; });
  std::map<Pid, double> loads;
  for (const auto& [pid, use] : card.processes) {
    if ((use.lists & kMpsList) == 0) {
      loads[pid] += use.load_percent;
    } else if (server != card.processes.end()) {
      loads[server->pid] += use.load_percent;
    }
  }
  return loads;
}

std::vector<nvml::ProcessSample> list_samples(const Card& card) {
  const auto now = static_cast<Counter>(wall_now().time_since_epoch().count());
  std::vector<nvml::ProcessSample> samples;
  if (card.settings.hidden_processes) return samples;
  for (const auto& [process, percent] : loads_by_process(card)) {
    auto pid = static_cast<unsigned>(process);
    if (!translated(card.settings.container).samples) pid = card.settings.host_pid(pid);
    const auto load = static_cast<unsigned>(std::lround(std::min(percent, 100.0)));
    if (load == 0) continue;
    samples.push_back({.pid = pid, .microseconds = now - 1, .sm = load, .memory = load / 2});
    if (!card.settings.garbage_samples) continue;
    samples.push_back({.pid = pid, .microseconds = now - 100'000, .sm = 100 - load});  // Older, yet later in the list.
    samples.push_back({.pid = pid, .microseconds = now, .sm = 3'000'000'000});
    samples.push_back({.pid = 0, .microseconds = now, .sm = 7});
    samples.push_back({.pid = ~pid, .microseconds = now, .sm = 7});
  }
  return samples;
}

}  // namespace

NVML_EXPORT Status nvmlDeviceGetComputeRunningProcesses(Device device, unsigned* count, nvml::ProcessV1* list) {
  return give_list(__func__, device, kComputeList, sizeof *list, count, list);
}

NVML_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v2(Device device, unsigned* count, nvml::ProcessV2* list) {
  return give_list(__func__, device, kComputeList, sizeof *list, count, list);
}

NVML_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, nvml::ProcessV2* list) {
  return give_list(__func__, device, kComputeList, third_stride(), count, list);
}

NVML_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses(Device device, unsigned* count, nvml::ProcessV1* list) {
  return give_list(__func__, device, kGraphicsList, sizeof *list, count, list);
}

NVML_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses_v2(Device device, unsigned* count, nvml::ProcessV2* list) {
  return give_list(__func__, device, kGraphicsList, sizeof *list, count, list);
}

NVML_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses_v3(Device device, unsigned* count, nvml::ProcessV2* list) {
  return give_list(__func__, device, kGraphicsList, third_stride(), count, list);
}

NVML_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses(Device device, unsigned* count, nvml::ProcessV1* list) {
  return give_list(__func__, device, kMpsList, sizeof *list, count, list);
}

NVML_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses_v2(Device device, unsigned* count, nvml::ProcessV2* list) {
  return give_list(__func__, device, kMpsList, sizeof *list, count, list);
}

NVML_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses_v3(Device device, unsigned* count, nvml::ProcessV2* list) {
  return give_list(__func__, device, kMpsList, third_stride(), count, list);
}

NVML_EXPORT Status nvmlDeviceGetProcessUtilization(Device device, nvml::ProcessSample* buffer, unsigned* count,
                                                   Counter since) {
  if (count == nullptr) return Status::kInvalidArgument;
  return on_device(__func__, device, [&](Target target) {
    if (target.has_mig()) return Status::kNotSupported;
    auto samples = list_samples(target.card);
    std::erase_if(samples, [since](const nvml::ProcessSample& sample) { return sample.microseconds <= since; });
    const auto found = static_cast<unsigned>(samples.size());
    if (buffer == nullptr || *count < found) {
      *count = std::max(found, kSampleCapacity);
      return Status::kInsufficientSize;
    }
    *count = found;
    std::ranges::copy(samples, buffer);
    return samples.empty() ? Status::kNotFound : Status::kSuccess;
  });
}

}  // namespace gpuyard::sim
