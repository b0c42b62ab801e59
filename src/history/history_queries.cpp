#include <set>

#include "base/text.h"
#include "history/history.h"
#include "history/job_detail.h"
#include "history/schema.h"
#include "history/series_codec.h"

namespace gpuyard {
namespace {

constexpr std::string_view kColumns = "key, cluster, id, node, kind, name, uid, user, partition, account, start, end";
// A backtick follows the underscore in ASCII.
constexpr std::string_view kOfArray = "array_label > ?1 || '_' AND array_label < ?1 || '`'";
constexpr int kMostJobsListed = 10000;

/// A place in the order of the listing, which new jobs do not shift.
struct Cursor {
  WallTime start = WallTime::max();
  std::int64_t key = INT64_MAX;
};

Cursor parse_cursor(std::string_view text) {
  const auto parts = split(text, '.');
  const auto start = parts.size() == 2 ? to_number<std::int64_t>(parts[0]) : std::nullopt;
  const auto key = parts.size() == 2 ? to_number<std::int64_t>(parts[1]) : std::nullopt;
  if (!start || !key) {
    throw Failure{
        fail(Fault::kInvalid, "cannot read the cursor {}: pass the 'next' of the previous page", quote(text))};
  }
  return {WallTime{Duration{*start}}, *key};
}

/// One SELECT for each state, so that SQLite merges them in the order of the index, and sorts nothing.
std::string listing_query(const JobFilter& filter) {
  const std::string select = fmt::format(
      "SELECT {}, detail, totals FROM jobs{} WHERE start BETWEEN ?1 AND ?2 AND (start, key) < (?3, ?4)"
      " AND (end IS NULL OR end >= ?5){}{}",
      kColumns, filter.states.empty() ? "" : " INDEXED BY jobs_by_state", filter.user ? " AND user = ?6" : "",
      filter.partition ? " AND partition = ?7" : "");
  std::vector<std::string> selects;
  for (const JobState state : std::set<JobState>{filter.states.begin(), filter.states.end()})
    selects.push_back(fmt::format("{} AND {} = '{}'", select, kStateOfJob, name_of(state)));
  return (selects.empty() ? select : join(selects, " UNION ALL ")) + " ORDER BY start DESC, key DESC";
}

bool admits(const JobFilter& filter, JobState state) {
  return filter.states.empty() || std::ranges::count(filter.states, state) > 0;
}

}  // namespace

/// From kColumns, the detail and the totals.
Job History::read_job(const Query& row) {
  const JobKey key{row.integer(0)};
  if (const auto staged = staged_.find(key); staged != staged_.end()) return staged->second.update.job;
  Job job = decode_detail(row.bytes(12));
  job.key = key;
  job.cluster = row.text(1);
  job.id = row.text(2);
  job.node = row.text(3);
  job.kind = from_name<JobKind>(row.bytes(4)).value_or(job.kind);
  job.name = row.text(5);
  job.uid = Uid{static_cast<std::uint32_t>(row.integer(6))};
  job.user = row.text(7);
  job.partition = row.text(8);
  job.account = row.text(9);
  job.start = row.time(10);
  if (!row.is_null(11)) job.end = row.time(11);
  job.totals = decode_totals(row.bytes(13));
  return job;
}

std::optional<Job> History::with_key(JobKey key) {
  if (const auto staged = staged_.find(key); staged != staged_.end()) return staged->second.update.job;
  static const std::string kByKey = fmt::format("SELECT {}, detail, totals FROM jobs WHERE key = ?", kColumns);
  Query row = database_.query(kByKey, key);
  return row.next_row() ? std::optional{read_job(row)} : std::nullopt;
}

std::vector<JobUpdate> History::resume() {
  std::vector<JobUpdate> running;
  Query rows = database_.query(fmt::format(
      "SELECT {}, running.detail, running.totals, resume_state FROM running JOIN jobs ON key = job", kColumns));
  while (rows.next_row()) {
    running.push_back({.job = read_job(rows), .resume_state = rows.text(14)});
    staged_[running.back().job.key] = {running.back()};
  }
  return running;
}

/// A job is listed at the earliest of its parts that pass the filter, so that no two pages have it.
bool History::is_listed_as_another(const Job& job, const JobFilter& filter) {
  if (job.kind != JobKind::kSlurm) return false;
  return std::ranges::any_of(keys_of_parts(job), [&](JobKey other) {
    return other != job.key && (filter.states.empty() || admits(filter, with_key(other).value().state())) &&
           database_.number(
               "SELECT 1 FROM jobs WHERE key = ?1 AND (start, key) < (?2, ?3) AND coalesce(end >= ?4, true)"
               " AND coalesce(user = ?5, true) AND coalesce(partition = ?6, true)",
               other, job.start, job.key, filter.since, filter.user, filter.partition);
  });
}

JobPage History::list(const JobFilter& filter) {
  if (filter.limit < 1 || filter.limit > kMostJobsListed) {
    throw Failure{fail(Fault::kInvalid, "the limit must be from 1 to {}, not {}", kMostJobsListed, filter.limit)};
  }
  const Cursor cursor = filter.cursor ? parse_cursor(*filter.cursor) : Cursor{};
  // The index is by start, so find the earliest start of any job that can reach into the range.
  WallTime earliest = WallTime::min();
  if (filter.since) {
    earliest = *filter.since -
               Duration{database_.number("SELECT max(end - start) FROM jobs WHERE end IS NOT NULL").value_or(0)};
    for (const auto& [key, staged] : staged_) earliest = std::min(earliest, staged.update.job.start);
  }
  Query rows =
      database_.query(listing_query(filter), earliest, std::min(cursor.start, filter.until.value_or(WallTime::max())),
                      cursor.start, cursor.key, filter.since.value_or(WallTime::min()), filter.user, filter.partition);
  JobPage page;
  while (rows.next_row()) {
    Job job = read_job(rows);
    // Whether a running job will reach into a range that has not begun is not known.
    if (filter.since && *filter.since > job.end.value_or(std::max(wall_now(), job.start + job.elapsed))) continue;
    if (!filter.states.empty() && !admits(filter, telling_part(parts_of(job)).state())) continue;
    if (is_listed_as_another(job, filter)) continue;
    if (std::ssize(page.jobs) == filter.limit) {
      page.next = fmt::format("{}.{}", page.jobs.back().start.time_since_epoch().count(), raw(page.jobs.back().key));
      break;
    }
    page.jobs.push_back(std::move(job));
  }
  return page;
}

std::optional<Job> History::find(const JobChoice& choice) {
  // Links give whole seconds, so an instant counts with the second that follows it.
  constexpr std::string_view kThenAndThere =
      "(?2 IS NULL OR cluster = ?2) AND (?3 IS NULL OR (start < ?3 + 1000000 AND (end IS NULL OR end >= ?3)))"
      " AND (?5 IS NULL OR user = ?5)";
  static const std::string kById = fmt::format(
      "SELECT {}, detail, totals FROM jobs WHERE id = ?1 AND {} ORDER BY start DESC LIMIT 1", kColumns, kThenAndThere);
  // A place in an array is the job's own claim. So the asker's job comes first, then one of the array's owner, and
  // then one of whoever claimed the place first.
  static const std::string kByPlace = fmt::format(
      "SELECT {}, detail, totals FROM jobs WHERE array_label = ?1 AND {} ORDER BY uid IS ?4 DESC,"
      " uid IS coalesce((SELECT uid FROM jobs WHERE id = substr(?1, 1, instr(?1, '_') - 1) ORDER BY start DESC),"
      " (SELECT uid FROM jobs WHERE array_label = ?1 ORDER BY start)) DESC, start DESC LIMIT 1",
      kColumns, kThenAndThere);
  Query row = database_.query(choice.id.find('_') == std::string::npos ? kById : kByPlace, choice.id, choice.cluster,
                              choice.at, choice.asker, choice.user);
  if (row.next_row()) return read_job(row);
  // The task that has its array's own id is the last to start, and may run on another node.
  static const std::string kByArray =
      fmt::format("SELECT {}, detail, totals FROM jobs WHERE {} AND {} ORDER BY uid IS ?4 DESC, start LIMIT 1",
                  kColumns, kOfArray, kThenAndThere);
  Query task = database_.query(kByArray, choice.id, choice.cluster, choice.at, choice.asker, choice.user);
  return task.next_row() ? std::optional{read_job(task)} : std::nullopt;
}

void History::visit_array(const Job& task, const std::function<void(std::span<const JobPart>)>& visit) {
  if (!task.array) return;
  std::vector<std::int64_t> keys;
  for (Query rows = database_.query(fmt::format("SELECT key, max(start) FROM jobs INDEXED BY jobs_by_array_label WHERE "
                                                "{} AND cluster = ?2 AND uid = ?3 GROUP BY array_label",
                                                kOfArray),
                                    std::to_string(task.array->job), task.cluster, task.uid);
       rows.next_row();)
    keys.push_back(rows.integer(0));
  for (const std::int64_t key : keys) {
    auto job = with_key(JobKey{key});
    if (!job) continue;
    std::vector<JobPart> parts = parts_of(std::move(*job));
    add_findings(parts.front().job);
    visit(parts);
  }
}

std::vector<Owner> History::owners() {
  std::vector<Owner> owners;
  for (Query rows = database_.query("SELECT partition, user FROM owners"); rows.next_row();) {
    owners.push_back({rows.text(0), rows.text(1)});
  }
  return owners;
}

}  // namespace gpuyard
