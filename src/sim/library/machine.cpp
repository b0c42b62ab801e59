#include "sim/library/machine.h"

#include <fcntl.h>

#include <array>

#include "base/log.h"

namespace gpuyard::sim {
namespace {

constexpr int kHandlesPerCard = kMigSlots + 1;

/// Only the addresses matter.
std::array<char, std::size_t{kMostGpus} * kHandlesPerCard> handles;

void pass_time(Card& card, double seconds) {
  card.done.add(card.work(), seconds);
  card.joules += card.watts() * seconds;
  for (auto& [instance, done] : card.done_by_instance) done.add(card.work(instance), seconds);
}

}  // namespace

void Work::add(const Work& more, double times) {
  load += more.load * times;
  pcie_to_gpu += more.pcie_to_gpu * times;
  pcie_from_gpu += more.pcie_from_gpu * times;
  nvlink += more.nvlink * times;
}

bool Card::is_within(const Use& use, std::optional<int> gpu_instance) const {
  return !gpu_instance || settings.gpu_instance(use.mig_slot) == gpu_instance;
}

Work Card::work(std::optional<int> gpu_instance) const {
  Work sum;
  for (const auto& [pid, use] : processes) {
    if (is_within(use, gpu_instance)) sum.add({use.load_percent, use.pcie_to_gpu, use.pcie_from_gpu, use.nvlink});
  }
  sum.load = std::min(sum.load, 100.0);
  return sum;
}

Machine& Machine::instance() {
  static Machine& machine = *new Machine;  // Never destroyed: threads may still be inside at exit.
  return machine;
}

Machine::Machine() : refreshed(instant_now()) {
  if (folder_) at_load = parse_settings(read_settings(*folder_));
  init.status = Status::kDriverNotLoaded;
  refresh(refreshed);
}

std::unique_lock<std::mutex> Machine::visit() {
  std::unique_lock held{mutex_};
  if (const Instant now = instant_now(); now - refreshed >= kFreshFor) refresh(now);
  return held;
}

void Machine::refresh(Instant now) {
  const double seconds = to_seconds(now - std::exchange(refreshed, now));
  if (!folder_) return;
  if (std::string text = read_settings(*folder_); text != text_) {
    apply(parse_settings(text));
    text_ = std::move(text);
  }
  if (!declarations_) declarations_ = open_declarations(*folder_, O_RDONLY);
  for (Card& card : cards) card.processes.clear();
  for (const Declared& process : read_declarations(declarations_.get())) {
    const auto index = static_cast<std::size_t>(process.use.gpu);
    if (index < cards.size()) cards[index].processes.push_back(process);
  }
  // What is declared now is taken to have held since the last look, so counters agree with the gauges beside them.
  for (Card& card : cards) pass_time(card, seconds);
}

void Machine::apply(Settings settings) {
  for (const std::string& complaint : settings.complaints) say("{}", complaint);
  init = settings.init;
  cards.resize(settings.gpus.size());
  listed.clear();
  for (GpuSettings& gpu : settings.gpus) {
    if (!is_walled_off(folder_.value_or(""), gpu)) listed.push_back(gpu.index);
    Card& card = cards[static_cast<std::size_t>(gpu.index)];
    if (gpu.energy_resets != card.settings.energy_resets) card.joules = 0;
    for (const auto& instance : gpu.mig) {
      if (instance) card.done_by_instance.try_emplace(*instance);
    }
    card.settings = std::move(gpu);
  }
}

Device handle_of(Place place) {
  if (place.index < 0 || place.index >= kMostGpus) return nullptr;
  const int number = place.index * kHandlesPerCard + place.slot.value_or(-1) + 1;
  return reinterpret_cast<Device>(&handles[static_cast<std::size_t>(number)]);
}

std::optional<Place> place_of(Device device) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(device) - reinterpret_cast<std::uintptr_t>(&handles);
  if (offset >= handles.size()) return std::nullopt;
  Place place{.index = static_cast<int>(offset) / kHandlesPerCard};
  if (const int slot = static_cast<int>(offset) % kHandlesPerCard - 1; slot >= 0) place.slot = slot;
  return place;
}

std::optional<Status> obstacle(const Machine& machine, std::string_view call, std::optional<Place> place) {
  if (machine.users == 0) return Status::kUninitialized;
  if (!place || static_cast<std::size_t>(place->index) >= machine.cards.size()) return Status::kInvalidArgument;
  const GpuSettings& gpu = machine.cards[static_cast<std::size_t>(place->index)].settings;
  if (gpu.state.hung) return std::nullopt;
  if (gpu.state.status != Status::kSuccess) return gpu.state.status;
  if (std::ranges::count(gpu.forbidden_slots, place->slot) > 0) return Status::kNoPermission;
  if (place->slot) return gpu.gpu_instance(place->slot) ? Status::kSuccess : Status::kInvalidArgument;
  const auto error = std::ranges::find_if(gpu.errors, [&](const auto& entry) { return call.starts_with(entry.first); });
  return error == gpu.errors.end() ? Status::kSuccess : error->second;
}

Status give_text(char* buffer, unsigned size, std::string_view text) {
  if (buffer == nullptr) return Status::kInvalidArgument;
  if (text.size() >= size) return Status::kInsufficientSize;
  buffer[text.copy(buffer, text.size())] = '\0';
  return Status::kSuccess;
}

}  // namespace gpuyard::sim
