#include "lab.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Lab, StopsTheNewestProcessesThatCoverTheExcessAndNoNeedlessOne) {
  book("e1", kBen, {1}, 4_GiB);
  start(30, kBen, "e1", 1, 3_GiB);
  start(20, kBen, "e1", 1, 1_GiB);
  EXPECT_THAT(verdicts(), IsEmpty());
  start(10, kBen, "e1", 1, 2_GiB);
  start(11, kBen, "e1", 1, 100_MiB);
  EXPECT_THAT(verdicts(), ElementsAre("env_memory ben stop 11 stop 10"));
  gpu(1).processes[1].memory = 500_MiB;
  EXPECT_THAT(verdicts(), ElementsAre("env_memory ben stop 10"));
}

TEST_F(Lab, StopsNothingMoreForMemoryThatIsAboutToBeFreed) {
  book("e1", kBen, {1}, 4_GiB);
  const ProcessId both = start(10, kBen, "e1", 1, 3_GiB).process;
  start(10, kBen, "e1", 0).process = both;
  start(11, kBen, "e1", 1, 3_GiB);
  EXPECT_THAT(verdicts(), ElementsAre("env_devices ben stop 10", "env_memory ben"));
  rules.dying = {both};
  EXPECT_THAT(verdicts(), IsEmpty());
}

TEST_F(Lab, ActsOnNoStaleOrMissingReading) {
  book("e1", kBen, {1}, 4_GiB);
  start(10, kBen, "e1", 1, 5_GiB);
  start(11, kBen, "e1", 1, std::nullopt);
  EXPECT_THAT(verdicts(), ElementsAre("env_memory ben stop 10"));
  start(12, kAda, std::nullopt, 1);
  sharing.environments[0].gpus[0].idle = 3h;
  rules.quota = [](Uid) { return Quota{.max_gpus = 0}; };
  for (const std::optional<Duration> age : {std::optional<Duration>{4s}, std::optional<Duration>{}}) {
    gpu(1).age = age;
    EXPECT_THAT(verdicts(), IsEmpty());
  }
}

TEST_F(Lab, CallsAStrayOnAnotherUsersCardAnIntruder) {
  book("e1", kAda, {0});
  start(10, kBen, std::nullopt, 0).name = "\x1b[2J";
  const Breach breach = find_breaches(sharing, rules).at(0);
  EXPECT_EQ(breach.reason, R"(process 10 (\x1b[2J) of ben is on GPU 0 without a booking; it is held by ada)");
  EXPECT_EQ(breach.intruded_on.at(0).job_id, "e1");
}

TEST_F(Lab, CountsAStrayAgainstWhatItsOwnerHasBookedOfTheCard) {
  start(10, kBen, std::nullopt, 1, 3_GiB);
  EXPECT_THAT(verdicts(), ElementsAre("non_env_processes ben stop 10"));
  book("e1", kBen, {1}, 4_GiB);
  EXPECT_THAT(verdicts(), IsEmpty());
  start(11, kBen, "e1", 1, 2_GiB);
  EXPECT_THAT(verdicts(), ElementsAre("env_memory ben stop 10"));
  book("e2", kBen, {1}, 1_GiB);
  EXPECT_THAT(verdicts(), IsEmpty());
}

TEST_F(Lab, LeavesDisplayServersAloneButReportsOneThatIsTooLargeToBeOne) {
  GpuUse& server = start(10, kBen, std::nullopt, 0, 300_MiB);
  server.is_service = true;
  EXPECT_THAT(verdicts(), IsEmpty());
  server.memory = 9_GiB;
  EXPECT_THAT(verdicts(), ElementsAre("non_env_processes ben"));
}

