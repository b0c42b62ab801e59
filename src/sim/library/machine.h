#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/time.h"
#include "sim/declarations.h"
#include "sim/settings.h"

#define NVML_EXPORT extern "C" __attribute__((visibility("default")))

namespace gpuyard::sim {

using nvml::Counter;
using nvml::Device;
using nvml::Status;

constexpr Duration kFreshFor = 5ms;
constexpr Duration kPollPeriod = 20ms;
constexpr double kIdleWatts = 30;
constexpr double kLimitWatts = 300;

/// What is being done on a card or GPU instance: per second, or summed over time.
struct Work {
  double load = 0;  // Percent.
  double pcie_to_gpu = 0;
  double pcie_from_gpu = 0;
  double nvlink = 0;

  void add(const Work& more, double times = 1);
};

struct Card {
  GpuSettings settings;
  std::vector<Declared> processes;
  Work done;
  std::map<int, Work> done_by_instance;
  double joules = 0;

  /// Whether a process is on that GPU instance. With none named, every process is.
  [[nodiscard]] bool is_within(const Use& use, std::optional<int> gpu_instance) const;
  [[nodiscard]] Work work(std::optional<int> gpu_instance = std::nullopt) const;
  [[nodiscard]] double watts() const { return kIdleWatts + (kLimitWatts - kIdleWatts) * work().load / 100; }
};

/// The state behind every call. Its files are read again at a call, unless that was done within kFreshFor.
class Machine {
 public:
  static Machine& instance();

  /// Holds the machine, up to date.
  std::unique_lock<std::mutex> visit();

  /// As it was when the library was loaded.
  Settings at_load;
  Condition init;
  int users = 0;
  Instant refreshed;
  std::vector<Card> cards;
  std::vector<int> listed;  // The cards that this process may open, which the driver counts from 0 again.

 private:
  Machine();
  void refresh(Instant now);
  void apply(Settings settings);

  std::mutex mutex_;
  std::optional<std::string> folder_ = simulation_folder();
  std::optional<std::string> text_;
  UniqueFd declarations_;
};

/// A card, or the MIG instance in one of its slots.
struct Place {
  int index = 0;
  std::optional<int> slot;
};

Device handle_of(Place place);
std::optional<Place> place_of(Device device);

struct Target {
  const Card& card;
  std::optional<int> slot;

  [[nodiscard]] std::optional<int> gpu_instance() const { return card.settings.gpu_instance(slot); }
  [[nodiscard]] bool has_mig() const { return !card.settings.mig.empty(); }
};

/// The status that the function `call` gives in place of an answer, if any. Nothing while the card hangs.
std::optional<Status> obstacle(const Machine& machine, std::string_view call, std::optional<Place> place);

/// Runs `answer(Target)` with the machine held, if the device is in a state to answer.
Status on_device(std::string_view call, Device device, const auto& answer) {
  Machine& machine = Machine::instance();
  const auto place = place_of(device);
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    const auto held = machine.visit();
    const auto status = obstacle(machine, call, place);
    if (!status) continue;
    if (status != Status::kSuccess) return *status;
    return answer(Target{machine.cards[static_cast<std::size_t>(place->index)], place->slot});
  }
}

/// For what only a whole card has.
Status on_card(std::string_view call, Device device, const auto& answer) {
  return on_device(call, device,
                   [&](Target target) { return target.slot ? Status::kNotSupported : answer(target.card); });
}

template <class Value>
Status give(Value* place, auto value) {
  if (place == nullptr) return Status::kInvalidArgument;
  *place = static_cast<Value>(value);
  return Status::kSuccess;
}

Status give_text(char* buffer, unsigned size, std::string_view text);

}  // namespace gpuyard::sim
