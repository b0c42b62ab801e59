#include "driver/roster.h"

#include <algorithm>
#include <tuple>

#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

bool is_named_card(const Gpu& gpu) { return !gpu.identity.mig && !gpu.identity.uuid.empty(); }

/// The same card at another time: by UUID, or else by its place.
const Gpu* find_card(const std::vector<Gpu>& gpus, const GpuIdentity& card) {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
    return gpu.identity.uuid.empty() ? gpu.identity.index == card.index : gpu.identity.uuid == card.uuid;
  });
  return found == gpus.end() ? nullptr : &*found;
}

}  // namespace

void Roster::take(DriverView latest, GpuHealth unlisted) {
  recall_identities(latest.gpus);
  recall_unlisted(latest, unlisted);
  for (Gpu& gpu : latest.gpus) {
    if (const auto counts = xid_counts_.find(gpu.identity.uuid); counts != xid_counts_.end()) {
      gpu.xid_counts = counts->second;
    }
  }
  keep_doubt(latest.gpus);
  latest.settled |= view_.settled;
  log_changes(latest);
  view_ = std::move(latest);
}

void Roster::count_xid(const std::string& card_uuid, std::optional<int> gpu_instance, int code) {
  const bool first = ++xid_counts_[card_uuid][code] == 1;
  for (const Gpu& gpu : view_.gpus) {
    const auto& mig = gpu.identity.mig;
    if (first && gpu.identity.uuid == card_uuid) say("GPU {} reported Xid {}", gpu.identity.index, code);
    if (mig && mig->parent_uuid == card_uuid && gpu_instance.value_or(mig->gpu_instance) == mig->gpu_instance) {
      ++xid_counts_[gpu.identity.uuid][code];
    }
  }
}

void Roster::recall_identities(std::vector<Gpu>& gpus) const {
  for (Gpu& gpu : gpus) {
    if (gpu.health == GpuHealth::kWorking || gpu.identity.mig) continue;
    const auto known = std::ranges::find_if(view_.gpus, [&](const Gpu& earlier) {
      if (!is_named_card(earlier) || earlier.identity.index != gpu.identity.index) return false;
      return gpu.identity.uuid.empty() ? find_gpu(gpus, earlier.identity.uuid) == nullptr
                                       : gpu.identity.uuid == earlier.identity.uuid;
    });
    if (known != view_.gpus.end()) gpu.identity = known->identity;
  }
}

void Roster::recall_unlisted(DriverView& latest, GpuHealth unlisted) const {
  std::vector<Gpu>& gpus = latest.gpus;
  const std::size_t listed = gpus.size();
  for (const Gpu& earlier : view_.gpus) {
    if (earlier.identity.uuid.empty() || find_gpu(gpus, earlier.identity.uuid) != nullptr) continue;
    Gpu kept{.identity = earlier.identity, .health = unlisted, .problem = latest.problem};
    if (earlier.identity.mig) {
      const Gpu* card = find_gpu(gpus, earlier.identity.mig->parent_uuid);
      if (card == nullptr || card->health == GpuHealth::kWorking) continue;  // The instance was destroyed.
      kept.identity.index = card->identity.index;
      kept.health = card->health;
      kept.problem = card->problem;
    } else if (kept.problem.empty()) {
      kept.problem = "the driver no longer lists it; if it was removed on purpose, restart the daemon";
    }
    gpus.push_back(std::move(kept));
  }
  if (gpus.size() != listed) std::ranges::stable_sort(gpus, {}, [](const Gpu& gpu) { return gpu.identity.index; });
}

/// One PID that is not this namespace's casts doubt on every PID, on every GPU. If it was listed only for a moment, it
/// was a process that had just ended; if it stays, the driver is not to be trusted again.
void Roster::keep_doubt(std::vector<Gpu>& gpus) {
  constexpr Duration kLongestLagOfLists = 3s;
  const auto has_doubt = [](const Gpu& gpu) {
    return std::ranges::count(gpu.reading->blind_spots, BlindSpot::kPids) > 0;
  };
  std::optional<Instant> newest;
  for (const Gpu& gpu : gpus) {
    if (gpu.reading && has_doubt(gpu)) newest = std::max(newest.value_or(gpu.reading->taken), gpu.reading->taken);
  }
  if (!newest || !doubt_since_) doubt_since_ = newest;
  if (newest && *newest - *doubt_since_ >= kLongestLagOfLists) doubt_lasts_ = true;
  if (!newest && !doubt_lasts_) return;
  for (Gpu& gpu : gpus) {
    if (gpu.reading && !has_doubt(gpu)) gpu.reading->blind_spots.push_back(BlindSpot::kPids);
  }
}

void Roster::log_changes(const DriverView& latest) const {
  if (latest.problem != view_.problem)
    say("{}", latest.problem.empty() ? "the NVIDIA driver answers now" : printable(latest.problem));
  for (const Gpu& gpu : latest.gpus) {
    const bool is_told = !gpu.problem.empty() && gpu.problem == latest.problem;
    if (gpu.identity.mig || is_told) continue;
    const Gpu* earlier = find_card(view_.gpus, gpu.identity);
    if (gpu.health != GpuHealth::kWorking) {
      if (earlier == nullptr || earlier->problem != gpu.problem) say("GPU {}: {}", gpu.identity.index, gpu.problem);
    } else if (earlier != nullptr && earlier->health != GpuHealth::kWorking) {
      say("GPU {} answers now", gpu.identity.index);
    }
  }
}

}  // namespace gpuyard
