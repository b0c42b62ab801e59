#include "daemon/driver/roster.h"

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

void Roster::log_changes(const DriverView& latest) const {
  if (!latest.problem.empty()) {
    if (latest.problem != view_.problem) say("{}", printable(latest.problem));
    return;
  }
  if (!view_.problem.empty()) say("the NVIDIA driver answers now");
  for (const Gpu& gpu : latest.gpus) {
    if (gpu.identity.mig) continue;
    const Gpu* earlier = find_card(view_.gpus, gpu.identity);
    if (gpu.health != GpuHealth::kWorking) {
      if (earlier == nullptr || earlier->problem != gpu.problem) say("GPU {}: {}", gpu.identity.index, gpu.problem);
    } else if (earlier != nullptr && earlier->health != GpuHealth::kWorking) {
      say("GPU {} answers now", gpu.identity.index);
    }
  }
}

}  // namespace gpuyard
