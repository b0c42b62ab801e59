#include "model/thinning.h"

#include <algorithm>

namespace gpuyard {

Series thin_running(Series rows, WallTime job_start) {
  if (rows.empty()) return rows;
  Duration step = 15625us;  // A 64th of a second.
  while ((rows.back().end - job_start) / step >= 2 * static_cast<std::int64_t>(kMostRows)) step *= 2;
  // Rows about as long as the step would be merged at random, by the jitter of their times.
  const auto is_short = [&](const Row& row) { return 3 * (row.end - row.start) <= 2 * step; };
  if (2 * static_cast<std::size_t>(std::ranges::count_if(rows, is_short)) <= rows.size() &&
      rows.size() <= 2 * kMostRows)
    return rows;
  return regroup(std::move(rows), job_start, step);
}

Series thin_final(Series rows, WallTime job_start) {
  if (rows.size() <= kMostRows) return rows;
  const Duration step = (rows.back().end - job_start) / static_cast<std::int64_t>(kMostRows) + 1us;
  return regroup(std::move(rows), job_start, step);
}

}  // namespace gpuyard
