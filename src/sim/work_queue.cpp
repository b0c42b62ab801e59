#include "sim/work_queue.h"

#include <algorithm>

namespace gpuyard::sim {

void WorkQueue::launch(Instant now, Duration length) {
  while (!stretches_.empty() && stretches_.front().end < now - kLoadWindow) stretches_.pop_front();
  if (stretches_.empty() || drained() < now) stretches_.push_back({now, now});
  stretches_.back().end += length;
  launched_ += length;
}

Duration WorkQueue::busy_time(Instant now) const { return launched_ - std::max(Duration{}, drained() - now); }

double WorkQueue::load_percent(Instant now) const {
  Duration busy{};
  for (const auto& [start, end] : stretches_)
    busy += std::max(Duration{}, std::min(end, now) - std::max(start, now - kLoadWindow));
  return 100 * to_seconds(busy) / to_seconds(kLoadWindow);
}

}  // namespace gpuyard::sim
