#include "jobs/membership.h"

#include <map>
#include <unordered_set>

namespace gpuyard {
namespace {

// Bounds the cost of a process tree that is one long chain.
constexpr int kMostGenerations = 256;

class Lineage {
 public:
  Lineage(const Processes& processes, std::span<const Claim> claims, const Members& before)
      : processes_(processes), before_(before) {
    for (const Claim& claim : claims) {
      by_key_[claim.job] = &claim;
      by_id_[claim.id] = &claim;
      for (const Holder& holder : claim.holders) holders_[holder.process.pid] = {&holder, &claim};
      for (const ProcessId leaver : claim.leavers) left_.emplace(leaver, &claim);
    }
  }

  [[nodiscard]] const Claim* claim_on(const Process& process) const {
    const Claim* inherited = nullptr;
    const Process* child = nullptr;
    const Process* ancestor = &process;
    std::vector<const Claim*> barred;
    const auto is_open = [&](const Claim* claim) { return std::ranges::count(barred, claim) == 0; };
    for (int generation = 0; ancestor != nullptr && generation < kMostGenerations; ++generation) {
      for (auto [left, end] = left_.equal_range(ancestor->id); left != end; ++left) barred.push_back(left->second);
      const auto held = holders_.find(ancestor->id.pid);
      if (held != holders_.end() && held->second.holder->process == ancestor->id) {
        const auto [holder, claim] = held->second;
        const bool born_inside = child == nullptr || child->id.start_ticks >= holder->since_ticks;
        if (born_inside && claim->owner == process.uid && is_open(claim)) return claim;
      } else if (inherited == nullptr) {
        if (const Claim* claim = named_or_earlier(*ancestor, process.uid); is_open(claim)) inherited = claim;
      }
      child = ancestor;
      ancestor = parent_of(*child);
    }
    return inherited;
  }

 private:
  struct Held {
    const Holder* holder;
    const Claim* claim;
  };

  [[nodiscard]] const Process* parent_of(const Process& child) const {
    const auto found = processes_.find(child.parent);
    // A younger process has the PID of a parent that is gone.
    return found == processes_.end() || found->second.id.start_ticks > child.id.start_ticks ? nullptr : &found->second;
  }

  [[nodiscard]] const Claim* named_or_earlier(const Process& process, Uid owner) const {
    if (const auto named = by_id_.find(process.claimed_job); named != by_id_.end() && named->second->owner == owner) {
      return named->second;
    }
    const auto earlier = before_.find(process.id.pid);
    if (earlier == before_.end() || earlier->second.process != process.id) return nullptr;
    const auto live = by_key_.find(earlier->second.job);
    return live != by_key_.end() && live->second->owner == owner ? live->second : nullptr;
  }

  const Processes& processes_;
  const Members& before_;
  std::unordered_map<JobKey, const Claim*> by_key_;
  std::unordered_map<std::string_view, const Claim*> by_id_;
  std::unordered_map<Pid, Held> holders_;
  std::multimap<ProcessId, const Claim*> left_;
};

}  // namespace

Members assign_members(const Processes& processes, std::span<const Claim> claims, const Members& before) {
  std::unordered_set<Uid> owners;
  std::unordered_map<std::string_view, JobKey> containers;
  for (const Claim& claim : claims) {
    owners.insert(claim.owner);
    for (const ContainerTicket& ticket : claim.tickets) {
      if (!ticket.container.empty()) containers[ticket.container] = claim.job;
    }
  }
  const Lineage lineage{processes, claims, before};
  Members members;
  for (const auto& [pid, process] : processes) {
    if (const auto job = process.container ? containers.find(*process.container) : containers.end();
        job != containers.end()) {
      members[pid] = {process.id, job->second};
      continue;
    }
    if (!owners.contains(process.uid)) continue;
    if (const Claim* claim = lineage.claim_on(process)) members[pid] = {process.id, claim->job};
  }
  return members;
}

}  // namespace gpuyard
