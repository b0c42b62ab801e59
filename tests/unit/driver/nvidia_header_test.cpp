// Holds our declarations against NVIDIA's own nvml.h, where the build has found one.

#include <gtest/gtest.h>

#include "probe/nvml/library.h"

#ifdef GPUYARD_NVML_HEADER
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#endif

#if !defined(NVML_API_VERSION) || NVML_API_VERSION < 13

TEST(NvidiaHeader, AgreesWithOurDeclarations) {
  GTEST_SKIP() << "no nvml.h of CUDA 13 or later was found: set GPUYARD_NVML_INCLUDE and configure again";
}

#else

#include <set>

#include "base/ids.h"

namespace gpuyard::nvml {
namespace {

// NVIDIA's name for each of our types.
template <class Ours>
struct Twin {
  using Type = Ours;
};
template <class Ours>
struct Twin<Ours*> {
  using Type = typename Twin<Ours>::Type*;
};

#define TWINS(Ours, Theirs)                                                          \
  template <>                                                                        \
  struct Twin<Ours> {                                                                \
    using Type = Theirs;                                                             \
    static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Type)); \
  }

TWINS(Status, nvmlReturn_t);
TWINS(Device, nvmlDevice_t);
TWINS(EventSet, nvmlEventSet_t);
TWINS(GpmSample, nvmlGpmSample_t);
TWINS(PciInfo, nvmlPciInfo_t);
TWINS(Utilization, nvmlUtilization_t);
TWINS(MemoryV1, nvmlMemory_t);
TWINS(MemoryV2, nvmlMemory_v2_t);
TWINS(Sensor, nvmlTemperatureSensors_t);
TWINS(Temperature, nvmlTemperature_t);
TWINS(Clock, nvmlClockType_t);
TWINS(PcieDirection, nvmlPcieUtilCounter_t);
TWINS(ProcessV1, nvmlProcessInfo_v1_t);
TWINS(ProcessV2, nvmlProcessInfo_v2_t);
TWINS(ProcessSample, nvmlProcessUtilizationSample_t);
TWINS(FieldValue, nvmlFieldValue_t);
TWINS(MemoryError, nvmlMemoryErrorType_t);
TWINS(EccSpan, nvmlEccCounterType_t);
TWINS(Retirement, nvmlPageRetirementCause_t);
TWINS(Enabled, nvmlEnableState_t);
TWINS(Computing, nvmlComputeMode_t);
TWINS(Event, nvmlEventData_t);
TWINS(GpmSupport, nvmlGpmSupport_t);
TWINS(GpmMetric, nvmlGpmMetric_t);

template <>
struct Twin<GpmRequest> {
  using Type = nvmlGpmMetricsGet_t;
  static_assert(sizeof(GpmRequest) >= sizeof(Type));
};

#define EXPECT_FIELD(Ours, ours, theirs)                               \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Twin<Ours>::Type, theirs)); \
  EXPECT_EQ(sizeof(decltype(Ours::ours)), sizeof(decltype(Twin<Ours>::Type::theirs)))

