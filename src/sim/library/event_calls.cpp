// Xid events: each code added to a GPU's `xids` setting is one event.

#include "sim/library/machine.h"

struct gpuyard::nvml::OpaqueEventSet {
  std::map<std::size_t, std::size_t> delivered;  // For each registered card, how many of its Xids are past.
};

namespace gpuyard::sim {
namespace {

using nvml::EventSet;

using Delivered = std::map<std::size_t, std::size_t>;

/// For the cards whose events go to whichever set asks first.
Delivered& delivered_to_any_set() {
  static Delivered& delivered = *new Delivered;  // Never destroyed, like the machine that guards it.
  return delivered;
}

std::optional<nvml::Event> next_event(const Machine& machine, Delivered& cards) {
  for (auto& [index, delivered] : cards) {
    if (index >= machine.cards.size()) continue;
    const GpuSettings& gpu = machine.cards[index].settings;
    delivered = std::min(delivered, gpu.xids.size());
    if (delivered == gpu.xids.size()) continue;
    const XidSetting& xid = gpu.xids[delivered++];
    return nvml::Event{.device = handle_of({gpu.index}),
                       .type = nvml::kXidEvents,
                       .data = static_cast<Counter>(xid.code),
                       .gpu_instance = xid.gpu_instance,
                       .compute_instance = nvml::kNoInstance};
  }
  return std::nullopt;
}

}  // namespace

NVML_EXPORT Status nvmlEventSetCreate(EventSet* set) {
  return set == nullptr ? Status::kInvalidArgument : give(set, new nvml::OpaqueEventSet);
}

NVML_EXPORT Status nvmlEventSetFree(EventSet set) {
  delete set;
  return Status::kSuccess;
}

NVML_EXPORT Status nvmlDeviceGetSupportedEventTypes(Device device, Counter* types) {
  return on_card(__func__, device, [&](const Card&) { return give(types, nvml::kXidEvents); });
}

NVML_EXPORT Status nvmlDeviceRegisterEvents(Device device, Counter types, EventSet set) {
  if (set == nullptr) return Status::kInvalidArgument;
  return on_card(__func__, device, [&](const Card& card) {
    if (types != nvml::kXidEvents) return Status::kNotSupported;
    Delivered& cards = card.settings.events_to_any_set ? delivered_to_any_set() : set->delivered;
    cards.try_emplace(static_cast<std::size_t>(card.settings.index), card.settings.xids.size());
    return Status::kSuccess;
  });
}

NVML_EXPORT Status nvmlEventSetWait_v2(EventSet set, nvml::Event* event, unsigned milliseconds) {
  if (set == nullptr) return Status::kInvalidArgument;
  const Instant deadline = instant_now() + std::chrono::milliseconds{milliseconds};
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    const auto held = Machine::instance().visit();
    for (Delivered* cards : {&set->delivered, &delivered_to_any_set()}) {
      if (const auto next = next_event(Machine::instance(), *cards)) return give(event, *next);
    }
    if (instant_now() >= deadline) return Status::kTimeout;
  }
}

}  // namespace gpuyard::sim
