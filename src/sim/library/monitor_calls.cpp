// Calls that gpuyard never makes, but other monitors, such as nvitop, expect.

#include "sim/library/machine.h"

namespace gpuyard::sim {
namespace {

Status unsupported(std::string_view call, Device device) {
  return on_device(call, device, [](Target) { return Status::kNotSupported; });
}

}  // namespace

NVML_EXPORT Status nvmlDeviceGetPerformanceState(Device device, unsigned* state) {
  return on_card(__func__, device, [&](const Card& card) { return give(state, card.work().load == 0 ? 8 : 0); });
}

NVML_EXPORT Status nvmlDeviceGetPersistenceMode(Device device, unsigned* enabled) {
  return on_card(__func__, device, [&](const Card&) { return give(enabled, true); });
}

NVML_EXPORT Status nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  return on_card(__func__, device, [&](const Card& card) {
    give(minor, 0);
    return give(major, card.settings.gpm ? 9 : 8);
  });
}

NVML_EXPORT Status nvmlDeviceGetDriverModel(Device device, unsigned* /*current*/, unsigned* /*pending*/) {
  return unsupported(__func__, device);
}

NVML_EXPORT Status nvmlDeviceGetBAR1MemoryInfo(Device device, nvml::MemoryV1* memory) {
  constexpr Counter kSize = (256_MiB).count;
  return on_device(__func__, device,
                   [&](Target) { return give(memory, nvml::MemoryV1{.total = kSize, .free = kSize}); });
}

}  // namespace gpuyard::sim
