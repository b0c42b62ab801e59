#include "probe/nvml/gauges.h"

#include "base/file.h"
#include "base/text.h"

namespace gpuyard::nvml {
namespace {

constexpr double kMilli = 1e-3;
constexpr double kKib = 1024;

std::optional<double> percent(unsigned value) { return value <= 100 ? std::optional<double>{value} : std::nullopt; }

/// Calls that end in one number, on one device.
struct Meter {
  template <class Number = unsigned>
  std::optional<double> read(double scale, const auto& call, auto... which) {
    Number value = 0;
    if (!answers.ok(call(device, which..., &value)) || value == ~Number{0}) return std::nullopt;
    return static_cast<double>(value) * scale;
  }

  std::optional<double> codec(const Call<Device, unsigned*, unsigned*>& call) {
    unsigned value = 0;
    unsigned period = 0;
    return answers.ok(call(device, &value, &period)) ? percent(value) : std::nullopt;
  }

  Device device;
  Answers& answers;
};

std::optional<double> read_temperature(const Library& library, Meter& meter) {
  Temperature temperature;
  if (meter.answers.ok(library.temperature(meter.device, &temperature))) return temperature.celsius;
  return meter.read(1, library.old_temperature, Sensor::kDie);
}

std::optional<Throttling> read_throttling(const Library& library, Device device, Answers& answers) {
  Counter reasons = 0;
  Status status = library.clock_reasons(device, &reasons);
  if (is_too_new(status)) status = library.old_clock_reasons(device, &reasons);
  if (!answers.ok(status)) return std::nullopt;
  const auto any = [reasons](Counter bits) { return (reasons & bits) != 0; };
  // The general hardware bit is also set along with the thermal one.
  return Throttling{.power = any(kPowerCap),
                    .heat = any(kSoftwareThermal | kHardwareThermal),
                    .hardware = any(kPowerBrake) || (any(kHardwareSlowdown) && !any(kHardwareThermal))};
}

std::optional<ComputeMode> read_compute_mode(const Library& library, Device device, Answers& answers) {
  Computing mode{};
  if (!answers.ok(library.compute_mode(device, &mode))) return std::nullopt;
  switch (mode) {
    case Computing::kDefault:
      return ComputeMode::kDefault;
    case Computing::kProhibited:
      return ComputeMode::kProhibited;
    case Computing::kExclusiveThread:
    case Computing::kExclusiveProcess:
      return ComputeMode::kExclusive;
  }
  return std::nullopt;
}

std::optional<bool> read_display(const Library& library, Device device, Answers& answers) {
  Enabled active{};
  if (!answers.ok(library.display_active(device, &active))) return std::nullopt;
  Enabled attached{};
  return active == Enabled::kYes ||
         (answers.ok(library.display_attached(device, &attached)) && attached == Enabled::kYes);
}

}  // namespace

bool read_memory(const Library& library, Device device, Answers& answers, GpuReading& reading) {
  MemoryV2 memory;
  Status status = library.memory_v2(device, &memory);
  if (!answers.ok(status)) {
    MemoryV1 old{};
    const Status old_status = library.memory_v1(device, &old);
    // Only if neither call knows of any memory is there none; an error of the newer one says nothing of the kind.
    if (old_status == Status::kSuccess || is_too_new(status) ||
        (status == Status::kNotSupported && !is_too_new(old_status))) {
      status = old_status;
    }
    memory = {.total = old.total, .used = old.used};
  }
  if (!answers.vital(status)) return status != Status::kNotSupported;
  if (memory.total == 0) return false;
  if (memory.total == kNotAvailable) return true;
  reading.memory_total = Bytes{memory.total};
  reading.memory_usable = Bytes{memory.total} - Bytes{memory.reserved};
  if (memory.used <= memory.total) reading.memory_used = Bytes{memory.used};
  return true;
}

void read_unified_memory(GpuReading& reading) {
  const std::string meminfo = read_file("/proc/meminfo").value_or("");
  const auto total_kib = number_after(meminfo, "MemTotal:");
  const auto available_kib = number_after(meminfo, "MemAvailable:");
  if (!total_kib) return;
  reading.memory_total = reading.memory_usable = Bytes{*total_kib * 1024};
  if (available_kib) reading.memory_used = *reading.memory_total - Bytes{*available_kib * 1024};
}

void read_gauges(const Library& library, Device device, Answers& answers, GpuReading& reading) {
  if (Utilization busy{}; answers.vital(library.utilization(device, &busy))) {
    reading.utilization_percent = percent(busy.gpu);
    reading.memory_busy_percent = percent(busy.memory);
  }
  Meter meter{device, answers};
  reading.energy_joules = meter.read<Counter>(kMilli, library.energy);
  reading.power_watts = meter.read(kMilli, library.power);
  reading.power_limit_watts = meter.read(kMilli, library.power_limit);
  reading.power_setting_watts = meter.read(kMilli, library.power_setting);
  reading.encoder_percent = meter.codec(library.encoder);
  reading.decoder_percent = meter.codec(library.decoder);
  reading.temperature_celsius = read_temperature(library, meter);
  reading.fan_percent = meter.read(1, library.fan);  // It can rightly exceed 100.
  reading.graphics_clock_megahertz = meter.read(1, library.clock, Clock::kGraphics);
  reading.sm_clock_megahertz = meter.read(1, library.clock, Clock::kSm);
  reading.memory_clock_megahertz = meter.read(1, library.clock, Clock::kMemory);
  reading.video_clock_megahertz = meter.read(1, library.clock, Clock::kVideo);
  reading.throttling = read_throttling(library, device, answers);
  reading.compute_mode = read_compute_mode(library, device, answers);
  reading.has_display = read_display(library, device, answers);
}

Traffic measure_pcie(const Library& library, Device device, Answers& answers) {
  Meter meter{device, answers};
  return {.to_gpu = meter.read(kKib, library.pcie, PcieDirection::kToGpu),
          .from_gpu = meter.read(kKib, library.pcie, PcieDirection::kFromGpu)};
}

}  // namespace gpuyard::nvml
