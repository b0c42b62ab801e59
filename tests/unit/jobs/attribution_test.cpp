#include <gmock/gmock.h>

#include "gpu_examples.h"
#include "insight/charging.h"
#include "insight/summary.h"
#include "jobs/live_job.h"
#include "model/charge.h"

namespace gpuyard {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

struct Using {
  Relation who;
  std::optional<double> load;
  std::optional<Bytes> memory;
};

class WhoseFigures : public testing::Test {
 protected:
  void book(std::optional<Bytes> fraction = std::nullopt) { live.attach(driver.gpus[0], false, fraction, now); }

  /// The card reads the sum of the uses, unless it is given figures. A relation's number serves as its PID.
  void run_for(int seconds, const std::vector<Using>& uses, std::optional<Using> card = std::nullopt,
               std::size_t gpu = 0) {
    GpuReading& reading = *driver.gpus[gpu].reading;
    reading = *idle_gpu(0).reading;
    for (const Using& use : uses) {
      reading.processes->push_back({Pid{100 + raw(use.who) + (use.who == Relation::kMember ? 0 : 100 * generation)},
                                    true, use.memory, use.load});
      *reading.utilization_percent += use.load.value_or(0);
      *reading.memory_used += use.memory.value_or(Bytes{});
    }
    if (card) std::tie(reading.utilization_percent, reading.memory_used) = std::pair{card->load, card->memory};
    for (int second = 0; second < seconds; ++second) {
      now += 1s;
      for (Gpu& each : driver.gpus) each.reading->taken = now;
      const auto relation = [](const Job&, const Gpu&, const GpuProcess& process) {
        return static_cast<Relation>(raw(process.pid) % 100);
      };
      live.sample({now, 1s, 8, &driver, relation}, {}, [](Pid pid) { return pid == Pid{100}; });
    }
  }

  JobReport::Gpu reported() { return summarize(live.job()).gpus.at(0); }
  GpuTime charged() {
    return Charge{.parts = {charge_part(live.job(), live.take_update().samples, {})}}
        .within({kMorning, kMorning + 1h})
        .time;
  }

