#include "node/environments/orphan_searches.h"

#include "jobs/environment.h"

namespace gpuyard {

bool OrphanSearches::advance(JobKey job, Uid owner, Instant now) {
  // A user who starts processes without a pause always has elusive ones.
  constexpr int kMostRounds = 12;
  const std::uint64_t done = processes_.discoveries();
  Search& search =
      searches_.try_emplace(job, Search{now, done, done + 1, processes_.elusive_strangers()}).first->second;
  // A process that is stuck in a driver holds up the reading of variables. Whatever that hides counts as quiet
  // leftovers.
  if (now - search.began >= kLongestQuiet) return true;
  if (done < search.needed_discovery || processes_.has_stranger(search.needed_discovery, owner)) return false;
  const bool any_eluded =
      std::exchange(search.elusive_strangers, processes_.elusive_strangers()) != processes_.elusive_strangers();
  ++search.rounds;
  if (search.rounds >= kMostRounds || (search.rounds >= 2 && !any_eluded)) return true;
  search.needed_discovery = done + 1;
  return false;
}

bool OrphanSearches::any_begun_by(std::uint64_t discovery) const {
  return std::ranges::any_of(searches_, [&](const auto& entry) { return entry.second.first_discovery <= discovery; });
}

/// What a search waits for mostly wakes the node by itself. A process that is about to call exec does not.
std::optional<Duration> OrphanSearches::next_step(Instant now) const {
  std::optional<Duration> soonest;
  for (const auto& [job, search] : searches_) {
    const bool needs_listing = processes_.discoveries() < search.needed_discovery;
    const Duration pause = needs_listing ? 0s : std::max<Duration>(1ms, (now - search.began) / 4);
    soonest = std::min(pause, soonest.value_or(pause));
  }
  return soonest;
}

}  // namespace gpuyard
