#include "metrics/genv_families.h"

#include <set>

#include "metrics/family.h"
#include "model/genv_snapshot.h"

namespace gpuyard {
namespace {

/// What a machine, an environment or a user has.
struct GenvTally {
  Labels labels;
  std::size_t environments = 0;
  std::size_t users = 0;
  std::set<int> cards;
  std::optional<std::size_t> processes;  // Absent while their GPUs cannot be read.
};

struct GenvPresence {
  Labels labels;
  bool installed = false;
};

struct GenvCard {
  Labels labels;
  const GpuStatus& gpu;
};

struct GenvGpuProcess {
  Labels labels;
  const GenvProcess& process;
};

Value genv_count(std::size_t count) { return static_cast<double>(count); }
Value tallied_environments(const GenvTally& tally) { return genv_count(tally.environments); }
Value tallied_cards(const GenvTally& tally) { return genv_count(tally.cards.size()); }
Value tallied_processes(const GenvTally& tally) { return as_value(tally.processes); }

constexpr auto kGenvPresenceFamilies = std::to_array<Family<GenvPresence>>({
    {"genv_is_installed", "0 for a host of a pool that has neither gpuyard nor Genv.",
     [](const GenvPresence& one) { return Value{one.installed ? 1 : 0}; }},
});

constexpr auto kGenvMachineFamilies = std::to_array<Family<GenvTally>>({
    {"genv_environments_total", "Live environments.", tallied_environments},
    {"genv_processes_total", "Processes on GPUs.", tallied_processes},
    {"genv_attached_devices_total", "Cards that an environment has booked, whole or in part.", tallied_cards},
    {"genv_users_total", "Users who have an environment.",
     [](const GenvTally& tally) { return genv_count(tally.users); }},
});

constexpr auto kGenvCardFamilies = std::to_array<Family<GenvCard>>({
    {"genv_device_temperature", "In degrees Celsius.",
     [](const GenvCard& card) { return card.gpu.temperature_celsius; }},
    {"genv_device_utilization", "Load, from 0 to 100.",
     [](const GenvCard& card) { return card.gpu.utilization_percent; }},
    {"genv_device_memory_used_bytes", "Memory in use.",
     [](const GenvCard& card) { return real(card.gpu.memory_used); }},
    {"genv_device_memory_total_bytes", "The card's memory.",
     [](const GenvCard& card) { return real(card.gpu.memory_total); }},
});

constexpr auto kGenvEnvironmentFamilies = std::to_array<Family<GenvTally>>({
    {"genv_environment_processes_total", "The environment's processes on GPUs.", tallied_processes},
    {"genv_environment_attached_devices_total", "Cards that the environment has booked.", tallied_cards},
});

constexpr auto kGenvProcessFamilies = std::to_array<Family<GenvGpuProcess>>({
    {"genv_process_devices_total", "Cards that the process is on.",
     [](const GenvGpuProcess& one) { return genv_count(one.process.used_gpu_memory.size()); }},
    {"genv_process_used_gpu_memory_bytes", "The process's memory on one card.", "device",
     [](const GenvGpuProcess& one, Samples samples) {
       for (const GenvProcess::Use& use : one.process.used_gpu_memory)
         samples.add(Labels{}.add("device", std::to_string(use.index)), real(use.gpu_memory));
     }},
});

constexpr auto kGenvOwnerFamilies = std::to_array<Family<GenvTally>>({
    {"genv_user_environments_total", "The user's live environments.", tallied_environments},
    {"genv_user_processes_total", "Processes of the user's environments on GPUs.", tallied_processes},
    {"genv_user_attached_devices_total", "Cards that the user has booked.", tallied_cards},
});

bool hides_processes(const GpuStatus& gpu) {
  const auto hides = [](BlindSpot spot) { return spot == BlindSpot::kPids || spot == BlindSpot::kProcessList; };
  return !gpu.age || std::ranges::any_of(gpu.blind_spots, hides);
}

std::optional<std::size_t> no_processes_yet(const NodeStatus& node) {
  const bool blind = std::ranges::all_of(node.gpus, hides_processes);
  return blind ? std::nullopt : std::optional<std::size_t>{0};
}

GenvTally tally_environment(Labels labels, const std::string& eid, const GenvSnapshot& snapshot,
                            const NodeStatus& node) {
  GenvTally tally{.labels = labels.add("eid", eid), .environments = 1, .processes = no_processes_yet(node)};
  for (const GenvDevice& device : snapshot.devices) {
    if (std::ranges::count(device.attachments, eid, &GenvAttachment::eid) > 0) tally.cards.insert(device.index);
  }
  if (std::ranges::any_of(
          node.gpus, [&](const GpuStatus& gpu) { return hides_processes(gpu) && tally.cards.contains(gpu.index); }))
    tally.processes.reset();
  if (tally.processes) tally.processes = std::ranges::count(snapshot.processes, eid, &GenvProcess::eid);
  return tally;
}

void add_to_tally(GenvTally& sum, const GenvTally& part) {
  sum.environments += part.environments;
  sum.cards.insert(part.cards.begin(), part.cards.end());
  sum.processes = sum.processes && part.processes ? std::optional{*sum.processes + *part.processes} : std::nullopt;
}

struct GenvSubjects {
  std::vector<GenvPresence> presences;
  std::vector<Labels> simulated;
  std::vector<GenvTally> machines;
  std::vector<GenvCard> cards;
  std::vector<GenvTally> environments;
  std::vector<GenvGpuProcess> processes;
  std::vector<GenvTally> owners;

