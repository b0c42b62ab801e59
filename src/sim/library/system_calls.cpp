// Starting the library, and finding its devices and MIG instances.

#include "base/ids.h"
#include "sim/library/generation.h"
#include "sim/library/machine.h"

namespace gpuyard::sim {
namespace {

constexpr unsigned kNvidiaVendor = 0x10de;

unsigned bus_of(const Card& card) { return 0x1aU + static_cast<unsigned>(card.settings.index); }

std::string bus_id(const Card& card) { return fmt::format("00000000:{:02X}:00.0", bus_of(card)); }

Status give_handle(std::string_view call, Place place, Device* device) {
  return on_device(call, handle_of(place), [&](Target) { return give(device, handle_of(place)); });
}

/// The handle of the card or instance for which `matches(card, slot)` holds.
Status find_handle(std::string_view call, Device* device, const auto& matches) {
  std::optional<Place> found;
  {
    const auto held = Machine::instance().visit();
    for (const int index : Machine::instance().listed) {
      const Card& card = Machine::instance().cards[static_cast<std::size_t>(index)];
      if (matches(card, std::nullopt)) found = Place{card.settings.index};
      for (int slot = 0; slot < kMigSlots; ++slot) {
        if (card.settings.gpu_instance(slot) && matches(card, slot)) found = Place{card.settings.index, slot};
      }
    }
  }
  return found ? give_handle(call, *found, device) : Status::kNotFound;
}

}  // namespace

/// NVIDIA's library has no such symbol, so gpuyard can always tell its users that the readings are not real.
NVML_EXPORT Status gpuyardSimulatedDriver() { return Status::kSuccess; }

NVML_EXPORT Status nvmlInit_v2() {
  Machine& machine = Machine::instance();
  // Only loading the library anew cures a mismatch.
  if (machine.at_load.init.status == Status::kLibraryMismatch) return Status::kLibraryMismatch;
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    const auto held = machine.visit();
    if (machine.init.hung) continue;
    if (machine.init.status == Status::kSuccess) ++machine.users;
    return machine.init.status;
  }
}

NVML_EXPORT Status nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit_v2(); }

NVML_EXPORT Status nvmlShutdown() {
  Machine& machine = Machine::instance();
  const auto held = machine.visit();
  if (machine.users == 0) return Status::kUninitialized;
  --machine.users;
  return Status::kSuccess;
}

NVML_EXPORT const char* nvmlErrorString(Status status) {
  thread_local std::array<char, 48> text;
  give_text(text.data(), text.size(), fmt::format("Simulated NVML status {}", raw(status)));
  return text.data();
}

NVML_EXPORT Status nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return give_text(version, size, Machine::instance().at_load.driver);
}

NVML_EXPORT Status nvmlSystemGetNVMLVersion(char* version, unsigned size) {
  return give_text(version, size, fmt::format("{}.{}", cuda_version() / 1000, Machine::instance().at_load.driver));
}

NVML_EXPORT Status nvmlSystemGetCudaDriverVersion(int* version) { return give(version, cuda_version()); }
NVML_EXPORT Status nvmlSystemGetCudaDriverVersion_v2(int* version) { return nvmlSystemGetCudaDriverVersion(version); }

NVML_EXPORT Status nvmlDeviceGetCount_v2(unsigned* count) {
  Machine& machine = Machine::instance();
  const auto held = machine.visit();
  return machine.users == 0 ? Status::kUninitialized : give(count, machine.listed.size());
}

NVML_EXPORT Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  int place = kMostGpus;
  if (const auto held = Machine::instance().visit(); index < Machine::instance().listed.size())
    place = Machine::instance().listed[index];
  return give_handle(__func__, {place}, device);
}

NVML_EXPORT Status nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (uuid == nullptr) return Status::kInvalidArgument;
  return find_handle(__func__, device,
                     [&](const Card& card, std::optional<int> slot) { return card.settings.uuid(slot) == uuid; });
}

NVML_EXPORT Status nvmlDeviceGetHandleByPciBusId_v2(const char* id, Device* device) {
  if (id == nullptr) return Status::kInvalidArgument;
  return find_handle(__func__, device,
                     [&](const Card& card, std::optional<int> slot) { return !slot && bus_id(card) == id; });
}

