#include "history/history.h"
#include "history/ledger.h"

namespace gpuyard {
namespace {

// Bookings wait behind a pruning, so each one is kept short.
constexpr int kMostPrunedAtOnce = 500;
constexpr int kPrunedBetweenSizeChecks = 4;

}  // namespace

void History::prune(const Retention& retention, WallTime now) {
  const auto over_size = [&] {
    const auto pages = *database_.number("PRAGMA page_count") - *database_.number("PRAGMA freelist_count");
    return std::cmp_greater(pages * *database_.number("PRAGMA page_size"), retention.max_size.count);
  };
  database_.transaction([&] {
    bool pruned = prune_oldest(true, now - std::min(retention.series, retention.jobs), kMostPrunedAtOnce);
    pruned |= prune_oldest(false, now - retention.jobs, kMostPrunedAtOnce);
    pruned |= prune_incidents(retention, now, kMostPrunedAtOnce);
    for (int count = 0; count < kMostPrunedAtOnce && over_size(); count += kPrunedBetweenSizeChecks) {
      if (!prune_oldest(true, WallTime::max(), kPrunedBetweenSizeChecks) &&
          !prune_oldest(false, WallTime::max(), kPrunedBetweenSizeChecks)) {
        break;
      }
      pruned = true;
    }
    if (pruned) database_.run("PRAGMA incremental_vacuum");
  });
}

/// Takes the series of jobs that have one, and the rest of jobs that have none. False if there was nothing to take.
bool History::prune_oldest(bool has_series, WallTime ended_before, int count) {
  std::vector<std::pair<JobKey, Owner>> oldest;
  for (Query rows = database_.query(
           "SELECT key, partition, user FROM jobs WHERE has_series = ? AND end < ? ORDER BY end LIMIT ?",
           has_series ? 1 : 0, ended_before, count);
       rows.next_row();) {
    oldest.push_back({JobKey{rows.integer(0)}, {rows.text(1), rows.text(2)}});
  }
  Ledger ledger{database_};
  for (const auto& [job, owner] : oldest) {
    if (has_series) {
      database_.run("DELETE FROM series WHERE job = ?", job);
      database_.run("UPDATE jobs SET has_series = 0 WHERE key = ?", job);
    } else {
      ledger.withdraw(job);
      database_.run("DELETE FROM jobs WHERE key = ?", job);
      database_.run(
          "DELETE FROM owners WHERE partition = ?1 AND user = ?2"
          " AND NOT EXISTS (SELECT 1 FROM jobs WHERE user = ?2 AND +partition = ?1)",
          owner.partition, owner.user);
    }
  }
  ledger.save_sums();
  return !oldest.empty();
}

}  // namespace gpuyard
