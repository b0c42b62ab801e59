// A device's readings, which follow from what is declared on it by the rules in docs/dev/simulator.md.

#include <cmath>

#include "sim/library/machine.h"

namespace gpuyard::sim {
namespace {

constexpr Duration kPcieWindow = 20ms;
constexpr unsigned kCodecPeriodMicroseconds = 167'000;
constexpr double kFullMegahertz = 1800;
constexpr double kThrottledMegahertz = 1200;
constexpr double kIdleMegahertz = 210;
constexpr double kMemoryMegahertz = 7000;

nvml::MemoryV2 memory_of(Target target) {
  const GpuSettings& gpu = target.card.settings;
  Bytes total = gpu.memory;
  Bytes reserved = std::min(kReserve, total);
  if (target.slot) {
    total = gpu.usable_memory(true);
    reserved = {};
  }
  Bytes used = gpu.leftover_pages;
  for (const auto& [pid, use] : target.card.processes) {
    if (target.card.is_within(use, target.gpu_instance())) used += Bytes{use.memory_bytes};
  }
  used = std::min(used, total - reserved);
  return {
      .total = total.count, .reserved = reserved.count, .free = (total - reserved - used).count, .used = used.count};
}

double celsius(const Card& card) {
  const bool hot = (card.settings.throttle & (nvml::kSoftwareThermal | nvml::kHardwareThermal)) != 0;
  return hot ? 90 : 35 + card.work().load * 0.4;
}

double megahertz(const Card& card, nvml::Clock clock) {
  if (clock == nvml::Clock::kMemory) return kMemoryMegahertz;
  if (card.work().load == 0) return kIdleMegahertz;
  return card.settings.throttle != 0 ? kThrottledMegahertz : kFullMegahertz;
}

Status give_rounded(std::string_view call, Device device, auto* place, const auto& figure) {
  return on_card(call, device, [&](const Card& card) { return give(place, std::llround(figure(card))); });
}

Status give_power_limit(std::string_view call, Device device, unsigned* milliwatts) {
  return give_rounded(call, device, milliwatts, [](const Card&) { return kLimitWatts * 1000; });
}

Status give_codec_load(std::string_view call, Device device, unsigned* percent, unsigned* period) {
  return on_card(call, device, [&](const Card&) {
    give(period, kCodecPeriodMicroseconds);
    return give(percent, 0);
  });
}

Status give_clock_reasons(std::string_view call, Device device, Counter* reasons) {
  return on_card(call, device, [&](const Card& card) {
    return give(reasons, card.settings.throttle | (card.work().load == 0 ? nvml::kIdle : 0));
  });
}

}  // namespace

NVML_EXPORT Status nvmlDeviceGetMemoryInfo(Device device, nvml::MemoryV1* memory) {
  return on_device(__func__, device, [&](Target target) {
    if (target.card.settings.unified_memory) return Status::kNotSupported;
    const nvml::MemoryV2 now = memory_of(target);
    return give(memory, nvml::MemoryV1{.total = now.total, .free = now.free, .used = now.used + now.reserved});
  });
}

NVML_EXPORT Status nvmlDeviceGetMemoryInfo_v2(Device device, nvml::MemoryV2* memory) {
  if (memory != nullptr && memory->version != nvml::MemoryV2{}.version) return Status::kStructVersionMismatch;
  return on_device(__func__, device, [&](Target target) {
    return target.card.settings.unified_memory ? Status::kNotSupported : give(memory, memory_of(target));
  });
}

NVML_EXPORT Status nvmlDeviceGetUtilizationRates(Device device, nvml::Utilization* busy) {
  return on_device(__func__, device, [&](Target target) {
    if (target.has_mig()) return Status::kNotSupported;
    const auto load = static_cast<unsigned>(std::lround(target.card.work().load));
    return give(busy, nvml::Utilization{.gpu = load, .memory = load / 2});
  });
}

NVML_EXPORT Status nvmlDeviceGetEncoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return give_codec_load(__func__, device, percent, period);
}

NVML_EXPORT Status nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return give_codec_load(__func__, device, percent, period);
}

NVML_EXPORT Status nvmlDeviceGetPowerUsage(Device device, unsigned* milliwatts) {
  return give_rounded(__func__, device, milliwatts, [](const Card& card) { return card.watts() * 1000; });
}

NVML_EXPORT Status nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* milliwatts) {
  return give_power_limit(__func__, device, milliwatts);
}

NVML_EXPORT Status nvmlDeviceGetPowerManagementLimit(Device device, unsigned* milliwatts) {
  return give_power_limit(__func__, device, milliwatts);
}

NVML_EXPORT Status nvmlDeviceGetTotalEnergyConsumption(Device device, Counter* millijoules) {
  return give_rounded(__func__, device, millijoules, [](const Card& card) { return card.joules * 1000; });
}

NVML_EXPORT Status nvmlDeviceGetTemperature(Device device, nvml::Sensor /*sensor*/, unsigned* degrees) {
  return give_rounded(__func__, device, degrees, celsius);
}

NVML_EXPORT Status nvmlDeviceGetTemperatureV(Device device, nvml::Temperature* temperature) {
  if (temperature == nullptr) return Status::kInvalidArgument;
  if (temperature->version != nvml::Temperature{}.version) return Status::kStructVersionMismatch;
  return give_rounded(__func__, device, &temperature->celsius, celsius);
}

NVML_EXPORT Status nvmlDeviceGetFanSpeed(Device device, unsigned* percent) {
  return give_rounded(__func__, device, percent, [](const Card& card) { return 30 + card.work().load / 2; });
}

NVML_EXPORT Status nvmlDeviceGetClockInfo(Device device, nvml::Clock clock, unsigned* speed) {
  return give_rounded(__func__, device, speed, [&](const Card& card) { return megahertz(card, clock); });
}

NVML_EXPORT Status nvmlDeviceGetMaxClockInfo(Device device, nvml::Clock clock, unsigned* speed) {
  return give_rounded(__func__, device, speed,
                      [&](const Card&) { return clock == nvml::Clock::kMemory ? kMemoryMegahertz : kFullMegahertz; });
}

NVML_EXPORT Status nvmlDeviceGetCurrentClocksEventReasons(Device device, Counter* reasons) {
  return give_clock_reasons(__func__, device, reasons);
}

NVML_EXPORT Status nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Counter* reasons) {
  return give_clock_reasons(__func__, device, reasons);
}

NVML_EXPORT Status nvmlDeviceGetPcieThroughput(Device device, nvml::PcieDirection direction, unsigned* kib_per_second) {
  const Status status = give_rounded(__func__, device, kib_per_second, [&](const Card& card) {
    const Work work = card.work();
    return std::min((direction == nvml::PcieDirection::kToGpu ? work.pcie_to_gpu : work.pcie_from_gpu) / 1024, 4e9);
  });
  if (status == Status::kSuccess) std::this_thread::sleep_for(kPcieWindow);
  return status;
}

}  // namespace gpuyard::sim
