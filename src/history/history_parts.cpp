#include <cstring>

#include "history/history.h"

namespace gpuyard {

bool comes_first(const std::string& node, const std::string& other) {
  return ::strverscmp(node.c_str(), other.c_str()) < 0;
}

/// Parts belong together through a chain of overlaps. A node that comes again begins another run.
std::vector<JobKey> History::keys_of_parts(const Job& job) {
  std::vector<JobKey> keys;
  std::vector<std::string> nodes;
  WallTime reach = WallTime::min();
  for (Query rows = database_.query(
           "SELECT key, node, start, end FROM jobs WHERE id = ? AND cluster = ? ORDER BY start", job.id, job.cluster);
       rows.next_row();) {
    if (rows.time(2) >= reach || std::ranges::count(nodes, rows.bytes(1)) > 0) {
      if (std::ranges::count(keys, job.key) > 0) break;
      keys.clear();
      nodes.clear();
      reach = WallTime::min();
    }
    keys.push_back(JobKey{rows.integer(0)});
    nodes.push_back(rows.text(1));
    reach = std::max(reach, rows.is_null(3) ? WallTime::max() : rows.time(3));
  }
  return std::ranges::count(keys, job.key) > 0 ? keys : std::vector{job.key};
}

std::vector<JobPart> History::parts_of(Job job) {
  std::vector<JobPart> parts;
  for (const JobKey key : keys_of_parts(job)) {
    if (key == job.key) continue;
    if (auto other = with_key(key)) parts.push_back({std::move(*other)});
  }
  parts.push_back({std::move(job)});
  std::ranges::sort(parts, comes_first, [](const JobPart& part) -> const std::string& { return part.job.node; });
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

}  // namespace gpuyard
