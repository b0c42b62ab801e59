#pragma once

#include "model/profile.h"
#include "stacks/python/python_reader.h"

namespace gpuyard {

/// A stack, and what it says of its thread.
struct SortedStack {
  std::vector<Frame> frames;  // The outermost first.
  Activity kind = Activity::kOther;
  bool is_worker = false;
  bool is_launcher = false;
  bool waits_for_threads = false;  // On a queue that is not a framework's, which a thread of its own may fill.
  bool joins_a_thread = false;
  bool may_be_a_sync = false;  // Its kind is kOwnCode, unless the GPU has been busy for that long.

  [[nodiscard]] bool has_own_code() const { return std::ranges::any_of(frames, &Frame::is_own); }
};

/// By the tables in frameworks.h.
SortedStack sort_stack(PythonStack stack);

/// The kind that this is for a worker, which loads, starts, or waits for orders.
Activity kind_for_worker(const SortedStack& stack);

}  // namespace gpuyard
