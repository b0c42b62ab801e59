#include "history/history.h"

namespace gpuyard {

void History::record(const Incident& incident) {
  // A booking may be waiting behind this. The next checkpoint waits for the disk.
  database_.run_script("PRAGMA synchronous = NORMAL");
  database_.run("INSERT INTO incidents VALUES (?, ?, ?)", incident.time, incident.uid,
                to_json(incident, Json::Times::kExact));
}

std::vector<Incident> History::incidents(std::optional<Uid> user, int limit) {
  std::vector<Incident> found;
  Query rows =
      user ? database_.query("SELECT detail FROM incidents WHERE uid = ? ORDER BY rowid DESC LIMIT ?", user, limit)
           : database_.query("SELECT detail FROM incidents ORDER BY rowid DESC LIMIT ?", limit);
  while (rows.next_row()) found.push_back(from_json<Incident>(rows.bytes(0)));
  std::ranges::reverse(found);
  return found;
}

/// They are kept as long as jobs are, but to about an eighth of the history, so that a flood cannot push jobs out.
bool History::prune_incidents(const Retention& retention, WallTime now, int count) {
  constexpr std::uint64_t kUsualSize = 512;
  const auto most = static_cast<std::int64_t>(retention.max_size.count / 8 / kUsualSize);
  const std::int64_t newest = database_.number("SELECT max(rowid) FROM incidents").value_or(0);
  const auto last = database_.number(
      "SELECT max(place) FROM (SELECT rowid AS place FROM incidents WHERE rowid <= ?1"
      " UNION ALL SELECT rowid FROM incidents WHERE time < ?2 LIMIT ?3)",
      newest - most, now - retention.jobs, count);
  if (!last) return false;
  database_.run("DELETE FROM incidents WHERE rowid <= ?1 AND (rowid <= ?2 OR time < ?3)", last, newest - most,
                now - retention.jobs);
  return true;
}

}  // namespace gpuyard
