#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/text.h"
#include "nvml_abi.h"

namespace gpuyard::nvml {

void* find_symbol(void* library, const char* name);

/// One of NVML's functions. A driver that lacks it answers kFunctionNotFound.
template <class... Args>
class Call {
 public:
  Call(void* library, const char* name)
      : name_(name), function_(reinterpret_cast<Status (*)(Args...)>(find_symbol(library, name))) {}

  Status operator()(Args... args) const { return *this ? function_(args...) : Status::kFunctionNotFound; }
  explicit operator bool() const { return function_ != nullptr; }
  [[nodiscard]] const char* name() const { return name_; }

 private:
  const char* name_;
  Status (*function_)(Args...);
};

/// One of the three lists of processes, in each of its versions.
struct ProcessCalls {
  Call<Device, unsigned*, ProcessV1*> v1;
  Call<Device, unsigned*, ProcessV2*> v2;
  Call<Device, unsigned*, ProcessV2*> v3;
};

/// Versions are spelled out, since a plain name is the oldest version and has that version's structs.
struct Library {
  void* handle = nullptr;  // Never closed: a thread may be stuck inside.

  Call<> init{handle, "nvmlInit_v2"};
  Call<unsigned*> count{handle, "nvmlDeviceGetCount_v2"};
  Call<unsigned, Device*> device{handle, "nvmlDeviceGetHandleByIndex_v2"};
  Call<char*, unsigned> driver_version{handle, "nvmlSystemGetDriverVersion"};
  Call<int*> cuda_version{handle, "nvmlSystemGetCudaDriverVersion"};

  Call<Device, char*, unsigned> uuid{handle, "nvmlDeviceGetUUID"};
  Call<Device, char*, unsigned> name{handle, "nvmlDeviceGetName"};
  Call<Device, unsigned*> minor_number{handle, "nvmlDeviceGetMinorNumber"};
  Call<Device, PciInfo*> pci{handle, "nvmlDeviceGetPciInfo_v3"};
  Call<Device, unsigned*> numa_node{handle, "nvmlDeviceGetNumaNodeId"};
  Call<Device, Computing*> compute_mode{handle, "nvmlDeviceGetComputeMode"};
  Call<Device, Enabled*> display_attached{handle, "nvmlDeviceGetDisplayMode"};
  Call<Device, Enabled*> display_active{handle, "nvmlDeviceGetDisplayActive"};

  Call<Device, MemoryV1*> memory_v1{handle, "nvmlDeviceGetMemoryInfo"};
  Call<Device, MemoryV2*> memory_v2{handle, "nvmlDeviceGetMemoryInfo_v2"};
  Call<Device, Utilization*> utilization{handle, "nvmlDeviceGetUtilizationRates"};
  Call<Device, unsigned*, unsigned*> encoder{handle, "nvmlDeviceGetEncoderUtilization"};
  Call<Device, unsigned*, unsigned*> decoder{handle, "nvmlDeviceGetDecoderUtilization"};
  Call<Device, unsigned*> power{handle, "nvmlDeviceGetPowerUsage"};
  Call<Device, unsigned*> power_limit{handle, "nvmlDeviceGetEnforcedPowerLimit"};
  Call<Device, unsigned*> power_setting{handle, "nvmlDeviceGetPowerManagementLimit"};
  Call<Device, Counter*> energy{handle, "nvmlDeviceGetTotalEnergyConsumption"};
  Call<Device, Temperature*> temperature{handle, "nvmlDeviceGetTemperatureV"};
  Call<Device, Sensor, unsigned*> old_temperature{handle, "nvmlDeviceGetTemperature"};
  Call<Device, unsigned*> fan{handle, "nvmlDeviceGetFanSpeed"};
  Call<Device, Clock, unsigned*> clock{handle, "nvmlDeviceGetClockInfo"};
  Call<Device, Counter*> clock_reasons{handle, "nvmlDeviceGetCurrentClocksEventReasons"};
  Call<Device, Counter*> old_clock_reasons{handle, "nvmlDeviceGetCurrentClocksThrottleReasons"};
  Call<Device, PcieDirection, unsigned*> pcie{handle, "nvmlDeviceGetPcieThroughput"};
  Call<Device, int, FieldValue*> fields{handle, "nvmlDeviceGetFieldValues"};

