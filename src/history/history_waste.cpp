#include "base/log.h"
#include "history/history.h"
#include "history/ledger.h"
#include "insight/charging.h"

namespace gpuyard {
namespace {

constexpr std::size_t kWorstJobs = 10;
/// A setting that a migration step leaves for the next start.
constexpr std::string_view kChargesDue = "charges_due";

}  // namespace

PartCharge History::charge_of(Ledger& ledger, const Job& job, const Series& rows) {
  if (std::ranges::none_of(job.gpus, &JobGpu::is_part)) return charge_part(job, rows, {});
  std::vector<Tenancy> others = ledger.tenancies_beside(job);
  std::erase_if(others, [&](const Tenancy& other) { return staged_.contains(other.job); });
  for (const auto& [key, staged] : staged_) {
    if (key != job.key) std::ranges::move(tenancies_of(staged.update.job), std::back_inserter(others));
  }
  std::erase_if(others,
                [&](const Tenancy& other) { return std::ranges::count(job.gpus, other.uuid, &JobGpu::uuid) == 0; });
  return charge_part(job, rows, others);
}

WasteSums History::waste(const WasteFilter& filter, Period range) {
  Ledger ledger{database_};
  WasteSums sums{.range = range, .titles = ledger.titles()};

  // What is staged is not in the ledger, or is there as it was before it went on.
  Ledger::Amendments amendments;
  std::multimap<std::string, Charge> current;
  for (const auto& [key, staged] : staged_) {
    if (!is_charged(staged.update.job) || period_of(staged.update.job).overlap(range) == 0s) continue;
    Job job = staged.update.job;
    // A page asks again and again, and a long job's findings change slowly.
    add_findings(job, std::clamp<Duration>(job.elapsed / 20, 2s, 10min));
    for (const Finding& finding : *job.findings) sums.titles[finding.code] = finding.title;
    const Period period = period_of(job);

    std::vector<Charge> relatives;
    for (auto [other, last] = current.equal_range(job.id); other != last;) {
      const auto candidate = other++;
      if (candidate->second.cluster == job.cluster && candidate->second.period().overlap(period) > 0s)
        relatives.push_back(std::move(current.extract(candidate).mapped()));
    }
    for (auto& [entry, charge] : ledger.entries_of(job.cluster, job.id, period)) {
      if (amendments.outdated.emplace(entry, charge).second) relatives.push_back(std::move(charge));
    }
    // The totals of a whole job on whole cards say as much as its series.
    const bool needs_series =
        period.overlap(range) < period.length() || std::ranges::any_of(job.gpus, &JobGpu::is_part);
    const Series rows = needs_series ? series(job).value_or(Series{}) : Series{};
    current.emplace(job.id, charge_with(job, charge_of(ledger, job, rows), relatives));
  }
  for (auto& [id, charge] : current) amendments.current.push_back(std::move(charge));

  sums.groups = ledger.sums(filter, range, amendments);
  for (auto& [charge, tally] : ledger.worst(filter, range, amendments, kWorstJobs)) {
    const bool running = std::ranges::any_of(charge.parts, [&](const PartCharge& part) {
      const auto staged = staged_.find(part.key);
      return staged != staged_.end() && !staged->second.update.job.end;
    });
    if (auto job = with_key(charge.parts.front().key))
      sums.worst.push_back({std::move(*job), running, std::move(tally)});
  }
  return sums;
}

/// Once, for the jobs of a history that had no ledger.
void History::charge_stored_jobs() {
  if (!setting(kChargesDue)) return;
  constexpr int kJobsBetweenSaves = 20000;
  const auto each_job = [&](std::string_view condition, const std::function<void(const JobPart&)>& take) {
    const std::string sql =
        fmt::format("SELECT key, has_series FROM jobs NOT INDEXED WHERE end IS NOT NULL AND ({})", condition);
    for (Query rows = database_.query(sql); rows.next_row();) {
      JobPart part;
      try {
        part.job = *with_key(JobKey{rows.integer(0)});
        if (!is_charged(part.job)) continue;
        if (rows.integer(1) != 0) part.series = stored_series(part.job.key);
        if (!part.job.findings && !part.series.empty()) part.job.findings = judge_(part);
      } catch (const Failure&) {
        say("`gpuyard waste` leaves out the job with key {} in the history, which cannot be read", rows.integer(0));
        continue;
      }
      take(part);
    }
  };
  say("adding up the GPU time of the stored jobs, which is done only once");
  const std::int64_t usual_cache = *database_.number("PRAGMA cache_size");
  database_.run_script("PRAGMA cache_size = -16384");
  // Running jobs may have shared a GPU with those that have ended.
  resume();
  database_.transaction([&] {
    Ledger ledger{database_};
    each_job(R"(instr(detail, '"fraction"') OR instr(detail, '"with_others"'))",
             [&](const JobPart& part) { ledger.enter_tenancies(part.job); });
    int entered = 0;
    each_job("true", [&](const JobPart& part) {
      ledger.enter(part.job, charge_of(ledger, part.job, part.series));
      if (++entered % kJobsBetweenSaves == 0) ledger.save_sums();
    });
    ledger.save_sums();
    database_.run("DELETE FROM settings WHERE name = ?", kChargesDue);
  });
  staged_.clear();
  database_.run_script(fmt::format("PRAGMA cache_size = {}; PRAGMA shrink_memory", usual_cache));
}

}  // namespace gpuyard