  void add(const GenvMachine& machine) {
    Labels labels;
    if (machine.hostname) labels.add("hostname", *machine.hostname);
    presences.push_back({labels, machine.snapshot.has_value()});
    if (machine.node.driver.simulated) simulated.push_back(labels);
    for (const GpuStatus& gpu : machine.node.gpus) {
      if (!gpu.mig_slot) cards.push_back({Labels{labels}.add("index", std::to_string(gpu.index)), gpu});
    }
    if (machine.snapshot) add_use(labels, *machine.snapshot, machine.node);
  }

  void add_use(const Labels& labels, const GenvSnapshot& snapshot, const NodeStatus& node) {
    GenvTally& machine = machines.emplace_back(GenvTally{.labels = labels});
    std::map<std::string, GenvTally> by_owner;
    for (const GenvEnvironment& environment : snapshot.envs) {
      const GenvTally& tally = environments.emplace_back(tally_environment(labels, environment.eid, snapshot, node));
      const std::string owner = environment.username.value_or(std::to_string(raw(environment.uid)));
      by_owner.try_emplace(owner, GenvTally{.labels = Labels{labels}.add("username", owner), .processes = 0});
      add_to_tally(by_owner.at(owner), tally);
      add_to_tally(machine, tally);
    }
    machine.users = by_owner.size();
    machine.processes = no_processes_yet(node) ? std::optional{snapshot.processes.size()} : std::nullopt;
    for (auto& [owner, tally] : by_owner) owners.push_back(std::move(tally));
    for (const GenvProcess& process : snapshot.processes)
      processes.push_back(
          {Labels{labels}.add("eid", process.eid.value_or("")).add("pid", std::to_string(raw(process.pid))), process});
  }
};

}  // namespace

std::string genv_metrics_page(const Sharing& sharing) {
  const GenvMachine machine{.snapshot = genv_snapshot(sharing), .node = sharing.node};
  return genv_metrics_page(std::span{&machine, 1});
}

std::string genv_metrics_page(std::span<const GenvMachine> machines) {
  GenvSubjects subjects;
  for (const GenvMachine& machine : machines) subjects.add(machine);
  Exposition page{{}, Exposition::Types::kAllGauges};
  write_families(kGenvPresenceFamilies, subjects.presences, page);
  write_families(kGenvMachineFamilies, subjects.machines, page);
  write_families(kGenvCardFamilies, subjects.cards, page);
  write_families(kGenvEnvironmentFamilies, subjects.environments, page);
  write_families(kGenvProcessFamilies, subjects.processes, page);
  write_families(kGenvOwnerFamilies, subjects.owners, page);
  if (!subjects.simulated.empty()) page.begin_family("genv_gpus_simulated", "Present only if the GPUs are simulated.");
  for (const Labels& labels : subjects.simulated) page.add(labels, {}, 1);
  return page.take_text();
}

}  // namespace gpuyard
