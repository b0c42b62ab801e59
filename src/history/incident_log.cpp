#include "history/incident_log.h"

namespace gpuyard {

void IncidentLog::record(const Incident& incident) {
  // A booking may be waiting behind this. The next checkpoint waits for the disk.
  database_.run_script("PRAGMA synchronous = NORMAL");
  database_.run("INSERT INTO incidents VALUES (?, ?, ?)", incident.time, incident.uid,
                to_json(incident, Json::Times::kExact));
}

std::vector<Incident> IncidentLog::newest(std::optional<Uid> user, int limit) {
  std::vector<Incident> found;
  Query rows =
      user ? database_.query("SELECT detail FROM incidents WHERE uid = ? ORDER BY rowid DESC LIMIT ?", user, limit)
           : database_.query("SELECT detail FROM incidents ORDER BY rowid DESC LIMIT ?", limit);
  while (rows.next_row()) found.push_back(from_json<Incident>(rows.bytes(0)));
  std::ranges::reverse(found);
  return found;
}

bool IncidentLog::prune(const Retention& retention, WallTime now, int count) {
  constexpr std::uint64_t kUsualSize = 512;
  const auto most = static_cast<std::int64_t>(retention.max_size.count / 8 / kUsualSize);
  const auto deleted = [&] { return database_.number("SELECT changes()") > 0; };
  database_.run("DELETE FROM incidents WHERE rowid IN (SELECT rowid FROM incidents WHERE time < ? LIMIT ?)",
                now - retention.jobs, count);
  const bool any_old = deleted();
  // Counting takes a scan, which the span of the rowids mostly spares.
  if (database_.number("SELECT (SELECT max(rowid) FROM incidents) - (SELECT min(rowid) FROM incidents)") < most)
    return any_old;
  const std::int64_t excess = *database_.number("SELECT count(*) FROM incidents") - most;
  if (excess <= 0) return any_old;
  database_.run(
      "DELETE FROM incidents WHERE rowid IN (SELECT rowid FROM incidents WHERE uid ="
      " (SELECT uid FROM incidents GROUP BY uid ORDER BY count(*) DESC LIMIT 1) ORDER BY rowid LIMIT ?)",
      std::min<std::int64_t>(excess, count));
  return true;
}

}  // namespace gpuyard
