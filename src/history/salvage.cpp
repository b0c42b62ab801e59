#include "history/salvage.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/file.h"
#include "base/text.h"
#include "history/job_detail.h"
#include "history/series_codec.h"
#include "model/enforcement.h"

namespace gpuyard {
namespace {

constexpr std::array kHistoryFiles{"", "-wal", "-shm", "-journal"};

bool works(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

/// Halves a range that cannot be read, so that a bad page costs only its own rows.
void copy_rows(Database& fresh, std::string_view table) {
  constexpr int kMostFailures = 50'000;
  const std::string sql =
      fmt::format("INSERT OR IGNORE INTO main.{0} SELECT * FROM damaged.{0} WHERE rowid >= ? AND rowid < ?", table);
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges{{0, std::int64_t{1} << 40}};
  for (int failures = 0; !ranges.empty() && failures < kMostFailures;) {
    const auto range = ranges.back();
    ranges.pop_back();
    if (works([&] { fresh.run(sql, range.first, range.second); })) continue;
    ++failures;
    const std::int64_t middle = range.first + (range.second - range.first) / 2;
    if (middle > range.first) ranges.insert(ranges.end(), {{middle, range.second}, {range.first, middle}});
  }
}

void copy_tables(Database& fresh, const std::string& path) {
  // Otherwise SQLite refuses a file that has been cut short.
  fresh.run_script("PRAGMA writable_schema = ON");
  fresh.run("ATTACH ? AS damaged", path);
  if (fresh.number("PRAGMA damaged.user_version") > fresh.number("PRAGMA main.user_version")) return;
  works([&] { fresh.run("INSERT OR IGNORE INTO main.settings SELECT * FROM damaged.settings"); });
  for (const char* table : {"jobs", "running", "series", "incidents"}) copy_rows(fresh, table);
}

/// SQLite has no checksums, so a row can be whole to it and not to us.
void drop_unreadable(Database& fresh, std::string_view table, std::string_view columns,
                     const std::function<void(const Query&)>& decode) {
  std::vector<std::int64_t> bad;
  for (Query rows = fresh.query(fmt::format("SELECT rowid, {} FROM {}", columns, table)); rows.next_row();) {
    if (!works([&] { decode(rows); })) bad.push_back(rows.integer(0));
  }
  for (const std::int64_t row : bad) fresh.run(fmt::format("DELETE FROM {} WHERE rowid = ?", table), row);
}

void make_whole(Database& fresh) {
  for (const char* table : {"jobs", "running"}) {
    drop_unreadable(fresh, table, "detail, totals", [](const Query& row) {
      decode_detail(row.bytes(1));
      decode_totals(row.bytes(2));
    });
  }
  drop_unreadable(fresh, "running", "resume_state", [](const Query& row) {
    if (!row.bytes(1).empty()) const JsonDocument parsed{row.bytes(1)};
  });
  drop_unreadable(fresh, "series", "chunk", [](const Query& row) {
    Series rows;
    decode_rows(row.bytes(1), rows);
  });
  drop_unreadable(fresh, "incidents", "detail", [](const Query& row) { from_json<Incident>(row.bytes(1)); });
  fresh.run_script(R"sql(
    DELETE FROM jobs WHERE end IS NULL AND key NOT IN (SELECT job FROM running);
    DELETE FROM running WHERE job NOT IN (SELECT key FROM jobs);
    DELETE FROM series WHERE job NOT IN (SELECT key FROM jobs);
    UPDATE jobs SET has_series = 0 WHERE end IS NOT NULL AND key NOT IN (SELECT job FROM series);
    INSERT OR IGNORE INTO owners SELECT DISTINCT partition, user FROM jobs WHERE user != '';
    REPLACE INTO settings VALUES ('charges_due', ''))sql");
}

}  // namespace

std::string replace_damaged(const std::string& path, Disk disk) {
  // Beside it, so that a crash meanwhile leaves things as they were.
  const std::string next = path + ".new";
  for (const char* suffix : kHistoryFiles) ::unlink((next + suffix).c_str());
  if (!open_file(next, O_WRONLY | O_CREAT | O_EXCL, 0600)) throw Failure{fail_errno("cannot make {}", printable(next))};
  {
    Database fresh{next};
    prepare_history(fresh, next, disk);
    fresh.leave_untouched(true);
    works([&] { copy_tables(fresh, path); });
    works([&] { fresh.run("DETACH damaged"); });
    fresh.leave_untouched(false);
    fresh.transaction([&] { make_whole(fresh); });
    fresh.run("PRAGMA wal_checkpoint(TRUNCATE)");
  }
  std::string aside;
  for (int number = 1; aside.empty() || ::access(aside.c_str(), F_OK) == 0; ++number)
    aside = fmt::format("{}.damaged-{}", path, number);
  for (const char* suffix : kHistoryFiles) {
    if (std::rename((path + suffix).c_str(), (aside + suffix).c_str()) != 0 && errno != ENOENT)
      throw Failure{fail_errno("cannot set the damaged history {} aside", printable(path))};
  }
  if (std::rename(next.c_str(), path.c_str()) != 0) throw Failure{fail_errno("cannot make {}", printable(path))};
  return aside;
}

}  // namespace gpuyard
