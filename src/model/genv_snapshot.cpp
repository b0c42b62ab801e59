#include "model/genv_snapshot.h"

#include <set>

#include "base/text.h"

namespace gpuyard {
namespace {

struct GenvUnit {
  std::string_view suffix;
  std::uint64_t bytes;
};

constexpr auto kGenvUnits = std::to_array<GenvUnit>({{"gi", 1U << 30U},
                                                     {"g", 1'000'000'000},
                                                     {"mi", 1U << 20U},
                                                     {"m", 1'000'000},
                                                     {"ki", 1U << 10U},
                                                     {"k", 1'000},
                                                     {"b", 1}});

std::string in_genv_units(Bytes size) {
  const auto* const unit = std::ranges::find_if(kGenvUnits, [&](GenvUnit one) { return size.count % one.bytes == 0; });
  return fmt::format("{}{}", size.count / unit->bytes, unit->suffix);
}

using EidsByJob = std::map<std::string, std::string>;

EidsByJob distinct_eids(std::span<const EnvironmentStatus> environments) {
  EidsByJob eids;
  std::set<std::string> taken;
  for (const EnvironmentStatus& environment : environments) {
    if (taken.insert(environment.eid).second) eids[environment.id] = environment.eid;
  }
  for (const EnvironmentStatus& environment : environments) {
    if (eids.contains(environment.id)) continue;
    std::string eid = environment.id;
    while (!taken.insert(eid).second) eid += '_';
    eids[environment.id] = eid;
  }
  return eids;
}

GenvEnvironment in_genv_terms(const EnvironmentStatus& environment, const std::string& eid) {
  EnvironmentConfig config = environment.config;
  if (config.gpu_memory) config.gpu_memory = genv_size_text(*config.gpu_memory);
  return {eid,    environment.uid,     environment.created,   user_name(environment),
          config, environment.holders, environment.kernel_ids};
}

std::optional<std::string> share_of_card(const EnvironmentStatus& environment, const Attachment& held,
                                         const NodeStatus& node) {
  if (environment.config.gpu_memory) return genv_size_text(*environment.config.gpu_memory);
  const auto gpu = std::ranges::find(node.gpus, held.uuid, &GpuStatus::uuid);
  if (!held.mig_slot || gpu == node.gpus.end() || !gpu->memory_total) return std::nullopt;
  return in_genv_units(*gpu->memory_total);
}

std::vector<GenvDevice> genv_devices(const Sharing& sharing, const EidsByJob& eids) {
  std::map<int, GenvDevice> cards;
  for (const GpuStatus& gpu : sharing.node.gpus) {
    if (!gpu.mig_slot) cards[gpu.index].total_memory = gpu.memory_total;
  }
  for (const EnvironmentStatus& environment : sharing.environments) {
    for (const Attachment& held : environment.gpus) {
      cards[held.index].attachments.push_back(
          {eids.at(environment.id), share_of_card(environment, held, sharing.node), held.since});
    }
  }
  std::vector<GenvDevice> devices;
  for (auto& [index, card] : cards) {
    card.index = index;
    std::ranges::stable_sort(card.attachments, {}, &GenvAttachment::time);
    devices.push_back(std::move(card));
  }
  return devices;
}

std::vector<GenvProcess> genv_processes(const NodeStatus& node, const EidsByJob& eids) {
  std::map<Pid, GenvProcess> by_pid;
  for (const GpuStatus& gpu : node.gpus) {
    for (const GpuUse& use : gpu.processes) {
      if (use.is_service) continue;
      GenvProcess& process = by_pid[use.process.pid];
      process.pid = use.process.pid;
      if (const auto eid = eids.find(use.job_id.value_or("")); eid != eids.end()) process.eid = eid->second;
      // One entry for a card, even if both it and a MIG instance list the process.
      if (std::ranges::count(process.used_gpu_memory, gpu.index, &GenvProcess::Use::index) == 0)
        process.used_gpu_memory.push_back({gpu.index, use.memory});
    }
  }
  std::vector<GenvProcess> processes;
  processes.reserve(by_pid.size());
  for (auto& [pid, process] : by_pid) processes.push_back(std::move(process));
  return processes;
}

}  // namespace

GenvSnapshot genv_snapshot(const Sharing& sharing) {
  const EidsByJob eids = distinct_eids(sharing.environments);
  GenvSnapshot snapshot{.processes = genv_processes(sharing.node, eids), .devices = genv_devices(sharing, eids)};
  for (const EnvironmentStatus& environment : sharing.environments)
    snapshot.envs.push_back(in_genv_terms(environment, eids.at(environment.id)));
  return snapshot;
}

std::string genv_size_text(const std::string& typed) {
  const std::size_t digits = typed.find_first_not_of("0123456789");
  if (digits == std::string::npos || std::ranges::count(kGenvUnits, typed.substr(digits), &GenvUnit::suffix) > 0)
    return typed;
  const auto size = parse_size(typed);
  return size ? in_genv_units(*size) : typed;
}

std::optional<std::string> user_name(const EnvironmentStatus& environment) {
  return environment.user == std::to_string(raw(environment.uid)) ? std::nullopt : unless_empty(environment.user);
}

}  // namespace gpuyard
