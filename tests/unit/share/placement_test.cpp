#include "share/placement.h"

#include <gmock/gmock.h>

#include <deque>

#include "gpu_examples.h"
#include "share/quota.h"
#include "share/refusal.h"
#include "share/steering.h"
#include "share/survey.h"

namespace gpuyard {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Sight = Occupant::Sight;
using Uuids = std::vector<std::string>;

class Placing : public testing::Test {
 protected:
  void occupy(std::size_t gpu, const GpuProcess& process, const Occupant& occupant) {
    GpuReading& reading = *driver.gpus[gpu].reading;
    reading.processes->push_back(process);
    *reading.memory_used += process.memory.value_or(Bytes{});
    occupants[process.pid] = occupant;
  }

  Job& hold(Uid owner, int index, std::optional<Bytes> fraction = std::nullopt) {
    return jobs.emplace_back(
        Job{.id = fmt::format("e{}", jobs.size() + 4),
            .name = "train.py",
            .uid = owner,
            .user = owner == kAda ? "ada" : "ben",
            .start = kMorning,
            .elapsed = 2h,
            .gpus = {{.uuid = driver.gpus[index].identity.uuid, .holds = {{.fraction = fraction, .from = kMorning}}}}});
  }

  NodeStatus node() {
    SurveyInput input{.driver = &driver,
                      .now = kBoot,
                      .excluded = excluded,
                      .occupant = [&](Pid pid) { return occupants[pid]; },
                      .just_vacated = [&](const Gpu&) { return just_vacated; }};
    for (const Job& job : jobs) input.jobs.push_back(&job);
    return {.node = "lab", .time = kMorning + 2h, .gpus = survey_gpus(input)};
  }

  Result<std::vector<std::size_t>> ask_for(std::size_t count, std::optional<Bytes> fraction = std::nullopt,
                                           GpuChoice choice = {}) {
    const Demand demand{std::move(choice), count, fraction};
    const auto placement = place(node().gpus, demand, ben);
    obstacle = placement.obstacle;
    if (obstacle != Obstacle::kNone) return refusal(node(), demand, placement);
    return placement.gpus;
  }

