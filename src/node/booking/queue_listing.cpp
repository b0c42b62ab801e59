#include "node/booking/queue_listing.h"

#include "share/estimate.h"

namespace gpuyard {
namespace {

WaitingRow row_of(const Waiter& waiter, const Placement& placement) {
  const Obstacle obstacle = placement.obstacle;
  // What a job can borrow from the one around it depends on that job's own processes.
  const bool cannot_tell = obstacle == Obstacle::kFault || obstacle == Obstacle::kNever ||
                           obstacle == Obstacle::kIdle || !waiter.asker.lender.gpus.empty();
  return {.uid = waiter.asker.uid,
          .name = waiter.name,
          .demand = waiter.demand,
          .time = waiter.time,
          .cannot_tell = cannot_tell,
          .quota = waiter.asker.quota,
          .last_turn = waiter.last_turn};
}

}  // namespace

void add_queue(NodeStatus& node, const WaitingRoom& room, const Starters& starters, const Schedule& schedule,
               const RunTimes& run_times) {
  const std::vector<Waiter>& waiters = room.queue().waiters();
  const Plan planned = show_what_is_kept(node, waiters, schedule);
  node.queue = room.listing();
  // A row for each entry of `node.queue`, in the same order.
  std::vector<WaitingRow> rows;
  rows.reserve(waiters.size());
  for (std::size_t at = 0; at < waiters.size(); ++at) rows.push_back(row_of(waiters[at], planned.placements[at]));
  starters.complete(node.queue, rows);

  const auto estimates = estimate_starts(node.gpus, rows, schedule, std::bind_front(&RunTimes::usual, &run_times));
  for (std::size_t at = 0; at < estimates.size(); ++at) {
    if (!estimates[at]) continue;
    node.queue[at].estimated_start = estimates[at]->start;
    node.queue[at].estimate_basis = estimates[at]->basis;
  }
}

}  // namespace gpuyard
