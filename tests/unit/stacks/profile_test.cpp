#include <gmock/gmock.h>

#include <random>

#include "model/profile.h"

namespace gpuyard {
namespace {

std::map<Activity, double> seconds_by_kind(const Profile& profile) {
  std::map<Activity, double> seconds;
  for (const ProfileSlice& slice : profile.slices) {
    for (const StackSample& sample : slice.samples) seconds[profile.stacks[sample.stack].kind] += sample.seconds;
  }
  return seconds;
}

TEST(StoredProfile, StaysSmallKeepsEachKindsTimeAndKeepsTheHotLine) {
  std::mt19937 chance{7};
  const std::vector<Frame> hot{{"train.py", "main", 3}, {"data.py", "augment", 41}};
  Profile kept;
  std::map<Activity, double> expected;
  for (int batch = 0; batch < 10; ++batch) {
    ProfileBuilder more;
    more.append(kept);
    for (int second = batch * 300; second < (batch + 1) * 300; ++second) {
      more.begin_slice(WallTime{second * 1s}, WallTime{(second + 1) * 1s});
      more.add(hot, Activity::kLoader, {}, 1);
      expected[Activity::kLoader] += 1;
      for (int rank = 0; rank < 4; ++rank) {
        const Activity kind{static_cast<std::uint8_t>(chance() % 2)};
        more.add({{std::string(200, 'x'), fmt::format("f{}", chance()), 1}}, kind, {.rank = rank}, 0.25);
        expected[kind] += 0.25;
      }
    }
    kept = bounded(more.profile());
  }
  EXPECT_TRUE(kept.is_consistent());
  EXPECT_EQ(seconds_by_kind(kept), expected);
  EXPECT_LE(kept.slices.size(), ProfileBounds{}.slices);
  EXPECT_LT(to_json(kept, Json::Times::kExact).size(), 500'000);
  EXPECT_THAT(kept.frames, testing::Contains(hot.back()));
  EXPECT_EQ(kept.slices.back().to, WallTime{3000s});
}

TEST(StoredProfile, NamesAComprehensionByItsFunction) {
  const Profile profile{
      .frames = {{"a.py", "collate", 5}, {"a.py", "<listcomp>", 6}, {"PIL/Image.py", "resize", 0, "PIL"}}};
  EXPECT_EQ(profile.own_place({{0, 1, 2}}), (Frame{"a.py", "collate", 6}));
  EXPECT_EQ(profile.own_place({{2}}), std::nullopt);
}

TEST(StoredProfile, NoticesAnIndexThatPointsNowhere) {
  EXPECT_FALSE(from_json<Profile>(R"({"stacks": [{"frames": [0]}]})").is_consistent());
  EXPECT_FALSE(from_json<Profile>(R"({"slices": [{"samples": [{"stack": 0}]}]})").is_consistent());
}

}  // namespace

}  // namespace gpuyard