  DriverView driver{.gpus = {idle_gpu(0), idle_gpu(1), idle_gpu(2)}};
  std::deque<Job> jobs;
  Asker ben{.uid = kBen, .user = "ben"};
  Obstacle obstacle = Obstacle::kNone;
  std::vector<std::string> excluded;
  std::map<Pid, Occupant> occupants;
  bool just_vacated = false;
};

TEST_F(Placing, RefusesAllOrNothingAndSaysWhoHasWhatSinceWhen) {
  Job& job = hold(kAda, 0);
  job.until = kMorning + 8h;
  job.gpus[0].idle_since = kMorning + 90min;
  occupy(1, {.pid = Pid{42}, .computes = true, .memory = 2_GiB}, {Sight::kAlive, "ben", "python", kMorning + 1h});
  EXPECT_THAT(*ask_for(1), ElementsAre(2));
  EXPECT_THAT(ask_for(2).error().message,
              AllOf(HasSubstr("only 1 GPU is free"), HasSubstr("GPU 0: held by ada (job e4, train.py) since"),
                    HasSubstr("(2h 00m), until 2026-03-0"), HasSubstr(", idle for 30m 00s"),
                    HasSubstr("GPU 1: used without a booking by ben (process 42, python, 2.0 GiB) since")));
}

TEST_F(Placing, TakesADisplaysCardLastAndARenderersNever) {
  occupy(0, {.pid = Pid{5}, .computes = true, .memory = 300_MiB}, {Sight::kAlive, "root", "Xorg"});
  occupy(0, {.pid = Pid{6}, .memory = 900_MiB}, {Sight::kAlive, "ada", "firefox"});
  occupy(1, {.pid = Pid{7}, .memory = 9_GiB}, {Sight::kAlive, "ben", "blender"});
  EXPECT_THAT(*ask_for(1), ElementsAre(2));
  EXPECT_THAT(*ask_for(2), ElementsAre(0, 2));
}

TEST_F(Placing, KeepsOffUseThatItCannotSeeButNotOffWhatHasJustEnded) {
  occupy(0, {.pid = Pid{5}, .computes = true, .memory = 5_GiB}, {Sight::kUnseen});
  driver.gpus[1].reading->memory_used = 5_GiB;
  occupy(2, {.pid = Pid{6}, .computes = true, .memory = 5_GiB}, {Sight::kJustEnded});
  EXPECT_THAT(*ask_for(1), ElementsAre(2));
  just_vacated = true;
  EXPECT_THAT(*ask_for(3), ElementsAre(0, 1, 2));
}

TEST_F(Placing, SkipsExcludedAndFaultyCards) {
  excluded = {"0", "gpu-11"};
  driver.gpus[2] = {.identity = driver.gpus[2].identity, .health = GpuHealth::kHung, .problem = "no answer"};
  EXPECT_THAT(ask_for(1).error().message,
              AllOf(HasSubstr("GPU 1: excluded by the admin"), HasSubstr("GPU 2: hung: no answer")));
}

TEST_F(Placing, GivesMigInstancesOneAtATimeAndNeverTheirCard) {
  driver.gpus.resize(1);
  for (const int slot : {0, 1}) driver.gpus.push_back(mig_instance_of(driver.gpus[0], slot));
  EXPECT_THAT(*ask_for(1), ElementsAre(1));
  EXPECT_THAT(ask_for(2).error().message, HasSubstr("only one MIG instance"));
  EXPECT_EQ(visible_devices(driver.gpus, Uuids{"MIG-0-0"}), "MIG-0-0");
}

TEST_F(Placing, PacksFractionsSoThatWholeCardsStayFree) {
  hold(kAda, 1, 4_GiB);
  hold(kAda, 2, 10_GiB);
  EXPECT_THAT(*ask_for(1, 6_GiB), ElementsAre(2));
  EXPECT_THAT(*ask_for(1, 7_GiB), ElementsAre(1));
  EXPECT_THAT(*ask_for(2, 6_GiB), ElementsAre(1, 2));
  EXPECT_THAT(*ask_for(1, 13_GiB), ElementsAre(0));
}

TEST_F(Placing, DoesNotHandOutWhatSomebodyUsesBeyondTheirFraction) {
  occupy(0, {.pid = Pid{5}, .computes = true, .memory = 12_GiB},
         {.sight = Sight::kAlive, .job = &hold(kAda, 0, 4_GiB)});
  EXPECT_THAT(*ask_for(1, 4_GiB), ElementsAre(0));
  EXPECT_THAT(*ask_for(1, 5_GiB), ElementsAre(1));
}

TEST_F(Placing, LetsTheOwnerOfUnbookedUseHaveThatCardLast) {
  occupy(0, {.pid = Pid{5}, .computes = true, .memory = 1_GiB}, {.sight = Sight::kAlive, .uid = kBen});
  EXPECT_THAT(*ask_for(2), ElementsAre(1, 2));
  EXPECT_THAT(*ask_for(3), ElementsAre(0, 1, 2));
}

TEST_F(Placing, TakesTheFirstFreeOfTheNamed) {
  const GpuChoice backwards{.indices = {"2", "1", "0"}};
  EXPECT_THAT(*ask_for(1, std::nullopt, backwards), ElementsAre(2));
  hold(kAda, 2);
  EXPECT_THAT(*ask_for(1, std::nullopt, backwards), ElementsAre(1));
}

TEST_F(Placing, GivesTheRealReasonWhenACardHasRoom) {
  hold(kAda, 0);
  hold(kAda, 1, 14_GiB);
  occupy(2, {.pid = Pid{7}, .computes = true, .memory = 1_GiB}, {.sight = Sight::kAlive, .user = "ada", .uid = kAda});
  EXPECT_THAT(ask_for(1, 4_GiB).error().message,
              HasSubstr("no GPU is available, as GPU 2 is in use without a booking"));
  EXPECT_THAT(ask_for(1, 4_GiB, {.indices = {"1"}}).error().message, HasSubstr("no GPU has that much left to book"));
  driver.gpus[2] = idle_gpu(2);
  EXPECT_EQ(place(node().gpus, {{}, 1, 4_GiB}, ben, {.kept = {2}}).reason,
            "no GPU is available, as others are ahead of you in the queue");
}

TEST_F(Placing, ChoosesByIndexTypeAndMemory) {
  driver.gpus[1].identity.name = "NVIDIA A100-SXM4-80GB";
  driver.gpus[2].reading->memory_usable = 40_GiB;
  EXPECT_THAT(*ask_for(1, {}, {.gpu_type = "a100 sxm"}), ElementsAre(1));
  EXPECT_THAT(*ask_for(1, {}, {.min_memory = 17_GiB}), ElementsAre(2));
  EXPECT_THAT(*ask_for(2, {}, {.indices = {"2", "GPU-0000"}}), ElementsAre(0, 2));
  EXPECT_THAT(ask_for(1, {}, {.gpu_type = "h100"}).error().message,
              AllOf(HasSubstr("no GPU to hand out that has 'h100' in its name"),
                    HasSubstr("GPU 1 (NVIDIA A100-SXM4-80GB, 16.0 GiB): free")));
  EXPECT_EQ(obstacle, Obstacle::kNever);
}

TEST_F(Placing, OverSubscribesOnlyOnesOwnCardsUnlessTheAdminAllowsMore) {
  hold(kAda, 0);
  hold(kBen, 1, 1_GiB);
  hold(kBen, 1, 1_GiB);
  EXPECT_THAT(*ask_for(2, {}, {.over_subscribe = true}), ElementsAre(1, 2));
  EXPECT_THAT(ask_for(3, {}, {.over_subscribe = true}).error().message, HasSubstr("over_subscribe = true"));
  ben.may_crowd_others = true;
  EXPECT_THAT(*ask_for(2, {}, {.over_subscribe = true}), ElementsAre(0, 2));
  EXPECT_FALSE(ask_for(1, 999_GiB, {.over_subscribe = true}));
}

TEST_F(Placing, CountsTheMemoryThatMigInstancesShare) {
  driver.gpus.resize(1);
  for (const int slot : {0, 1}) driver.gpus.push_back(mig_instance_of(driver.gpus[0], slot));
  hold(kAda, 1, 10_GiB);
  EXPECT_FALSE(ask_for(1, 7_GiB));
  driver.gpus[2].identity.mig->gpu_instance = 1;
  EXPECT_THAT(*ask_for(1, 7_GiB), ElementsAre(2));
}

TEST_F(Placing, KeepsAUserAtTheirQuotaToTheCardsThatTheyHave) {
  ben.quota = {.max_gpus = 1, .max_gpu_memory = 9_GiB};
  hold(kAda, 0, 11_GiB);
  hold(kBen, 2, 4_GiB);
  EXPECT_THAT(*ask_for(1, 5_GiB), ElementsAre(2));
  EXPECT_THAT(ask_for(1, 6_GiB).error().message,
              HasSubstr("your quota is 9.0 GiB of GPU memory; you hold 4.0 GiB, and this would make 10.0 GiB"));
  EXPECT_EQ(obstacle, Obstacle::kQuota);
  EXPECT_THAT(ask_for(2, 1_GiB).error().message, HasSubstr("your quota is 1 GPU; you hold 1, and this would make 2"));
  EXPECT_EQ(obstacle, Obstacle::kNever);
}

TEST_F(Placing, RebooksInPlaceOrNotAtAll) {
  hold(kAda, 0, 8_GiB);
  const Job& own = hold(kBen, 0, 4_GiB);
  occupy(0, {.pid = Pid{5}, .computes = true, .memory = 2_GiB}, {.sight = Sight::kAlive, .job = &own});
  ben.job_id = own.id;
  const auto obstacle_to = [&](std::optional<Bytes> fraction) {
    auto gpus = node().gpus;
    return rebook(gpus, fraction, ben).obstacle;
  };
  EXPECT_EQ(obstacle_to(8_GiB), Obstacle::kNone);
  EXPECT_EQ(obstacle_to(2_GiB), Obstacle::kNone);
  EXPECT_EQ(obstacle_to(9_GiB), Obstacle::kBusy);
  EXPECT_EQ(obstacle_to(std::nullopt), Obstacle::kBusy);
  EXPECT_EQ(obstacle_to(1_GiB), Obstacle::kNever);
  auto gpus = node().gpus;
  EXPECT_EQ(rebook(gpus, 99_GiB, ben).reason, "GPU 0 has 16.0 GiB to hand out");
}

TEST(Quotas, AreTheUsersOwnThenTheBestOfTheirGroupsThenEveryones) {
  const Limits limits{
      .everyone = {1, 10_GiB, 8h},
      .groups = {{"vision", {.max_gpus = 4}}, {"staff", {.max_gpus = 2, .max_time = kUnlimited.max_time}}},
      .users = {{"ada", {.max_gpus = 3}}}};
  const std::vector<std::string> both{"staff", "vision"};
  EXPECT_EQ(quota_for(limits, "ada", both).max_gpus, 3);
  EXPECT_EQ(quota_for(limits, "ben", both).max_gpus, 4);
  EXPECT_EQ(quota_for(limits, "ben", both).max_gpu_memory, 10_GiB);
  EXPECT_EQ(quota_for(limits, "ben", both).max_time, std::nullopt);
  EXPECT_EQ(quota_for(limits, "ben", {}).max_time, 8h);
}

TEST_F(Placing, GivesACardInExclusiveModeToOneBookingAtATime) {
  driver.gpus.resize(2);
  driver.gpus[0].reading->compute_mode = ComputeMode::kExclusive;
  EXPECT_THAT(*ask_for(1, 4_GiB), ElementsAre(1));
  hold(kAda, 1);
  EXPECT_THAT(*ask_for(1, 4_GiB), ElementsAre(0));
  hold(kBen, 0, 4_GiB);
  EXPECT_THAT(ask_for(1, 4_GiB).error().message, HasSubstr("GPU 0 is in exclusive mode"));
  EXPECT_EQ(obstacle, Obstacle::kBusy);
  EXPECT_FALSE(ask_for(1, 4_GiB, {.over_subscribe = true}));
  EXPECT_EQ(room_for_fractions(node().gpus)[0], Bytes{});

  occupy(0, {.pid = Pid{9}, .computes = true, .memory = 30_MiB}, {Sight::kAlive, "root", std::string{kMpsServerName}});
  EXPECT_THAT(*ask_for(1, 4_GiB), ElementsAre(0));
}

TEST_F(Placing, KeepsOffACardInExclusiveModeThatHasTheAskersOwnProcess) {
  driver.gpus.resize(1);
  occupy(0, {.pid = Pid{9}, .computes = true, .memory = 1_GiB}, {.sight = Sight::kAlive, .user = "ben", .uid = kBen});
  EXPECT_TRUE(ask_for(1));
  driver.gpus[0].reading->compute_mode = ComputeMode::kExclusive;
  EXPECT_FALSE(ask_for(1));
  EXPECT_FALSE(ask_for(1, 4_GiB));
}

TEST_F(Placing, NeverGivesAProhibitedCard) {
  driver.gpus[0].reading->compute_mode = ComputeMode::kProhibited;
  EXPECT_THAT(*ask_for(2), ElementsAre(1, 2));
  EXPECT_THAT(ask_for(3).error().message, HasSubstr("GPU 0: excluded: its compute mode is prohibited"));
}

TEST_F(Placing, TakesCoherentMemoryForUseOnlyUnderLoad) {
  for (Gpu& gpu : driver.gpus) {
    gpu.identity.memory_kind = MemoryKind::kCoherent;
    gpu.reading->memory_used = 5_GiB;
  }
  driver.gpus[0].reading->utilization_percent = 80;
  EXPECT_THAT(*ask_for(2), ElementsAre(1, 2));
  EXPECT_FALSE(ask_for(3));
}

}  // namespace
}  // namespace gpuyard