  Call<Device, MemoryError, EccSpan, Counter*> ecc_errors{handle, "nvmlDeviceGetTotalEccErrors"};
  Call<Device, unsigned*, unsigned*, unsigned*, unsigned*> remapped_rows{handle, "nvmlDeviceGetRemappedRows"};
  Call<Device, Retirement, unsigned*, Counter*> retired_pages{handle, "nvmlDeviceGetRetiredPages"};
  Call<Device, Enabled*> retirement_pending{handle, "nvmlDeviceGetRetiredPagesPendingStatus"};
  Call<Device, unsigned*> link_width{handle, "nvmlDeviceGetCurrPcieLinkWidth"};
  Call<Device, unsigned*> link_generation{handle, "nvmlDeviceGetCurrPcieLinkGeneration"};
  Call<Device, unsigned*> max_link_width{handle, "nvmlDeviceGetMaxPcieLinkWidth"};
  Call<Device, unsigned*> max_link_generation{handle, "nvmlDeviceGetMaxPcieLinkGeneration"};

  ProcessCalls compute{{handle, "nvmlDeviceGetComputeRunningProcesses"},
                       {handle, "nvmlDeviceGetComputeRunningProcesses_v2"},
                       {handle, "nvmlDeviceGetComputeRunningProcesses_v3"}};
  ProcessCalls graphics{{handle, "nvmlDeviceGetGraphicsRunningProcesses"},
                        {handle, "nvmlDeviceGetGraphicsRunningProcesses_v2"},
                        {handle, "nvmlDeviceGetGraphicsRunningProcesses_v3"}};
  ProcessCalls mps{{handle, "nvmlDeviceGetMPSComputeRunningProcesses"},
                   {handle, "nvmlDeviceGetMPSComputeRunningProcesses_v2"},
                   {handle, "nvmlDeviceGetMPSComputeRunningProcesses_v3"}};
  Call<Device, ProcessSample*, unsigned*, Counter> process_samples{handle, "nvmlDeviceGetProcessUtilization"};

  Call<Device, unsigned*, unsigned*> mig_mode{handle, "nvmlDeviceGetMigMode"};
  Call<Device, unsigned*> mig_slots{handle, "nvmlDeviceGetMaxMigDeviceCount"};
  Call<Device, unsigned, Device*> mig_device{handle, "nvmlDeviceGetMigDeviceHandleByIndex"};
  Call<Device, unsigned*> gpu_instance{handle, "nvmlDeviceGetGpuInstanceId"};
  Call<Device, unsigned*> compute_instance{handle, "nvmlDeviceGetComputeInstanceId"};

  Call<EventSet*> create_events{handle, "nvmlEventSetCreate"};
  Call<Device, Counter, EventSet> register_events{handle, "nvmlDeviceRegisterEvents"};
  Call<EventSet, Event*, unsigned> next_event{handle, "nvmlEventSetWait_v2"};
  Call<EventSet> free_events{handle, "nvmlEventSetFree"};

  Call<Device, GpmSupport*> gpm_support{handle, "nvmlGpmQueryDeviceSupport"};
  Call<GpmSample*> gpm_allocate{handle, "nvmlGpmSampleAlloc"};
  Call<GpmSample> gpm_free{handle, "nvmlGpmSampleFree"};
  Call<Device, GpmSample> gpm_sample{handle, "nvmlGpmSampleGet"};
  Call<Device, unsigned, GpmSample> gpm_mig_sample{handle, "nvmlGpmMigSampleGet"};
  Call<GpmRequest*> gpm_metrics{handle, "nvmlGpmMetricsGet"};

  Call<> simulation_marker{handle, "gpuyardSimulatedDriver"};
};

/// A name without a slash is found by the loader's usual search.
Result<Library> load(const std::string& path);

struct Driver {
  std::string version;
  std::string cuda_version;
  int cards = 0;  // At least one.
};

/// Like every call into the library, this can block for minutes. The fault is kForbidden if we have no access.
Result<Driver> start(const Library& library);

std::optional<int> count_cards(const Library& library);

/// The library lacks the call, or its struct, so an older one is worth a try.
constexpr bool is_too_new(Status status) {
  return status == Status::kFunctionNotFound || status == Status::kStructVersionMismatch;
}

/// The fault is in what this process may open, and not in the driver or the card.
constexpr bool is_refusal(Status status) {
  return status == Status::kNoPermission || status == Status::kOperatingSystem;
}

/// For calls that end in a buffer and its size. `text` is left alone on failure.
template <class... Args>
Status read_text(std::string& text, const auto& call, Args... args) {
  std::array<char, kTextSize + 1> buffer{};
  const Status status = call(args..., buffer.data(), kTextSize);
  if (status == Status::kSuccess) text = valid_utf8(buffer.data());
  return status;
}

}  // namespace gpuyard::nvml
