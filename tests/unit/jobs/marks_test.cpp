#include "model/marks.h"

#include <gtest/gtest.h>

namespace gpuyard {
namespace {

TEST(Marks, OfEveryStepStayFewAndSpreadOverTheJob) {
  constexpr int kSteps = 86'400;
  std::vector<Mark> marks;
  std::size_t ever_kept = 0;
  for (int step = 0; step < kSteps; ++step) {
    const WallTime time{step * 1s};
    add_mark(marks, {time, "step"});
    ever_kept += marks.back().time == time ? 1 : 0;
  }
  ASSERT_EQ(marks.size(), kMostMarks);
  EXPECT_EQ(marks.front().time, WallTime{});
  EXPECT_LT(ever_kept, 1500);
  marks.push_back({WallTime{kSteps * 1s}, "end"});
  for (std::size_t place = 1; place < marks.size(); ++place)
    EXPECT_LT(marks[place].time - marks[place - 1].time, kSteps * 1s / 25);
}

}  // namespace
}  // namespace gpuyard
