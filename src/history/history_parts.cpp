#include "history/history.h"
#include "history/runs.h"

namespace gpuyard {

std::vector<JobKey> History::keys_of_parts(const Job& job) {
  std::vector<JobKey> keys;
  std::vector<Stay> stays;
  for (Query rows =
           database_.query("SELECT key, node, start, end FROM jobs WHERE id = ? AND cluster = ?", job.id, job.cluster);
       rows.next_row();) {
    const auto staged = staged_.find(keys.emplace_back(JobKey{rows.integer(0)}));
    stays.push_back(staged != staged_.end() ? stay_of(staged->second.update.job)
                                            : Stay{rows.text(1), rows.time(2), rows.time(3)});
  }
  for (const std::vector<std::size_t>& run : runs_of(stays)) {
    std::vector<JobKey> together;
    together.reserve(run.size());
    for (const std::size_t place : run) together.push_back(keys[place]);
    if (std::ranges::count(together, job.key) > 0) return together;
  }
  return {job.key};
}

std::vector<JobPart> History::parts_of(Job job) {
  const std::vector<JobKey> keys = keys_of_parts(job);
  std::vector<JobPart> parts(keys.size());
  for (std::size_t place = 0; place < keys.size(); ++place) {
    if (keys[place] != job.key) parts[place].job = with_key(keys[place]).value();
  }
  parts[static_cast<std::size_t>(std::ranges::find(keys, job.key) - keys.begin())].job = std::move(job);
  return parts;
}

bool History::add_series(std::span<JobPart> parts) {
  for (JobPart& part : parts) {
    auto rows = series(part.job);
    if (!rows) return false;
    part.series = std::move(*rows);
  }
  return true;
}

std::optional<Job> History::same_part(const Job& job) {
  const WallTime second = std::chrono::floor<std::chrono::seconds>(job.start);
  const auto key =
      database_.number("SELECT key FROM jobs WHERE id = ? AND start >= ? AND start < ? AND cluster = ? AND node = ?",
                       job.id, second, second + 1s, job.cluster, job.node);
  return key ? with_key(JobKey{*key}) : std::nullopt;
}

std::vector<Job> History::parts_named(std::string_view cluster, std::string_view id) {
  std::vector<Job> parts;
  for (Query rows = database_.query("SELECT key FROM jobs WHERE id = ? AND cluster = ?", id, cluster); rows.next_row();)
    parts.push_back(with_key(JobKey{rows.integer(0)}).value());
  return parts;
}

std::optional<WallTime> History::earliest_start() {
  const auto start = database_.number("SELECT min(start) FROM jobs");
  return start ? std::optional{WallTime{Duration{*start}}} : std::nullopt;
}

void History::restage(JobUpdate update) {
  const JobKey key = update.job.key;
  staged_[key] = {.update = std::move(update), .changed = true, .replaces_series = true};
}

void History::refresh(Job job, std::optional<Row> provisional) {
  const auto [staged, is_new] = staged_.try_emplace(job.key);
  const Job& before = staged->second.update.job;
  // Listings are filtered by what is on disk.
  staged->second.changed |= is_new || before.user != job.user || before.partition != job.partition;
  staged->second.update.job = std::move(job);
  staged->second.provisional = std::move(provisional);
}

}  // namespace gpuyard
