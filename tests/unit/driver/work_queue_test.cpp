#include "sim/work_queue.h"

#include <gtest/gtest.h>

namespace gpuyard::sim {
namespace {

constexpr Instant kOpened{1h};

TEST(WorkQueue, RunsKernelsOneAfterAnotherHoweverEarlyTheyAreLaunched) {
  WorkQueue queue;
  for (int kernel = 0; kernel < 3; ++kernel) queue.launch(kOpened, 1s);
  EXPECT_EQ(queue.drained(), kOpened + 3s);
  EXPECT_EQ(queue.busy_time(kOpened + 2s), 2s);
  EXPECT_DOUBLE_EQ(queue.load_percent(kOpened + 2s), 100);
  EXPECT_DOUBLE_EQ(queue.load_percent(kOpened + 3100ms), 50);
  EXPECT_DOUBLE_EQ(queue.load_percent(kOpened + 4s), 0);
  EXPECT_EQ(queue.busy_time(kOpened + 4s), 3s);
}

TEST(WorkQueue, IsIdleWhileItWaitsForTheNextLaunch) {
  WorkQueue queue;
  for (Duration time{}; time < 10s; time += 20ms) queue.launch(kOpened + time, 5ms);
  EXPECT_DOUBLE_EQ(queue.load_percent(kOpened + 10s), 25);
  EXPECT_EQ(queue.busy_time(kOpened + 10s), 2500ms);
}

}  // namespace
}  // namespace gpuyard::sim