TEST(NvidiaHeader, HasOurLayouts) {
  EXPECT_FIELD(PciInfo, legacy_bus_id, busIdLegacy);
  EXPECT_FIELD(PciInfo, domain, domain);
  EXPECT_FIELD(PciInfo, bus, bus);
  EXPECT_FIELD(PciInfo, device, device);
  EXPECT_FIELD(PciInfo, device_id, pciDeviceId);
  EXPECT_FIELD(PciInfo, subsystem_id, pciSubSystemId);
  EXPECT_FIELD(PciInfo, bus_id, busId);
  EXPECT_FIELD(Utilization, gpu, gpu);
  EXPECT_FIELD(Utilization, memory, memory);
  EXPECT_FIELD(MemoryV1, total, total);
  EXPECT_FIELD(MemoryV1, free, free);
  EXPECT_FIELD(MemoryV1, used, used);
  EXPECT_FIELD(MemoryV2, version, version);
  EXPECT_FIELD(MemoryV2, total, total);
  EXPECT_FIELD(MemoryV2, reserved, reserved);
  EXPECT_FIELD(MemoryV2, free, free);
  EXPECT_FIELD(MemoryV2, used, used);
  EXPECT_FIELD(Temperature, version, version);
  EXPECT_FIELD(Temperature, sensor, sensorType);
  EXPECT_FIELD(Temperature, celsius, temperature);
  EXPECT_FIELD(ProcessV1, pid, pid);
  EXPECT_FIELD(ProcessV1, memory, usedGpuMemory);
  EXPECT_FIELD(ProcessV2, pid, pid);
  EXPECT_FIELD(ProcessV2, memory, usedGpuMemory);
  EXPECT_FIELD(ProcessV2, gpu_instance, gpuInstanceId);
  EXPECT_FIELD(ProcessV2, compute_instance, computeInstanceId);
  EXPECT_FIELD(ProcessSample, pid, pid);
  EXPECT_FIELD(ProcessSample, microseconds, timeStamp);
  EXPECT_FIELD(ProcessSample, sm, smUtil);
  EXPECT_FIELD(ProcessSample, memory, memUtil);
  EXPECT_FIELD(ProcessSample, encoder, encUtil);
  EXPECT_FIELD(ProcessSample, decoder, decUtil);
  EXPECT_FIELD(FieldValue, field, fieldId);
  EXPECT_FIELD(FieldValue, scope, scopeId);
  EXPECT_FIELD(FieldValue, microseconds, timestamp);
  EXPECT_FIELD(FieldValue, latency, latencyUsec);
  EXPECT_FIELD(FieldValue, type, valueType);
  EXPECT_FIELD(FieldValue, status, nvmlReturn);
  EXPECT_FIELD(FieldValue, value, value);
  EXPECT_FIELD(Event, device, device);
  EXPECT_FIELD(Event, type, eventType);
  EXPECT_FIELD(Event, data, eventData);
  EXPECT_FIELD(Event, gpu_instance, gpuInstanceId);
  EXPECT_FIELD(Event, compute_instance, computeInstanceId);
  EXPECT_FIELD(GpmSupport, version, version);
  EXPECT_FIELD(GpmSupport, supported, isSupportedDevice);
  EXPECT_FIELD(GpmMetric, id, metricId);
  EXPECT_FIELD(GpmMetric, status, nvmlReturn);
  EXPECT_FIELD(GpmMetric, value, value);
  EXPECT_FIELD(GpmMetric, names, metricInfo);
  EXPECT_FIELD(GpmRequest, version, version);
  EXPECT_FIELD(GpmRequest, count, numMetrics);
  EXPECT_FIELD(GpmRequest, earlier, sample1);
  EXPECT_FIELD(GpmRequest, later, sample2);
  EXPECT_EQ(offsetof(GpmRequest, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
}

TEST(NvidiaHeader, HasOurNumbers) {
  EXPECT_EQ(raw(Status::kSuccess), NVML_SUCCESS);
  EXPECT_EQ(raw(Status::kUninitialized), NVML_ERROR_UNINITIALIZED);
  EXPECT_EQ(raw(Status::kInvalidArgument), NVML_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(raw(Status::kNotSupported), NVML_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(raw(Status::kNoPermission), NVML_ERROR_NO_PERMISSION);
  EXPECT_EQ(raw(Status::kNotFound), NVML_ERROR_NOT_FOUND);
  EXPECT_EQ(raw(Status::kInsufficientSize), NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_EQ(raw(Status::kDriverNotLoaded), NVML_ERROR_DRIVER_NOT_LOADED);
  EXPECT_EQ(raw(Status::kTimeout), NVML_ERROR_TIMEOUT);
  EXPECT_EQ(raw(Status::kFunctionNotFound), NVML_ERROR_FUNCTION_NOT_FOUND);
  EXPECT_EQ(raw(Status::kGpuIsLost), NVML_ERROR_GPU_IS_LOST);
  EXPECT_EQ(raw(Status::kResetRequired), NVML_ERROR_RESET_REQUIRED);
  EXPECT_EQ(raw(Status::kOperatingSystem), NVML_ERROR_OPERATING_SYSTEM);
  EXPECT_EQ(raw(Status::kLibraryMismatch), NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  EXPECT_EQ(raw(Status::kStructVersionMismatch), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
  EXPECT_EQ(raw(Status::kUnknown), NVML_ERROR_UNKNOWN);
  EXPECT_EQ(raw(Sensor::kDie), NVML_TEMPERATURE_GPU);
  EXPECT_EQ(raw(Clock::kGraphics), NVML_CLOCK_GRAPHICS);
  EXPECT_EQ(raw(Clock::kSm), NVML_CLOCK_SM);
  EXPECT_EQ(raw(Clock::kMemory), NVML_CLOCK_MEM);
  EXPECT_EQ(raw(Clock::kVideo), NVML_CLOCK_VIDEO);
  EXPECT_EQ(raw(PcieDirection::kFromGpu), NVML_PCIE_UTIL_TX_BYTES);
  EXPECT_EQ(raw(PcieDirection::kToGpu), NVML_PCIE_UTIL_RX_BYTES);
  EXPECT_EQ(raw(Field::kNvlinkCount), NVML_FI_DEV_NVLINK_LINK_COUNT);
  EXPECT_EQ(raw(Field::kNvlinkKibFromGpu), NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
  EXPECT_EQ(raw(Field::kNvlinkKibToGpu), NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
  EXPECT_EQ(raw(Field::kRecoveryAction), NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
  EXPECT_EQ(raw(Recovery::kNone), NVML_GPU_RECOVERY_ACTION_NONE);
  EXPECT_EQ(raw(Recovery::kReset), NVML_GPU_RECOVERY_ACTION_GPU_RESET);
  EXPECT_EQ(raw(Recovery::kReboot), NVML_GPU_RECOVERY_ACTION_NODE_REBOOT);
  EXPECT_EQ(raw(Recovery::kDrainPeers), NVML_GPU_RECOVERY_ACTION_DRAIN_P2P);
  EXPECT_EQ(raw(Recovery::kDrainAndReset), NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET);
  EXPECT_EQ(raw(MemoryError::kCorrected), NVML_MEMORY_ERROR_TYPE_CORRECTED);
  EXPECT_EQ(raw(MemoryError::kUncorrected), NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  EXPECT_EQ(raw(EccSpan::kSinceLoad), NVML_VOLATILE_ECC);
  EXPECT_EQ(raw(Retirement::kForCorrected), NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS);
  EXPECT_EQ(raw(Retirement::kForUncorrected), NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR);
  EXPECT_EQ(raw(Computing::kDefault), NVML_COMPUTEMODE_DEFAULT);
  EXPECT_EQ(raw(Computing::kExclusiveThread), NVML_COMPUTEMODE_EXCLUSIVE_THREAD);
  EXPECT_EQ(raw(Computing::kProhibited), NVML_COMPUTEMODE_PROHIBITED);
  EXPECT_EQ(raw(Computing::kExclusiveProcess), NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
  EXPECT_EQ(raw(Enabled::kNo), NVML_FEATURE_DISABLED);
  EXPECT_EQ(raw(Enabled::kYes), NVML_FEATURE_ENABLED);
  EXPECT_EQ(raw(ValueType::kDouble), NVML_VALUE_TYPE_DOUBLE);
  EXPECT_EQ(raw(ValueType::kUnsigned), NVML_VALUE_TYPE_UNSIGNED_INT);
  EXPECT_EQ(raw(ValueType::kUnsignedLong), NVML_VALUE_TYPE_UNSIGNED_LONG);
  EXPECT_EQ(raw(ValueType::kUnsignedLongLong), NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
  EXPECT_EQ(raw(ValueType::kLongLong), NVML_VALUE_TYPE_SIGNED_LONG_LONG);
  EXPECT_EQ(raw(ValueType::kInt), NVML_VALUE_TYPE_SIGNED_INT);
  EXPECT_EQ(raw(ValueType::kUnsignedShort), NVML_VALUE_TYPE_UNSIGNED_SHORT);
  EXPECT_EQ(raw(GpmId::kGraphicsPercent), NVML_GPM_METRIC_GRAPHICS_UTIL);
  EXPECT_EQ(raw(GpmId::kSmPercent), NVML_GPM_METRIC_SM_UTIL);
  EXPECT_EQ(raw(GpmId::kTensorPercent), NVML_GPM_METRIC_ANY_TENSOR_UTIL);
  EXPECT_EQ(raw(GpmId::kDramPercent), NVML_GPM_METRIC_DRAM_BW_UTIL);
  EXPECT_EQ(raw(GpmId::kPcieMibFromGpu), NVML_GPM_METRIC_PCIE_TX_PER_SEC);
  EXPECT_EQ(raw(GpmId::kPcieMibToGpu), NVML_GPM_METRIC_PCIE_RX_PER_SEC);
  EXPECT_EQ(raw(GpmId::kNvlinkMibToGpu), NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC);
  EXPECT_EQ(raw(GpmId::kNvlinkMibFromGpu), NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC);
  EXPECT_EQ(kIdle, nvmlClocksEventReasonGpuIdle);
  EXPECT_EQ(kPowerCap, nvmlClocksEventReasonSwPowerCap);
  EXPECT_EQ(kHardwareSlowdown, nvmlClocksThrottleReasonHwSlowdown);
  EXPECT_EQ(kSoftwareThermal, nvmlClocksEventReasonSwThermalSlowdown);
  EXPECT_EQ(kHardwareThermal, nvmlClocksThrottleReasonHwThermalSlowdown);
  EXPECT_EQ(kPowerBrake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
  EXPECT_EQ(kXidEvents, nvmlEventTypeXidCriticalError);
  EXPECT_EQ(kMigEnabled, NVML_DEVICE_MIG_ENABLE);
  EXPECT_EQ(kNotAvailable, static_cast<Counter>(NVML_VALUE_NOT_AVAILABLE));
  EXPECT_EQ(MemoryV2{}.version, nvmlMemory_v2);
  EXPECT_EQ(Temperature{}.version, nvmlTemperature_v1);
  EXPECT_EQ(kGpmVersion, NVML_GPM_METRICS_GET_VERSION);
  EXPECT_EQ(kGpmVersion, NVML_GPM_SUPPORT_VERSION);
  EXPECT_GE(kTextSize, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  EXPECT_GE(kTextSize, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
  EXPECT_GE(kTextSize, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
}

template <class... Args>
auto their_signature(const Call<Args...>&) -> nvmlReturn_t (*)(typename Twin<Args>::Type...);

#define EXPECT_CALL_OF(member, function)                                                           \
  static_assert(std::is_same_v<decltype(their_signature(library.member)), decltype(&(function))>); \
  EXPECT_STREQ(library.member.name(), #function);                                                  \
  checked.emplace(#function)

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

TEST(NvidiaHeader, HasEveryFunctionThatWeCallWithItsSignature) {
  const Library library;
  std::set<std::string> checked;
  EXPECT_CALL_OF(init, nvmlInit_v2);
  EXPECT_CALL_OF(count, nvmlDeviceGetCount_v2);
  EXPECT_CALL_OF(device, nvmlDeviceGetHandleByIndex_v2);
  EXPECT_CALL_OF(driver_version, nvmlSystemGetDriverVersion);
  EXPECT_CALL_OF(cuda_version, nvmlSystemGetCudaDriverVersion);
  EXPECT_CALL_OF(uuid, nvmlDeviceGetUUID);
  EXPECT_CALL_OF(name, nvmlDeviceGetName);
  EXPECT_CALL_OF(minor_number, nvmlDeviceGetMinorNumber);
  EXPECT_CALL_OF(pci, nvmlDeviceGetPciInfo_v3);
  EXPECT_CALL_OF(numa_node, nvmlDeviceGetNumaNodeId);
  EXPECT_CALL_OF(compute_mode, nvmlDeviceGetComputeMode);
  EXPECT_CALL_OF(display_attached, nvmlDeviceGetDisplayMode);
  EXPECT_CALL_OF(display_active, nvmlDeviceGetDisplayActive);
  EXPECT_CALL_OF(memory_v1, nvmlDeviceGetMemoryInfo);
  EXPECT_CALL_OF(memory_v2, nvmlDeviceGetMemoryInfo_v2);
  EXPECT_CALL_OF(utilization, nvmlDeviceGetUtilizationRates);
  EXPECT_CALL_OF(encoder, nvmlDeviceGetEncoderUtilization);
  EXPECT_CALL_OF(decoder, nvmlDeviceGetDecoderUtilization);
  EXPECT_CALL_OF(power, nvmlDeviceGetPowerUsage);
  EXPECT_CALL_OF(power_limit, nvmlDeviceGetEnforcedPowerLimit);
  EXPECT_CALL_OF(power_setting, nvmlDeviceGetPowerManagementLimit);
  EXPECT_CALL_OF(energy, nvmlDeviceGetTotalEnergyConsumption);
  EXPECT_CALL_OF(temperature, nvmlDeviceGetTemperatureV);
  EXPECT_CALL_OF(old_temperature, nvmlDeviceGetTemperature);
  EXPECT_CALL_OF(fan, nvmlDeviceGetFanSpeed);
  EXPECT_CALL_OF(clock, nvmlDeviceGetClockInfo);
  EXPECT_CALL_OF(clock_reasons, nvmlDeviceGetCurrentClocksEventReasons);
  EXPECT_CALL_OF(old_clock_reasons, nvmlDeviceGetCurrentClocksThrottleReasons);
  EXPECT_CALL_OF(pcie, nvmlDeviceGetPcieThroughput);
  EXPECT_CALL_OF(fields, nvmlDeviceGetFieldValues);
  EXPECT_CALL_OF(ecc_errors, nvmlDeviceGetTotalEccErrors);
  EXPECT_CALL_OF(remapped_rows, nvmlDeviceGetRemappedRows);
  EXPECT_CALL_OF(retired_pages, nvmlDeviceGetRetiredPages);
  EXPECT_CALL_OF(retirement_pending, nvmlDeviceGetRetiredPagesPendingStatus);
  EXPECT_CALL_OF(link_width, nvmlDeviceGetCurrPcieLinkWidth);
  EXPECT_CALL_OF(link_generation, nvmlDeviceGetCurrPcieLinkGeneration);
  EXPECT_CALL_OF(max_link_width, nvmlDeviceGetMaxPcieLinkWidth);
  EXPECT_CALL_OF(max_link_generation, nvmlDeviceGetMaxPcieLinkGeneration);
  EXPECT_CALL_OF(process_samples, nvmlDeviceGetProcessUtilization);
  EXPECT_CALL_OF(mig_mode, nvmlDeviceGetMigMode);
  EXPECT_CALL_OF(mig_slots, nvmlDeviceGetMaxMigDeviceCount);
  EXPECT_CALL_OF(mig_device, nvmlDeviceGetMigDeviceHandleByIndex);
  EXPECT_CALL_OF(gpu_instance, nvmlDeviceGetGpuInstanceId);
  EXPECT_CALL_OF(compute_instance, nvmlDeviceGetComputeInstanceId);
  EXPECT_CALL_OF(create_events, nvmlEventSetCreate);
  EXPECT_CALL_OF(register_events, nvmlDeviceRegisterEvents);
  EXPECT_CALL_OF(next_event, nvmlEventSetWait_v2);
  EXPECT_CALL_OF(free_events, nvmlEventSetFree);
  EXPECT_CALL_OF(gpm_support, nvmlGpmQueryDeviceSupport);
  EXPECT_CALL_OF(gpm_allocate, nvmlGpmSampleAlloc);
  EXPECT_CALL_OF(gpm_free, nvmlGpmSampleFree);
  EXPECT_CALL_OF(gpm_sample, nvmlGpmSampleGet);
  EXPECT_CALL_OF(gpm_mig_sample, nvmlGpmMigSampleGet);
  EXPECT_CALL_OF(gpm_metrics, nvmlGpmMetricsGet);
  EXPECT_CALL_OF(compute.v1, nvmlDeviceGetComputeRunningProcesses);
  EXPECT_CALL_OF(compute.v2, nvmlDeviceGetComputeRunningProcesses_v2);
  EXPECT_CALL_OF(compute.v3, nvmlDeviceGetComputeRunningProcesses_v3);
  EXPECT_CALL_OF(graphics.v1, nvmlDeviceGetGraphicsRunningProcesses);
  EXPECT_CALL_OF(graphics.v2, nvmlDeviceGetGraphicsRunningProcesses_v2);
  EXPECT_CALL_OF(graphics.v3, nvmlDeviceGetGraphicsRunningProcesses_v3);
  EXPECT_CALL_OF(mps.v1, nvmlDeviceGetMPSComputeRunningProcesses);
  EXPECT_CALL_OF(mps.v2, nvmlDeviceGetMPSComputeRunningProcesses_v2);
  EXPECT_CALL_OF(mps.v3, nvmlDeviceGetMPSComputeRunningProcesses_v3);
  const std::size_t calls =
      (sizeof library - sizeof library.handle - sizeof library.simulation_marker) / sizeof(Call<>);
  EXPECT_EQ(checked.size(), calls) << "each call of the library needs a line here";
}

}  // namespace
}  // namespace gpuyard::nvml

#endif
