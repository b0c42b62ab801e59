#include "share/escalation.h"

#include "lab.h"
#include "share/deadlines.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Ben has 4 GiB of GPU 1, and the grace is 30 s.
class Escalating : public Lab {
 protected:
  Escalating() { book("e1", kBen, {1}, 4_GiB); }

  /// Samples once a second, and gives what was done in which second.
  std::vector<std::string> pass(Duration span) {
    constexpr auto kNames = std::to_array({"warn", "tell", "stop"});
    std::vector<std::string> done;
    for (const Instant end = now_ + span; now_ < end; now_ += 1s) {
      const std::vector<Breach> breaches = find_breaches(sharing, rules);
      for (const Escalation::Step& step : escalation_.advance(breaches, now_)) {
        done.push_back(fmt::format("{} {}", kNames.at(static_cast<std::size_t>(step.kind)), (now_ - kStart) / 1s));
        if (step.kind != Escalation::Step::Kind::kStop) continue;
        for (const Offender& one : step.breach->to_stop) rules.dying.insert(one.process);
      }
    }
    return done;
  }

 private:
  static constexpr Instant kStart{1h};
  Instant now_ = kStart;
  Escalation escalation_{30s};
};

TEST_F(Escalating, WarnsAtOnceAndStopsOnAReadingFromAfterTheGrace) {
  start(10, kBen, "e1", 1, 5_GiB);
  gpu(1).age = 900ms;
  EXPECT_THAT(pass(2min), ElementsAre("warn 0", "stop 31"));
  start(11, kBen, "e1", 1, 5_GiB);
  EXPECT_THAT(pass(2min), ElementsAre("warn 120", "stop 151"));
}

TEST_F(Escalating, TellsAFlappingBreachOnceAndStopsNothingThatIsMendedInTime) {
  GpuUse& process = start(10, kBen, "e1", 1, 5_GiB);
  EXPECT_THAT(pass(29s), ElementsAre("warn 0"));
  for (int round = 0; round < 10; ++round) {
    process.memory = 3_GiB;
    EXPECT_THAT(pass(1s), IsEmpty());
    process.memory = 5_GiB;
    EXPECT_THAT(pass(29s), IsEmpty());
  }
  EXPECT_THAT(pass(1min), ElementsAre("stop 330"));
}

TEST_F(Escalating, StopsNoProcessOnAWarningAboutAnEarlierOne) {
  start(10, kBen, "e1", 1, 5_GiB);
  EXPECT_THAT(pass(5s), ElementsAre("warn 0"));
  gpu(1).processes.clear();
  EXPECT_THAT(pass(5s), IsEmpty());
  start(11, kBen, "e1", 1, 5_GiB);
  EXPECT_THAT(pass(2min), ElementsAre("warn 25", "stop 55"));
}

TEST_F(Escalating, StartsTheGraceAnewAfterAGapInTheReadings) {
  start(10, kBen, "e1", 1, 5_GiB);
  EXPECT_THAT(pass(20s), ElementsAre("warn 0"));
  gpu(1).age.reset();
  EXPECT_THAT(pass(40s), IsEmpty());
  gpu(1).age = 0s;
  EXPECT_THAT(pass(1min), ElementsAre("stop 90"));
}

TEST_F(Escalating, UnderWarnTellsOffenderAndHolderOnceUntilTheBreachIsLongOver) {
  rules.policy.non_env_processes = Strictness::kWarn;
  start(10, kAda, std::nullopt, 1);
  EXPECT_THAT(pass(20min), ElementsAre("warn 1", "tell 1"));
  gpu(1).processes.clear();
  EXPECT_THAT(pass(20min), IsEmpty());
  start(11, kAda, std::nullopt, 1);
  EXPECT_THAT(pass(1min), ElementsAre("warn 2401", "tell 2401"));
}

TEST(Deadline, WarnsAgainAfterAnExtensionAndThenEndsTheJob) {
  constexpr auto kNames = std::to_array({"warn", "end", "ending", "overdue"});
  Deadlines deadlines{2min};
  std::vector<EnvironmentStatus> environments{{.id = "e1"}, {.id = "e2"}};
  std::vector<std::string> done;
  for (int minute = 0; minute <= 122; ++minute) {
    environments[1].time_left = ((minute < 55 ? 60 : 120) - minute) * 1min;
    for (const Deadlines::Step& step : deadlines.advance(environments, Instant{minute * 1min}))
      done.push_back(fmt::format("{} {}", kNames.at(static_cast<std::size_t>(step.kind)), minute));
  }
  EXPECT_THAT(done, ElementsAre("warn 50", "warn 110", "end 120", "ending 121", "overdue 122"));
}

}  // namespace
}  // namespace gpuyard