  static constexpr Using kOwn{Relation::kMember, 20, 2_GiB};
  static constexpr Using kUntold{Relation::kMember};
  static constexpr Using kBusyCard{{}, 90, 15_GiB};
  int generation = 0;  // Of the other processes, whose PIDs it changes.
  Instant now = kBoot;
  DriverView driver{.settled = true, .gpus = {idle_gpu(0), idle_gpu(1)}};
  LiveJob live{{.start = kMorning}, kBoot};
};

class WithAnIntruder : public WhoseFigures, public testing::WithParamInterface<Relation> {};
INSTANTIATE_TEST_SUITE_P(Whoever, WithAnIntruder,
                         testing::Values(Relation::kStranger, Relation::kOwners, Relation::kUnknown));

TEST_P(WithAnIntruder, TheJobHasItsOwn) {
  book();
  run_for(101, {kOwn, {GetParam(), 70, 13_GiB}});
  EXPECT_EQ(reported().mean_utilization_percent, 20);
  EXPECT_EQ(reported().peak_memory, 2_GiB);
  EXPECT_GE(reported().contended, 100s);
  EXPECT_FALSE(reported().card_figures);
  EXPECT_TRUE(reported().shared);
  EXPECT_NEAR(to_seconds(charged().used), 20.1, 0.11);
}

TEST_F(WhoseFigures, AreTheJobsBesideAProcessThatTheDriverLeavesOut) {
  book();
  run_for(10, {kOwn}, kBusyCard);
  EXPECT_EQ(reported().mean_utilization_percent, 20);
  EXPECT_EQ(reported().contended, 9s);
}

TEST_F(WhoseFigures, AreTheJobsBesideADesktopWhichIsNoIntruder) {
  book();
  run_for(10, {kOwn, {Relation::kDisplay, 3, 900_MiB}});
  EXPECT_EQ(reported().mean_utilization_percent, 20);
  EXPECT_EQ(reported().peak_memory, 2_GiB);
  EXPECT_EQ(reported().contended, 0s);
}

TEST_F(WhoseFigures, AreTheCardsWhileOnlyAServerOfTheOwnersWorks) {
  book();
  run_for(10, {{Relation::kMember, 0, 300_MiB}, {Relation::kOwners, 70, 13_GiB}});
  EXPECT_EQ(reported().mean_utilization_percent, 70);
  EXPECT_TRUE(reported().card_figures);
  EXPECT_EQ(reported().contended, 0s);
}

TEST_F(WhoseFigures, AreTakenBackWhenThatServerTurnsOutToBeAnIntruder) {
  book();
  const Using other{Relation::kOwners, 70, 13_GiB};
  run_for(11, {other});
  run_for(10, {kOwn, other});
  EXPECT_EQ(reported().mean_utilization_percent, 10);
  EXPECT_EQ(reported().peak_memory, 2_GiB);
  EXPECT_FALSE(reported().card_figures);
  EXPECT_EQ(reported().contended, 20s);
  const JobUpdate update = live.take_update();
  EXPECT_EQ(update.disowned, std::vector{Source{0}});
  EXPECT_EQ(update.samples[5].cells.max(Source{0}, Channel::kGpuUtilization), 0);
}

TEST_F(WhoseFigures, AreTheCardsAndCreditNobodyWhereAnIntruderCannotBeToldApart) {
  book();
  run_for(10, {kUntold, {Relation::kStranger}}, kBusyCard);
  EXPECT_EQ(reported().mean_utilization_percent, 90);
  EXPECT_TRUE(reported().card_figures);
  EXPECT_EQ(charged().unmeasured, 10s);
}

TEST_F(WhoseFigures, TakeNoIntruderForAServerWhileTheJobsOwnLoadIsUnknown) {
  book();
  run_for(10, {kUntold, {Relation::kOwners}}, kBusyCard);
  EXPECT_EQ(reported().contended, 9s);
  EXPECT_EQ(charged().used, 0s);
}

TEST_F(WhoseFigures, AreTheJobsBesideIntrudersThatEachLiveForOneSample) {
  book();
  run_for(1, {kOwn});
  for (int round = 1; round <= 10; ++round) {
    generation = round;
    run_for(1, {kOwn, {Relation::kOwners, 20, 13_GiB}});
  }
  EXPECT_EQ(reported().contended, 9s);
  EXPECT_EQ(reported().peak_memory, 2_GiB);
}

struct Blindness {
  const char* name;
  std::vector<Using> uses;
};

class InAContainer : public WhoseFigures, public testing::WithParamInterface<Blindness> {};
INSTANTIATE_TEST_SUITE_P(Driver, InAContainer,
                         testing::Values(Blindness{"ListsNothing"},
                                         Blindness{"ListsTheHostsPids", {{Relation::kUnknown, 90, 15_GiB}}},
                                         Blindness{"GivesNoFigures", {{Relation::kMember}}}),
                         [](const auto& test) { return test.param.name; });

TEST_P(InAContainer, AWholeCardKeepsTheCardsFigures) {
  book();
  run_for(10, GetParam().uses, kBusyCard);
  EXPECT_EQ(reported().mean_utilization_percent, 90);
  EXPECT_TRUE(reported().card_figures);
  EXPECT_EQ(reported().contended, 0s);
}

TEST_P(InAContainer, ALateLastReadingDoesNotMakeAFractionsStartStandForItsWork) {
  book(4_GiB);
  run_for(10, {});
  run_for(10, GetParam().uses, kBusyCard);
  driver.gpus[0].reading.reset();
  now += 1s;
  live.sample({now, 1s, 8, &driver}, {}, {});
  EXPECT_EQ(reported().mean_utilization_percent, std::nullopt);
  EXPECT_EQ(reported().peak_memory, std::nullopt);
}

TEST_P(InAContainer, AFractionHasNoneAndIsNotIdle) {
  book(4_GiB);
  run_for(10, GetParam().uses, kBusyCard);
  EXPECT_EQ(reported().mean_utilization_percent, std::nullopt);
  EXPECT_EQ(reported().peak_memory, std::nullopt);
  EXPECT_THAT(reported().not_measured, Optional(HasSubstr("single processes")));
  EXPECT_EQ(live.job().gpus[0].idle_since, std::nullopt);
  EXPECT_EQ(charged().idle, 0s);
  run_for(2, GetParam().uses, Using{{}, 0, 15_GiB});
  EXPECT_TRUE(live.job().gpus[0].idle_since) << "nobody works on an idle card";
}

TEST_F(WhoseFigures, UnderMpsAreMissingForAFractionAndItsOwnForAWholeCard) {
  const std::vector<Using> uses{{Relation::kMember, 0, 2_GiB}, {Relation::kMpsServer, 80, 30_MiB}};
  book(4_GiB);
  run_for(5, uses);
  EXPECT_EQ(reported().mean_utilization_percent, std::nullopt);
  EXPECT_EQ(reported().peak_memory, 2_GiB);
  live.rebook(live.job().gpus[0].uuid, std::nullopt, now);
  run_for(5, uses);
  EXPECT_EQ(reported().mean_utilization_percent, 80);
  EXPECT_FALSE(reported().card_figures);
}

TEST_F(WhoseFigures, HaveNoFalseZeroAfterTheProcessHasGone) {
  for (const std::optional<Bytes> fraction : {std::optional{4_GiB}, std::optional<Bytes>{}}) {
    live = LiveJob{{.start = kMorning}, now};
    book(fraction);
    run_for(5, {{Relation::kMember, 100, 2_GiB}});
    run_for(1, {});
    EXPECT_EQ(reported().mean_utilization_percent, 100);
    live.sample({now += 30ms, 1s, 8, &driver}, {}, [](Pid) { return false; });
    EXPECT_EQ(reported().mean_utilization_percent, 100) << "the same reading says no more the second time";
    run_for(5, {});
    EXPECT_EQ(reported().mean_utilization_percent, 50) << "from then on it is idle";
  }
}

TEST_F(WhoseFigures, SayWhyTheyAreMissing) {
  book();
  EXPECT_THAT(reported().not_measured, Optional(HasSubstr("no sample yet")));
  run_for(5, {}, Using{{}, std::nullopt, Bytes{}});
  EXPECT_THAT(reported().not_measured, Optional(HasSubstr("gives no load")));
}

TEST_F(WhoseFigures, LeaveOutPowerThatIsImpossible) {
  book();
  run_for(0, {kOwn});
  for (const double watts : {60, 590, 60}) {
    GpuReading& reading = *driver.gpus[0].reading;
    std::tie(reading.power_watts, reading.power_limit_watts, reading.taken) = std::tuple{watts, 80, now += 1s};
    live.sample({now, 1s, 8, &driver}, {}, [](Pid) { return true; });
  }
  EXPECT_EQ(reported().mean_power_watts, 60);
  EXPECT_EQ(reported().energy_joules, 120);
}

TEST_F(WhoseFigures, OnAGpuThatTheJobWasNotGivenAreKeptApart) {
  book();
  run_for(5, {kOwn}, std::nullopt, 1);
  ASSERT_EQ(live.job().wrong_gpus.size(), 1);
  EXPECT_EQ(live.job().wrong_gpus[0].label, "1");
  EXPECT_EQ(live.job().wrong_gpus[0].time, 5s);
  EXPECT_EQ(reported().mean_utilization_percent, 0);
}

TEST_F(WhoseFigures, OfAContextThatStaysOnAGpuThatWasGivenUpAreNoFault) {
  book();
  run_for(5, {kOwn});
  live.detach(driver.gpus[0].identity.uuid, now);
  run_for(5, {{Relation::kMember, 0, 300_MiB}});
  EXPECT_THAT(live.job().wrong_gpus, IsEmpty());
  run_for(1, {kOwn});
  EXPECT_EQ(live.job().wrong_gpus.size(), 1);
}

}  // namespace
}  // namespace gpuyard
