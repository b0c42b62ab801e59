#pragma once

#include <variant>

#include "model/booking_change.h"
#include "share/queue_plan.h"

// Pure functions from a request to the change that it comes to. They throw Failure on a request that is wrong in
// itself, and return the error of one that is refused.

namespace gpuyard {

/// What an environment, old or new, is to become.
struct Application {
  ProcessId process;  // The one that asks, and would wait.
  EnvironmentConfig config;
  GpuChoice choice;
  std::size_t gpus = 0;  // At least, in all.
  bool shrink = false;   // It also gives GPUs up to get to that number.
  std::optional<Duration> time;
  bool wait = false;
};

/// What a plan is made from.
struct BookingScene {
  NodeStatus node;
  std::optional<EnvironmentStatus> environment;  // Absent for a new one.
  Asker asker;
  const Queue& queue;
  bool hides_others = false;  // A refusal may not say who has the GPUs.
  Schedule schedule;
};

/// The request must wait in the queue.
struct Postponement {
  Demand demand;
  std::string reason;
  std::optional<Duration> time;  // For how long it would hold the GPUs at most.
};

using BookingPlan = std::variant<BookingChange, Postponement>;

/// Throws Failure on names that are too long or too many.
void check_choice(const GpuChoice& choice);

Result<BookingPlan> plan_booking(BookingScene scene, const Application& application);
/// Gives up the GPUs that `names` name, or all if there are none.
Result<BookingChange> plan_detachment(const NodeStatus& node, const EnvironmentStatus& environment,
                                      std::span<const std::string> names);
Result<BookingChange> plan_extension(const EnvironmentStatus& environment, WallTime until, WallTime now,
                                     const Quota& quota);
/// Whether the scene's environment may keep its GPUs until `end`. It may not run further into another user's
/// reservation, nor, if it went ahead of the queue, delay those whom it passed.
Result<> check_later_end(const BookingScene& scene, WallTime end);

}  // namespace gpuyard