TEST_F(Lab, OnlyWarnsInsideASlurmJob) {
  start(10, kAda, "4312", 0).in_slurm_job = true;
  EnvironmentStatus& inside = book("e1", kBen, {1}, 4_GiB);
  inside.slurm_job = "4313";
  inside.gpus[0].idle = 3h;
  rules.quota = [](Uid) { return Quota{.max_gpus = 0}; };
  start(11, kBen, "e1", 1, 5_GiB).in_slurm_job = true;
  EXPECT_THAT(verdicts(), ElementsAre("env_memory ben"));
  EXPECT_THAT(find_breaches(sharing, rules)[0].hindrance, HasSubstr("Slurm"));
}

TEST_F(Lab, SparesTheExemptAndWhatARuleThatIsOffWouldFind) {
  start(10, kAda, std::nullopt, 0);
  start(11, kBen, std::nullopt, 0).name = "ollama";
  start(12, kBen, std::nullopt, 0);
  rules.spares_user = [](Uid user) { return user == kAda; };
  rules.spares_program = [](const GpuUse& use) { return use.name == "ollama"; };
  EXPECT_THAT(verdicts(), ElementsAre("non_env_processes ben stop 12"));
  rules.policy.non_env_processes = Strictness::kOff;
  EXPECT_THAT(verdicts(), IsEmpty());
}

TEST_F(Lab, APersonalDaemonMindsOnlyWhatWasBookedThroughIt) {
  rules.only_booked = true;
  book("e1", kAda, {0}, 4_GiB);
  book("e2", kAda, {});
  start(10, kBen, std::nullopt, 0);
  start(11, kAda, std::nullopt, 0, 9_GiB);
  start(12, kAda, "e2", 1);
  EXPECT_THAT(verdicts(), IsEmpty());
  start(13, kAda, "e1", 0, 5_GiB);
  EXPECT_THAT(verdicts(), ElementsAre("env_memory ada stop 13"));
}

TEST_F(Lab, TakesTheNewestCardsBackFromAUserOverQuota) {
  book("e1", kAda, {0}, 4_GiB);
  book("e2", kAda, {1}, 4_GiB);
  book("e3", kAda, {0}, 4_GiB);
  start(10, kAda, "e1", 0);
  start(11, kAda, "e2", 1);
  EXPECT_THAT(verdicts(), IsEmpty()) << "the account is not known yet";
  rules.quota = [](Uid) { return Quota{.max_gpus = 1}; };
  EXPECT_THAT(verdicts(), ElementsAre("quota ada stop 11 take e2:1"));
  rules.quota = [](Uid) { return Quota{.max_gpu_memory = 8_GiB}; };
  EXPECT_THAT(verdicts(), ElementsAre("quota ada take e3:0"));
  rules.quota = [](Uid) { return Quota{.max_gpus = 1, .max_gpu_memory = 8_GiB}; };
  EXPECT_THAT(verdicts(), ElementsAre("quota ada stop 11 take e2:1"));
}

TEST_F(Lab, TakesNoSecondBookingWhereTheOneOverItsTimeMendsTheQuota) {
  book("e1", kAda, {0}).booked_for = 3h;
  book("e2", kAda, {1});
  start(10, kAda, "e1", 0);
  rules.quota = [](Uid) { return Quota{.max_gpus = 1, .max_time = 2h}; };
  EXPECT_THAT(verdicts(), ElementsAre("quota ada stop 10 take e1:0"));
}

TEST_F(Lab, TakesBackABookingWhoseGpusAreAllIdleAndSignalsNothing) {
  EnvironmentStatus& notebook = book("e1", kAda, {0, 1});
  start(10, kAda, "e1", 0, 9_GiB);
  notebook.gpus[0].idle = 3h;
  EXPECT_THAT(verdicts(), IsEmpty());
  notebook.gpus[1].idle = 2h;
  EXPECT_THAT(verdicts(), ElementsAre("idle ada take e1:0 take e1:1"));
  rules.spares_program = [](const GpuUse&) { return true; };
  EXPECT_THAT(verdicts(), IsEmpty());
}

}  // namespace
}  // namespace gpuyard
