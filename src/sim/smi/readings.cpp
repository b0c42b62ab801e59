#include "sim/smi/readings.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/child.h"
#include "base/text.h"
#include "sim/settings.h"

namespace gpuyard::sim::smi {
namespace {

using nvml::Device;
using nvml::Status;

/// By name, since the simulator withdraws the symbols that the driver it plays would lack.
template <class... Arguments>
Status call(const char* name, Arguments... arguments) {
  static void* const library = ::dlopen((program_folder() + "/libnvidia-ml.so.1").c_str(), RTLD_NOW);
  void* const symbol = library == nullptr ? nullptr : ::dlsym(library, name);
  return symbol == nullptr ? Status::kFunctionNotFound
                           : reinterpret_cast<Status (*)(Arguments...)>(symbol)(arguments...);
}

bool gets(const char* name, auto... arguments) { return call(name, arguments...) == Status::kSuccess; }

Reading number(const char* name, auto... arguments) {
  unsigned value = 0;
  return gets(name, arguments..., &value) ? Reading{value} : std::nullopt;
}

std::string text(const char* name, auto... arguments) {
  std::array<char, nvml::kTextSize> buffer{};
  return gets(name, arguments..., buffer.data(), nvml::kTextSize) ? buffer.data() : "N/A";
}

Memory read_memory(Device device) {
  if (nvml::MemoryV2 bytes; gets("nvmlDeviceGetMemoryInfo_v2", device, &bytes))
    return {bytes.total >> 20U, bytes.reserved >> 20U, bytes.used >> 20U, bytes.free >> 20U};
  if (nvml::MemoryV1 bytes{}; gets("nvmlDeviceGetMemoryInfo", device, &bytes))
    return {bytes.total >> 20U, std::nullopt, bytes.used >> 20U, bytes.free >> 20U};
  return {};
}

std::vector<Process> read_processes(Device device) {
  constexpr std::pair<const char*, const char*> kLists[]{{"nvmlDeviceGetMPSComputeRunningProcesses_v2", "M"},
                                                         {"nvmlDeviceGetComputeRunningProcesses_v2", "C"},
                                                         {"nvmlDeviceGetGraphicsRunningProcesses_v2", "G"}};
  const auto instance = [](unsigned id) { return id == nvml::kNoInstance ? std::nullopt : Reading{id}; };
  std::vector<Process> processes;
  std::vector<nvml::ProcessV2> entries(1024);
  for (const auto& [name, type] : kLists) {
    auto count = static_cast<unsigned>(entries.size());
    if (!gets(name, device, &count, entries.data())) continue;
    for (const nvml::ProcessV2& entry : std::span{entries}.first(count)) {
      if (const auto known = std::ranges::find(processes, entry.pid, &Process::pid); known != processes.end()) {
        known->type += fmt::format("+{}", type);
        continue;
      }
      const std::string command = read_file(fmt::format("/proc/{}/cmdline", entry.pid), 4096).value_or("");
      processes.push_back({entry.pid, type,
                           command.empty() ? "[Not Found]" : printable(command.substr(0, command.find('\0'))),
                           entry.memory == nvml::kNotAvailable ? std::nullopt : Reading{entry.memory >> 20U},
                           instance(entry.gpu_instance), instance(entry.compute_instance)});
    }
  }
  std::ranges::sort(processes, {}, &Process::pid);
  return processes;
}

void read_gauges(Device device, Gpu& gpu) {
  gpu.memory = read_memory(device);
  if (nvml::Utilization busy{}; gets("nvmlDeviceGetUtilizationRates", device, &busy)) {
    gpu.load = busy.gpu;
    gpu.memory_load = busy.memory;
  }
  gpu.celsius = number("nvmlDeviceGetTemperature", device, nvml::Sensor::kDie);
  gpu.fan = number("nvmlDeviceGetFanSpeed", device);
  gpu.milliwatts = number("nvmlDeviceGetPowerUsage", device);
  gpu.limit_milliwatts = number("nvmlDeviceGetEnforcedPowerLimit", device);
  gpu.processes = read_processes(device);
  for (unsigned slot = 0; slot < kMigSlots; ++slot) {
    Device instance = nullptr;
    if (!gets("nvmlDeviceGetMigDeviceHandleByIndex", device, slot, &instance)) continue;
    gpu.instances.push_back({slot, text("nvmlDeviceGetUUID", instance), number("nvmlDeviceGetGpuInstanceId", instance),
                             number("nvmlDeviceGetComputeInstanceId", instance), read_memory(instance)});
  }
}

}  // namespace

Status start_driver() { return call("nvmlInit_v2"); }

Readings read_machine(const std::vector<std::string>& ids) {
  const auto cuda = number("nvmlSystemGetCudaDriverVersion").value_or(0);
  Readings readings{.driver = text("nvmlSystemGetDriverVersion"),
                    .cuda = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10),
                    .count = static_cast<unsigned>(number("nvmlDeviceGetCount_v2").value_or(0))};
  const auto is_named = [&](const std::string& id) { return ids.empty() || std::ranges::count(ids, id) > 0; };
  const bool by_index = std::ranges::all_of(ids, [](const auto& id) { return to_number<int>(id).has_value(); });
  for (unsigned index = 0; index < readings.count; ++index) {
    // A GPU that was not asked for may hang.
    if (by_index && !is_named(std::to_string(index))) continue;
    Device device = nullptr;
    nvml::PciInfo pci{};
    if (!gets("nvmlDeviceGetHandleByIndex_v2", index, &device) || !gets("nvmlDeviceGetPciInfo_v3", device, &pci))
      continue;
    Gpu gpu{index, text("nvmlDeviceGetName", device), text("nvmlDeviceGetUUID", device), pci.bus_id.data()};
    if (!is_named(std::to_string(index)) && !is_named(gpu.uuid) && !is_named(gpu.bus_id)) continue;
    read_gauges(device, gpu);
    readings.gpus.push_back(std::move(gpu));
  }
  return readings;
}

}  // namespace gpuyard::sim::smi
