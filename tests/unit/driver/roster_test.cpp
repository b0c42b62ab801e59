#include "driver/roster.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::Pair;
using enum GpuHealth;

Gpu card(std::string uuid, int index, GpuHealth health = kWorking) {
  return {.identity = {.uuid = std::move(uuid), .index = index},
          .health = health,
          .problem = health == kWorking ? "" : "it is sick"};
}

Gpu instance(std::string uuid, const Gpu& parent, int gpu_instance) {
  Gpu gpu = card(std::move(uuid), parent.identity.index);
  gpu.identity.mig = {.parent_uuid = parent.identity.uuid, .gpu_instance = gpu_instance};
  return gpu;
}

std::vector<std::pair<std::string, GpuHealth>> after(Roster& roster, std::vector<Gpu> gpus) {
  roster.take({.gpus = std::move(gpus)}, kLost);
  std::vector<std::pair<std::string, GpuHealth>> states;
  for (const Gpu& gpu : roster.view().gpus) states.emplace_back(gpu.identity.uuid, gpu.health);
  return states;
}

TEST(Roster, DoesNotLendAUuidThatHasMovedToAnotherIndex) {
  Roster roster;
  after(roster, {card("a", 0), card("b", 1)});
  EXPECT_THAT(after(roster, {card("b", 0), card("", 1, kLost)}),
              ElementsAre(Pair("b", kWorking), Pair("a", kLost), Pair("", kLost)));
}

TEST(Roster, KeepsTheInstancesOfASickCardButNotThoseThatWereDestroyed) {
  Roster roster;
  const Gpu parent = card("a", 0);
  after(roster, {parent, instance("m1", parent, 1), instance("m2", parent, 2), card("b", 1)});
  EXPECT_THAT(after(roster, {card("", 0, kHung), card("b", 1)}),
              ElementsAre(Pair("a", kHung), Pair("m1", kHung), Pair("m2", kHung), Pair("b", kWorking)));
  EXPECT_THAT(after(roster, {parent, instance("m2", parent, 2), card("b", 1)}),
              ElementsAre(Pair("a", kWorking), Pair("m2", kWorking), Pair("b", kWorking)));
}

TEST(Roster, CountsAnXidAgainstTheInstancesConcerned) {
  Roster roster;
  const Gpu parent = card("a", 0);
  const std::vector gpus{parent, instance("m1", parent, 1), instance("m2", parent, 2)};
  after(roster, gpus);
  roster.count_xid("a", 2, 31);
  roster.count_xid("a", std::nullopt, 48);
  after(roster, gpus);
  EXPECT_THAT(roster.view().gpus[0].xid_counts, ElementsAre(Pair(31, 1), Pair(48, 1)));
  EXPECT_THAT(roster.view().gpus[1].xid_counts, ElementsAre(Pair(48, 1)));
  EXPECT_THAT(roster.view().gpus[2].xid_counts, ElementsAre(Pair(31, 1), Pair(48, 1)));
}

TEST(Roster, DoubtsEveryPidBesideAForeignOneAndForGoodIfThatStays) {
  Roster roster;
  const auto doubts_the_other_card = [&](Duration time, std::vector<BlindSpot> on_the_first) {
    std::vector gpus{card("a", 0), card("b", 1)};
    gpus[0].reading = {.taken = Instant{time}, .blind_spots = std::move(on_the_first)};
    gpus[1].reading = {.taken = Instant{time}};
    after(roster, gpus);
    return !roster.view().gpus[1].reading->blind_spots.empty();
  };
  EXPECT_TRUE(doubts_the_other_card(1s, {BlindSpot::kPids}));
  EXPECT_FALSE(doubts_the_other_card(2s, {})) << "it was a process that had just ended";
  EXPECT_TRUE(doubts_the_other_card(10s, {BlindSpot::kPids}));
  EXPECT_FALSE(doubts_the_other_card(11s, {}));
  for (const Duration time : {20s, 23s}) doubts_the_other_card(time, {BlindSpot::kPids});
  EXPECT_TRUE(doubts_the_other_card(1h, {}));
}

TEST(Roster, LogsASickCardWhileTheDriverAwaitsAReboot) {
  Roster roster;
  testing::internal::CaptureStderr();
  for (const GpuHealth health : {kWorking, kHung})
    roster.take({.problem = "reboot", .gpus = {card("a", 0, health)}}, kLost);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "gpuyard: reboot\ngpuyard: GPU 0: it is sick\n");
}

TEST(Roster, LogsEachChangeOnce) {
  Roster roster;
  testing::internal::CaptureStderr();
  for (const GpuHealth health : {kWorking, kHung, kHung, kWorking, kWorking}) after(roster, {card("a", 0, health)});
  for (int attempt = 0; attempt < 2; ++attempt) roster.take({.problem = "no driver"}, kLost);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "gpuyard: GPU 0: it is sick\ngpuyard: GPU 0 answers now\ngpuyard: no driver\n");
}

}  // namespace
}  // namespace gpuyard
