#include "probe/nvml/card.h"

#include <algorithm>

#include "base/file.h"
#include "probe/nvml/gauges.h"
#include "probe/nvml/processes.h"

namespace gpuyard::nvml {
namespace {

constexpr int kRoundsOfErrorsToFail = 3;
constexpr int kMostXidsInARound = 256;
constexpr unsigned kMostMigSlots = 64;
/// The driver samples a process's load as seldom as this, so a shorter window would miss busy ones.
constexpr Duration kShortestLoadWindow = 1s;

/// A MIG card tells no load of its own, and on some models nor do its instances, so traffic counts too.
bool is_under_load(const Gpu& gpu) {
  constexpr double kLoadPercent = 50;
  constexpr double kBytesPerSecond = 500e6;
  const GpuReading& reading = *gpu.reading;
  return reading.utilization_percent.value_or(0) >= kLoadPercent ||
         reading.pcie.to_gpu.value_or(0) + reading.pcie.from_gpu.value_or(0) >= kBytesPerSecond;
}

/// Each is a folder `giN/ciM`.
int count_instances_in(const std::string& folder) {
  int count = 0;
  for (const std::string& gpu_instance : list_folder(folder)) {
    for (const std::string& name : list_folder(fmt::format("{}/{}", folder, gpu_instance)))
      count += name.starts_with("ci") ? 1 : 0;
  }
  return count;
}

std::string problem_text(Status status) {
  switch (status) {
    case Status::kGpuIsLost:
      return "it is lost, as when it has fallen off the bus; see dmesg, and reboot";
    case Status::kResetRequired:
      return "it needs a reset; stop the daemon and run nvidia-smi --gpu-reset as root, or reboot";
    case Status::kNoPermission:
      return "no permission to use it; check the owner and mode of /dev/nvidia*, and the daemon's cgroup";
    case Status::kOperatingSystem:
      return "it is blocked by a cgroup; allow the daemon the devices /dev/nvidia*";
    default:
      return fmt::format("it answers only with NVML error {}; see nvidia-smi and dmesg", raw(status));
  }
}

Round failed_round(const GpuIdentity& card, Status status) {
  return {.gpus = {{.identity = card,
                    .health = is_refusal(status) ? GpuHealth::kForbidden : GpuHealth::kLost,
                    .problem = problem_text(status)}}};
}

/// As sysfs writes it: NVML's has a domain of eight digits, and upper case.
std::string sysfs_bus_id(PciInfo pci) {
  pci.bus_id.back() = '\0';
  std::string id = lower_case(valid_utf8(pci.bus_id.data()));
  while (id.starts_with('0') && id.find(':') > 4) id.erase(0, 1);
  return id;
}

void add_activity(const GpmActivity& activity, GpuReading& reading) {
  reading.sm_activity_percent = activity.sm_percent;
  reading.tensor_activity_percent = activity.tensor_percent;
  reading.dram_activity_percent = activity.dram_percent;
  reading.pcie = activity.pcie;
}

}  // namespace

Card::Card(const Library& library, int index, Surroundings& surroundings)
    : library_(library),
      surroundings_(surroundings),
      pid_check_(surroundings.translation, surroundings.driver_files),
      identity_{.index = index} {}

Card::~Card() {
  if (events_ != nullptr) library_.free_events(events_);
}

std::optional<GpuIdentity> Card::attach() {
  if (!failure_) return std::nullopt;
  if (const Status status = identify(); status != Status::kSuccess) {
    failure_ = status;
    return std::nullopt;
  }
  failure_.reset();
  return identity_;
}

Status Card::identify() {
  Device device = nullptr;
  Status status = library_.device(static_cast<unsigned>(identity_.index), &device);
  if (status != Status::kSuccess) return status;
  std::string uuid;
  status = read_text(uuid, library_.uuid, device);
  if (status != Status::kSuccess && status != Status::kNotSupported && !is_too_new(status)) return status;
  if (uuid.empty()) uuid = fmt::format("index-{}", identity_.index);  // Everything else needs some key.

  if (device != device_ || uuid != identity_.uuid) {
    if (events_ != nullptr) library_.free_events(std::exchange(events_, nullptr));
    identity_ = {.uuid = std::move(uuid), .index = identity_.index};
    device_ = device;
    is_numa_node_ = false;
    surroundings_.names.add(device_, identity_.uuid);
  }
  read_text(identity_.name, library_.name, device_);
  if (unsigned minor = 0; library_.minor_number(device_, &minor) == Status::kSuccess) identity_.minor = minor;
  if (PciInfo pci{}; library_.pci(device_, &pci) == Status::kSuccess) identity_.bus_id = sysfs_bus_id(pci);
  if (unsigned node = 0; library_.numa_node(device_, &node) == Status::kSuccess) is_numa_node_ = true;
  nvlink_.reset();
  gpm_.reset();
  instance_gpm_.clear();
  return Status::kSuccess;
}

// A set for each card, emptied in each round, needs no thread of its own, and one hung card cannot hold up another's.
void Card::subscribe_to_xids() {
  EventSet events = nullptr;
  if (events_ != nullptr || library_.create_events(&events) != Status::kSuccess) return;
  if (library_.register_events(device_, kXidEvents, events) == Status::kSuccess) {
    events_ = events;
  } else {
    library_.free_events(events);
  }
}

std::vector<Xid> Card::take_xids() {
  std::vector<Xid> xids;
  for (int taken = 0; events_ != nullptr && taken < kMostXidsInARound; ++taken) {
    Event event{.gpu_instance = kNoInstance};
    if (library_.next_event(events_, &event, 0) != Status::kSuccess) break;
    if (event.type != kXidEvents) continue;
    // NVIDIA's mock library gives any card's event to whichever set asks first.
    xids.push_back({.card_uuid = surroundings_.names.uuid_of(event.device).value_or(identity_.uuid),
                    .code = static_cast<int>(event.data)});
    if (event.gpu_instance != kNoInstance) xids.back().gpu_instance = event.gpu_instance;
  }
  if (!xids.empty() && hardware_) hardware_->look_again();
  return xids;
}

Round Card::read() {
  if (failure_) return failed_round(identity_, *failure_);
  if (!nvlink_) {  // The first round since it was attached.
    subscribe_to_xids();
    nvlink_.emplace(library_, device_);
    hardware_.emplace(library_, device_);
    if (has_gpm(library_, device_)) gpm_.emplace(library_, std::nullopt);
  }
  pid_check_.begin_round();
  Answers answers;
  unsigned mode = 0;
  unsigned pending_mode = 0;
  const Status status = library_.mig_mode(device_, &mode, &pending_mode);
  if (answers.ok(status) || status == Status::kNotSupported) identity_.partitioned = mode == kMigEnabled;

  GpuReading reading = read_card(answers);
  Round round;
  round.gpus.push_back({.identity = identity_, .reading = std::move(reading)});
  int unreadable_instances = 0;
  if (identity_.partitioned) {
    // Without privilege the card refuses most questions, though its instances answer.
    if (answers.error == Status::kNoPermission) answers.error.reset();
    unreadable_instances = read_instances(answers, round.gpus);
  }
  failure_ = judge(answers);
  if (failure_) return failed_round(identity_, *failure_);
  HardwareReading& hardware = round.gpus.front().reading->hardware;
  // A GPU that shares the machine's RAM gives figures of a link that its data does not cross.
  const bool has_link = identity_.memory_kind != MemoryKind::kUnified;
  hardware = hardware_->read(has_link && std::ranges::any_of(round.gpus, is_under_load));
  if (!has_link) hardware.max_link_width = hardware.max_link_generation = std::nullopt;
  hardware.unreadable_instances = unreadable_instances;
  round.erring = answers.error && !is_refusal(*answers.error);
  return round;
}

std::optional<Status> Card::judge(const Answers& answers) {
  if (answers.loss) return answers.loss;
  if (answers.alive || !answers.error) {
    rounds_of_errors_ = 0;
    return std::nullopt;
  }
  rounds_of_errors_ = std::min(rounds_of_errors_ + 1, kRoundsOfErrorsToFail);
  return is_refusal(*answers.error) || rounds_of_errors_ == kRoundsOfErrorsToFail ? answers.error : std::nullopt;
}

void Card::read_processes(Device device, Answers& answers, GpuReading& reading) {
  const WallTime since = wall_now() - std::max(surroundings_.interval, kShortestLoadWindow);
  auto found = ask_for_processes(library_, device, since, answers);
  if (!found) return;
  for (ListedProcess& process : found->listed) pid_check_.examine(process);
  // Pages that Linux has kept are no sign of a process that the lists hide.
  const std::optional<Bytes> used = reading.memory_used;
  if (is_numa_node_ && reading.utilization_percent.value_or(0) == 0) reading.memory_used.reset();
  set_processes(*found, surroundings_.translation, reading);
  reading.memory_used = used;
}

GpuReading Card::read_card(Answers& answers) {
  GpuReading reading{.taken = instant_now()};
  const bool has_memory = read_memory(library_, device_, answers, reading);
  if (!has_memory && !identity_.partitioned) {
    identity_.memory_kind = MemoryKind::kUnified;
  } else if (reading.memory_total || !has_memory) {
    identity_.memory_kind = is_numa_node_ ? MemoryKind::kCoherent : MemoryKind::kOwn;
  }
  const bool is_unified = identity_.memory_kind == MemoryKind::kUnified;
  read_gauges(library_, device_, answers, reading);
  read_processes(device_, answers, reading);
  // Only now, since the machine's RAM in use is no sign of a process on the GPU.
  if (is_unified) read_unified_memory(reading);
  nvlink_->read(reading);
  if (gpm_) {
    const GpmActivity& activity = gpm_->read(device_);
    add_activity(activity, reading);
    if (nvlink_->has_links() && !reading.nvlink.to_gpu) reading.nvlink = activity.nvlink;
  }
  if (is_unified) {
    reading.pcie = {};  // Its data crosses no PCIe link, whatever the driver says.
  } else if (!reading.pcie.to_gpu || !reading.pcie.from_gpu) {
    reading.pcie = measure_pcie(library_, device_, answers);
  }
  return reading;
}

// Handles die or are reused when instances change, so they are looked up anew in each round.
int Card::read_instances(Answers& answers, std::vector<Gpu>& gpus) {
  unsigned slots = 0;
  if (!answers.vital(library_.mig_slots(device_, &slots))) slots = 0;
  int existing = 0;
  std::map<int, GpmActivity> activities;
  for (unsigned slot = 0; slot < std::min(slots, kMostMigSlots); ++slot) {
    Device instance = nullptr;
    const Status status = library_.mig_device(device_, slot, &instance);
    existing += status == Status::kSuccess || is_refusal(status) || status == Status::kUnknown ? 1 : 0;
    if (!answers.ok(status)) continue;
    auto identity = identify_instance(instance, static_cast<int>(slot), answers);
    if (!identity) continue;
    GpuReading reading{.taken = instant_now()};
    // Memory comes second: it may be a neighbouring instance's, so it is no sign of a process that the list hides.
    read_processes(instance, answers, reading);
    read_memory(library_, instance, answers, reading);
    if (gpm_) {
      const int number = identity->mig->gpu_instance;
      const auto [activity, is_new] = activities.try_emplace(number);
      if (is_new) activity->second = instance_gpm_.try_emplace(number, library_, number).first->second.read(device_);
      add_activity(activity->second, reading);
      reading.utilization_percent = activity->second.graphics_percent;
    }
    gpus.push_back({.identity = std::move(*identity), .reading = std::move(reading)});
  }
  std::erase_if(instance_gpm_, [&](const auto& entry) { return !activities.contains(entry.first); });
  // NVML may call a slot empty if it cannot open the instance's device file.
  if (identity_.minor && !surroundings_.capabilities.empty())
    existing = std::max(existing,
                        count_instances_in(fmt::format("{}/gpu{}/mig", surroundings_.capabilities, *identity_.minor)));
  return std::max(0, existing - static_cast<int>(gpus.size() - 1));
}

std::optional<GpuIdentity> Card::identify_instance(Device instance, int slot, Answers& answers) const {
  GpuIdentity identity{.index = identity_.index, .minor = identity_.minor, .bus_id = identity_.bus_id};
  if (is_numa_node_) identity.memory_kind = MemoryKind::kCoherent;
  if (!answers.ok(read_text(identity.uuid, library_.uuid, instance))) return std::nullopt;
  if (read_text(identity.name, library_.name, instance) != Status::kSuccess) identity.name = identity_.name;
  auto gpu_instance = static_cast<unsigned>(slot);  // Shared with no other, unless the driver says so.
  unsigned compute_instance = 0;
  answers.ok(library_.gpu_instance(instance, &gpu_instance));
  answers.ok(library_.compute_instance(instance, &compute_instance));
  identity.mig = {.parent_uuid = identity_.uuid,
                  .slot = slot,
                  .gpu_instance = static_cast<int>(gpu_instance),
                  .compute_instance = static_cast<int>(compute_instance)};
  return identity;
}

}  // namespace gpuyard::nvml
