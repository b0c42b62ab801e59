#include "history/pruner.h"

#include "base/text.h"
#include "history/incident_log.h"
#include "history/ledger.h"

namespace gpuyard {
namespace {

// Bookings wait behind a pruning, so each one is kept short.
constexpr int kMostPrunedAtOnce = 500;
constexpr int kPrunedBetweenSizeChecks = 4;
// The constant stands for its columns, its indexes and its charge.
constexpr std::string_view kFootprint =
    "800 + length(detail) + length(totals) + coalesce((SELECT sum(length(chunk)) FROM series WHERE job = key), 0)"
    " + coalesce((SELECT sum(length(chunk)) FROM profiles WHERE job = key), 0)";

}  // namespace

WallTime Pruner::trusted_time(WallTime now, Instant steady_now) {
  constexpr const char* kSetting = "trusted_time";
  constexpr Duration kLongestLeapAtAStart = std::chrono::days{7};
  const auto save = [&] {
    settings_.stage(kSetting, std::to_string(trust_->time.time_since_epoch().count()));
    trust_->saved = steady_now;
  };
  if (!trust_) {
    const auto stored = to_number<std::int64_t>(settings_.get(kSetting).value_or(""));
    const WallTime earlier = stored ? WallTime{Duration{*stored}} : now;
    trust_ = {std::clamp(now, earlier, earlier + kLongestLeapAtAStart), steady_now, steady_now};
    if (!stored) save();
  }
  trust_->time = std::clamp(now, trust_->time, trust_->time + 2 * (steady_now - trust_->at));
  trust_->at = steady_now;
  // Not at once, or a daemon that keeps restarting would add its leaps up.
  if (steady_now - trust_->saved > 10min) save();
  return std::min(now, trust_->time);
}

bool Pruner::prune(const Retention& retention, WallTime now) {
  // Running jobs cannot be pruned, so others must not pay for them. Half-empty pages can double their size.
  std::optional<std::int64_t> of_running;
  const auto over_size = [&] {
    const auto pages = *database_.number("PRAGMA page_count") - *database_.number("PRAGMA freelist_count");
    const std::int64_t size = pages * *database_.number("PRAGMA page_size");
    if (std::cmp_less_equal(size, retention.max_size.count)) return false;
    if (!of_running) {
      of_running = database_
                       .number(fmt::format("SELECT sum(length(resume_state) + {}) FROM (SELECT job AS key, detail, "
                                           "totals, resume_state FROM running)",
                                           kFootprint))
                       .value_or(0);
    }
    return std::cmp_greater(size - 2 * *of_running, retention.max_size.count);
  };
  int over_the_cap = 0;
  const auto prune_some = [&] {
    bool pruned = prune_oldest(true, now - std::min(retention.series, retention.jobs), kMostPrunedAtOnce) > 0;
    pruned |= prune_oldest(false, now - retention.jobs, kMostPrunedAtOnce) > 0;
    pruned |= IncidentLog{database_}.prune(retention, now, kMostPrunedAtOnce);
    while (over_the_cap < kMostPrunedAtOnce && over_size() && prune_largest_user(kPrunedBetweenSizeChecks))
      over_the_cap += kPrunedBetweenSizeChecks;
    if (pruned || over_the_cap > 0) database_.run("PRAGMA incremental_vacuum");
  };
  try {
    database_.transaction(prune_some);
  } catch (const Failure&) {
    recount();  // The sums leave out what has been rolled back.
    throw;
  }
  return over_the_cap >= kMostPrunedAtOnce;
}

void Pruner::count_ended(const Job& job) {
  if (footprints_) (*footprints_)[job.user] += footprint_of(job.key);
}

std::int64_t Pruner::footprint_of(JobKey job) {
  static const std::string kOfOne = fmt::format("SELECT {} FROM jobs WHERE key = ?", kFootprint);
  return database_.number(kOfOne, job).value_or(0);
}

/// Takes from the user who has the most, so that nobody can push another's jobs out with a flood of their own.
bool Pruner::prune_largest_user(int count) {
  if (!footprints_) {
    std::map<std::string, std::int64_t> sums;
    for (Query rows = database_.query(fmt::format("SELECT user, {} FROM jobs WHERE end IS NOT NULL", kFootprint));
         rows.next_row();)
      sums[rows.text(0)] += rows.integer(1);
    footprints_ = std::move(sums);
  }
  while (!footprints_->empty()) {
    const std::string user =
        std::ranges::max_element(*footprints_, {}, [](const auto& one) { return one.second; })->first;
    if (prune_oldest(true, WallTime::max(), count, user) > 0 || prune_oldest(false, WallTime::max(), count, user) > 0)
      return true;
    footprints_->erase(user);
  }
  return false;
}

/// Takes the series of jobs that have one, and the rest of jobs that have none. Returns from how many.
std::size_t Pruner::prune_oldest(bool has_series, WallTime ended_before, int count,
                                 const std::optional<std::string>& user) {
  std::vector<std::pair<JobKey, Owner>> oldest;
  for (Query rows = database_.query(
           fmt::format(
               "SELECT key, partition, user FROM jobs WHERE has_series = ?1 AND end < ?2{} ORDER BY end LIMIT ?3",
               user ? " AND user = ?4" : ""),
           has_series ? 1 : 0, ended_before, count, user);
       rows.next_row();) {
    oldest.push_back({JobKey{rows.integer(0)}, {rows.text(1), rows.text(2)}});
  }
  Ledger ledger{database_};
  for (const auto& [job, owner] : oldest) {
    if (footprints_) (*footprints_)[owner.user] -= footprint_of(job);
    if (has_series) {
      database_.run("DELETE FROM series WHERE job = ?", job);
      database_.run("DELETE FROM profiles WHERE job = ?", job);
      database_.run("UPDATE jobs SET has_series = 0 WHERE key = ?", job);
      if (footprints_) (*footprints_)[owner.user] += footprint_of(job);
    } else {
      ledger.withdraw(job);
      database_.run("DELETE FROM jobs WHERE key = ?", job);
      database_.run(
          "DELETE FROM owners WHERE partition = ?1 AND user = ?2"
          " AND NOT EXISTS (SELECT 1 FROM jobs WHERE user = ?2 AND partition = ?1)",
          owner.partition, owner.user);
    }
  }
  ledger.save_sums();
  return oldest.size();
}

}  // namespace gpuyard
