#include "jobs/memory_meter.h"

#include <unordered_map>

namespace gpuyard {
namespace {

constexpr Bytes kPage = 4_KiB;
// Below this, such as a shell around the real program, sharing cannot change the figure.
constexpr Bytes kSmallProcess = 4_MiB;
constexpr std::uint64_t kFaultsWorthAWalk = 256;

Bytes inherited_by(const ProcessUsage& fork, Bytes parent_anonymous) {
  // gVisor counts no faults.
  if (fork.page_faults == 0) return std::min(fork.anonymous, parent_anonymous);
  // Its parent may have ended or freed memory since. But what it did not fault in itself, it was born with. Too much
  // taken as shared is put right by the next walk, whereas too little would leave a false peak.
  return std::max(std::min(fork.anonymous, parent_anonymous), fork.anonymous - Bytes{fork.page_faults * kPage.count});
}

}  // namespace

std::optional<Bytes> MemoryMeter::update(std::span<const ProcessUsage> members) {
  std::map<ProcessId, Tracked> living;
  std::unordered_map<Pid, Bytes> anonymous_of;
  for (const ProcessUsage& member : members) {
    if (member.ended) continue;
    anonymous_of[member.id.pid] = member.anonymous;
    auto entry = tracked_.extract(member.id);
    const bool known = static_cast<bool>(entry);
    Tracked& tracked = known ? living.insert(std::move(entry)).position->second : living[member.id];
    if (!known) tracked.inherited = inherited_by(member, anonymous_of[member.parent]);
    tracked.inherited = member.forked ? std::min(tracked.inherited, member.anonymous) : Bytes{};
    faults_since_walk_ += member.page_faults - std::exchange(tracked.page_faults, member.page_faults);
    tracked.anonymous = member.anonymous;
    tracked.shared = member.shared;
  }
  if (!tracked_.empty()) faults_since_walk_ += kFaultsWorthAWalk;
  tracked_ = std::move(living);
  if (tracked_.empty()) return std::nullopt;

  Tracked sum;
  Tracked largest;
  double forks_left = 0;
  for (const auto& [id, tracked] : tracked_) {
    sum.anonymous += tracked.anonymous;
    sum.inherited += tracked.inherited;
    sum.shared += tracked.shared;
    largest.anonymous = std::max(largest.anonymous, tracked.anonymous);
    largest.shared = std::max(largest.shared, tracked.shared);
    if (tracked.walked && tracked.inherited.count > 0) ++forks_left;
  }
  // Every living process has some, so it was not read.
  if (sum.anonymous + sum.shared == Bytes{}) return std::nullopt;
  // Copied pages go with the workers that copied them.
  const double correction =
      forks_walked_ == 0 ? 0 : anonymous_correction_ * forks_left / static_cast<double>(forks_walked_);
  const double anonymous =
      std::clamp((sum.anonymous - sum.inherited).real() + correction, largest.anonymous.real(), sum.anonymous.real());
  return Bytes{static_cast<std::uint64_t>(anonymous)} + std::clamp(shared_walked_, largest.shared, sum.shared);
}

std::vector<ProcessId> MemoryMeter::worth_walking() const {
  if (faults_since_walk_ < kFaultsWorthAWalk) return {};
  std::vector<ProcessId> large;
  Bytes maybe_shared;
  for (const auto& [id, tracked] : tracked_) {
    if (tracked.anonymous + tracked.shared < kSmallProcess) continue;
    large.push_back(id);
    maybe_shared += tracked.inherited + tracked.shared;
  }
  if (large.size() < 2 || maybe_shared < kSmallProcess) large.clear();
  return large;
}

void MemoryMeter::correct(std::span<const ProportionalMemory> walked) {
  // A process that left during the walk raised the shares of those walked after it.
  if (walked.empty() ||
      !std::ranges::all_of(walked, [&](const auto& process) { return tracked_.contains(process.id); }))
    return;
  for (auto& [id, tracked] : tracked_) tracked.walked = false;
  anonymous_correction_ = 0;
  forks_walked_ = 0;
  shared_walked_ = {};
  for (const ProportionalMemory& process : walked) {
    Tracked& tracked = tracked_.at(process.id);
    tracked.walked = true;
    anonymous_correction_ += process.anonymous_share.real() - (process.anonymous - tracked.inherited).real();
    shared_walked_ += process.shared_share;
    if (tracked.inherited.count > 0) ++forks_walked_;
  }
}

}  // namespace gpuyard