NVML_EXPORT Status nvmlDeviceGetIndex(Device device, unsigned* index) {
  return on_device(__func__, device, [&](Target target) {
    const std::vector<int>& listed = Machine::instance().listed;
    return give(index, target.slot.value_or(std::ranges::find(listed, target.card.settings.index) - listed.begin()));
  });
}

NVML_EXPORT Status nvmlDeviceGetUUID(Device device, char* uuid, unsigned size) {
  return on_device(__func__, device,
                   [&](Target target) { return give_text(uuid, size, target.card.settings.uuid(target.slot)); });
}

NVML_EXPORT Status nvmlDeviceGetName(Device device, char* name, unsigned size) {
  return on_device(__func__, device, [&](Target target) {
    return give_text(name, size, fmt::format("Simulated {}{}", target.card.settings.name, target.slot ? " MIG" : ""));
  });
}

NVML_EXPORT Status nvmlDeviceGetMinorNumber(Device device, unsigned* minor) {
  return on_card(__func__, device, [&](const Card& card) { return give(minor, card.settings.minor); });
}

NVML_EXPORT Status nvmlDeviceGetPciInfo_v3(Device device, nvml::PciInfo* pci) {
  return on_card(__func__, device, [&](const Card& card) {
    nvml::PciInfo info{.bus = bus_of(card), .device_id = kNvidiaVendor};
    give_text(info.bus_id.data(), info.bus_id.size(), bus_id(card));
    give_text(info.legacy_bus_id.data(), info.legacy_bus_id.size(), bus_id(card).substr(4));
    return give(pci, info);
  });
}

NVML_EXPORT Status nvmlDeviceGetNumaNodeId(Device device, unsigned* node) {
  return on_card(__func__, device, [&](const Card& card) {
    return card.settings.numa_node ? give(node, card.settings.index + 1) : Status::kNotSupported;
  });
}

NVML_EXPORT Status nvmlDeviceGetComputeMode(Device device, nvml::Computing* mode) {
  return on_card(__func__, device, [&](const Card& card) { return give(mode, card.settings.compute_mode); });
}

NVML_EXPORT Status nvmlDeviceGetDisplayMode(Device device, nvml::Enabled* attached) {
  return on_card(__func__, device, [&](const Card& card) { return give(attached, card.settings.monitor); });
}

NVML_EXPORT Status nvmlDeviceGetDisplayActive(Device device, nvml::Enabled* active) {
  return on_card(__func__, device, [&](const Card& card) {
    const auto draws = [](const Declared& process) { return process.use.lists == kGraphicsList; };
    return give(active, !card.settings.headless && std::ranges::any_of(card.processes, draws));
  });
}

NVML_EXPORT Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return on_card(__func__, device, [&](const Card& card) {
    if (card.settings.mig.empty()) return Status::kNotSupported;
    give(pending, nvml::kMigEnabled);
    return give(current, nvml::kMigEnabled);
  });
}

NVML_EXPORT Status nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return on_card(__func__, device,
                 [&](const Card& card) { return give(count, card.settings.mig.empty() ? 0 : kMigSlots); });
}

NVML_EXPORT Status nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned index, Device* instance) {
  if (index >= kMigSlots) return Status::kInvalidArgument;
  return on_card(__func__, device, [&](const Card& card) {
    const auto slot = static_cast<int>(index);
    return card.settings.gpu_instance(slot) ? give(instance, handle_of({card.settings.index, slot}))
                                            : Status::kNotFound;
  });
}

NVML_EXPORT Status nvmlDeviceIsMigDeviceHandle(Device device, unsigned* is_mig) {
  return on_device(__func__, device, [&](Target target) { return give(is_mig, target.slot.has_value()); });
}

NVML_EXPORT Status nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device instance, Device* device) {
  return on_device(__func__, instance, [&](Target target) {
    return target.slot ? give(device, handle_of({target.card.settings.index})) : Status::kInvalidArgument;
  });
}

NVML_EXPORT Status nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  return on_device(__func__, device, [&](Target target) {
    return target.slot ? give(id, *target.gpu_instance()) : Status::kNotSupported;
  });
}

NVML_EXPORT Status nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  return on_device(__func__, device, [&](Target target) {
    return target.slot ? give(id, target.card.settings.compute_instance(*target.slot)) : Status::kNotSupported;
  });
}

}  // namespace gpuyard::sim
