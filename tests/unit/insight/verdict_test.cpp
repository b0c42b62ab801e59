// What is said of a job that failed, hangs, waits for people, had company, or was seen only in part.

#include <csignal>

#include "insight/summary.h"
#include "made_up_job.h"

namespace gpuyard {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Verdict : public MadeUpJob {
 protected:
  /// Call after the last stretch.
  void keep_running() {
    part.job.elapsed = *part.job.end - part.job.start;
    part.job.end.reset();
  }

  void drop_from_last_rows(std::size_t rows, std::initializer_list<Channel> channels) {
    for (Row& row : std::span{part.series}.last(rows)) {
      for (const Channel channel : channels) row.cells.take(Source{0}, channel);
    }
  }

  inline static const Stretch kStandstill{.loads = {0}, .cores = 0};
  inline static const Stretch kSpinning{.length = 3h, .loads = {100}, .cores = 1, .watts = 90};
};

TEST_F(Verdict, PraisesOnlyWhatIsKnownToHaveSucceeded) {
  live({});
  EXPECT_EQ(first().title, "GPU load was high");
  EXPECT_THAT(first().evidence, HasSubstr("Whether the job succeeded is not known"));
  part.job.ending = {.exit_code = 0};
  EXPECT_EQ(first().title, "The hardware is well used");
  part.job.ending = {.exit_code = 1};
  EXPECT_THAT(codes(), ElementsAre("failed"));
  EXPECT_EQ(first().evidence, "It exited with status 1.");
  for (const auto& [state, name] : names(JobState{})) {
    part.job.ending = {.state = state};
    EXPECT_EQ(codes() == std::vector<std::string>{"failed"}, is_failure(state)) << name;
  }
}

TEST_F(Verdict, PutsAFailureFirstEvenWithNothingToJudge) {
  part.job.ending = {.signal = SIGSEGV};
  EXPECT_THAT(codes(), ElementsAre("failed", "too-short"));
  live({.loads = {0}});
  part.job.ending = {.signal = SIGINT, .state = JobState::kCancelled};
  EXPECT_THAT(codes(), ElementsAre("failed", "gpu-unused"));
}

TEST_F(Verdict, TakesAKillForRamForNoProofOfFailure) {
  live({});
  part.job.oom_kills = 1;
  EXPECT_THAT(codes(), ElementsAre("out-of-memory"));
  part.job.ending.exit_code = 137;
  EXPECT_THAT(codes(), ElementsAre("failed", "out-of-memory"));
}

TEST_F(Verdict, NamesTheLikelyCauseOfAFailure) {
  part.job.ending = {.exit_code = 1};
  live({.gpu_gibibytes = 79});
  live({.length = 10min});
  EXPECT_THAT(first().evidence, Not(HasSubstr("full")));
  live({.length = 10s, .gpu_gibibytes = 79});
  live({.length = 10s, .loads = {0}, .gpu_gibibytes = 0});
  EXPECT_THAT(first().evidence, HasSubstr("GPU 0 was full at the end, with 79.0 GiB of 80.0 GiB"));

  part.job.note(kMorning + 5min, kXidEvent, "GPU 0 reported Xid 31");
  EXPECT_THAT(first().evidence, Not(HasSubstr("Xid")));
  EXPECT_THAT(codes(), Contains("gpu-fault"));
  part.job.note(*part.job.end, kXidEvent, "GPU 0 reported Xid 79");
  EXPECT_THAT(first().evidence, HasSubstr("The likely cause: GPU 0 reported Xid 79"));
  EXPECT_THAT(first().advice, HasSubstr("admin"));
}

TEST_F(Verdict, BlamesAnIntruderForTheMemoryThatItTook) {
  part.job.ending = {.exit_code = 1};
  live({.gpu_gibibytes = 20, .more = {{kGpuContended, 100}, {kGpuIntrudersMemory, (59_GiB).real()}}});
  EXPECT_THAT(codes(), ElementsAre("failed", "gpu-contended"));
  EXPECT_THAT(first().evidence, HasSubstr("somebody else's process had 59.0 GiB"));
}

TEST_F(Verdict, DoesNotPraiseAJobWhoseGpuFellOffTheBus) {
  part.job.ending = {.exit_code = 0};
  live({});
  part.job.note(kMorning, kGpuFaultEvent, "GPU 0 gave no readings");
  EXPECT_THAT(codes(), ElementsAre("healthy")) << "it answered again";
  drop_from_last_rows(2, {kGpuUtilization, kGpuMemoryUsed, kGpuPower, kGpuPowerLimit, kPcieToGpu});
  EXPECT_THAT(codes(), ElementsAre("gpu-fault"));
  part.job.ending = {.exit_code = 1};
  EXPECT_THAT(codes(), ElementsAre("failed"));
  EXPECT_THAT(first().evidence, HasSubstr("GPU 0 stopped answering"));
}

TEST_F(Verdict, DoesNotPraiseAJobThatIsSeenInPart) {
  live({});
  const JobPart whole = part;
  part.job.node_count = 2;
  EXPECT_THAT(codes(), IsEmpty());
  part = whole;
  part.series.erase(part.series.begin() + 50, part.series.end() - 50);
  EXPECT_THAT(codes(), IsEmpty());
  part = whole;
  part.job.note(kMorning, kNotMeasuredEvent, "its end was not measured");
  EXPECT_THAT(codes(), IsEmpty());
  part = whole;
  drop_from_last_rows(40, {kGpuUtilization});
  EXPECT_THAT(codes(), ElementsAre("healthy"));
  keep_running();
  EXPECT_THAT(codes(), IsEmpty()) << "nothing is known of now";
}

TEST_F(Verdict, SeesAHangHoweverLongTheJobRan) {
  for (const Duration work : {Duration{30min}, Duration{20h}, Duration{100h}}) {
    for (const Stretch& hang : {kStandstill, kSpinning}) {
      part = kNewJob;
      live({.length = work});
      live(hang);
      keep_running();
      ASSERT_THAT(codes(), ElementsAre("hung")) << duration_text(work);
      EXPECT_THAT(first().evidence, HasSubstr("for the last " + duration_text(hang.length)));
    }
  }
}

TEST_F(Verdict, SeesAHangInWhichOneRankStandsAndItsPeerSpins) {
  live({.length = 20h, .loads = {95, 95}});
  live({.loads = {0, 100}, .watts = 90});
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("hung"));
}

TEST_F(Verdict, NamesTheOneGpuThatHasStopped) {
  live({.length = 20h, .loads = {95, 95, 95, 95}});
  live({.length = 3h, .loads = {95, 95, 0, 95}});
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("hung"));
  EXPECT_THAT(first().evidence, HasSubstr("GPU 2 stood still for the last 3h 00m"));
}

TEST_F(Verdict, GivesNoPraiseForAnHourOfBlips) {
  live({.length = 20h});
  for (int blip = 0; blip < 12; ++blip) {
    live({.length = 290s, .loads = {0}});
    live({.length = 10s, .loads = {12}});
  }
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("idle-tail"));
  EXPECT_THAT(first().evidence, HasSubstr("did next to nothing for the last 1h 00m"));
}

TEST_F(Verdict, GivesNoPraiseOnceTheCommandHasFailedThoughAWorkerLingers) {
  live({});
  keep_running();
  part.job.ending = {.exit_code = 1};
  EXPECT_THAT(codes(), ElementsAre("failed"));
}

TEST_F(Verdict, TakesNoSlowedCardForOneThatSpins) {
  live({.length = 5h});
  live({.watts = 120, .more = {{kThrottledByHardware, 100}}});
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("gpu-throttled"));
}

TEST_F(Verdict, CallsNoPauseAHang) {
  const auto pausing_for = [&](Duration usual, Duration now) {
    part = kNewJob;
    live({.length = 10h});
    live({.length = usual, .loads = {0}});
    live({.length = 10h});
    live({.length = now, .loads = {0}});
    keep_running();
    return codes();
  };
  EXPECT_THAT(pausing_for(40min, 15min), ElementsAre("healthy"));
  EXPECT_THAT(pausing_for(40min, 35min), ElementsAre("idle-tail"));
  EXPECT_EQ(first().severity, Severity::kNote);
  EXPECT_THAT(pausing_for(40min, 50min), ElementsAre("hung"));
  EXPECT_THAT(pausing_for(1min, 2min), ElementsAre("healthy"));
  EXPECT_THAT(pausing_for(1min, 19min), ElementsAre("idle-tail"));
  EXPECT_THAT(pausing_for(1min, 20min), ElementsAre("hung"));
}

TEST_F(Verdict, CallsNoJobHungThatFinishedOrGaveItsMemoryBack) {
  live({.length = 20h});
  live(kStandstill);
  EXPECT_THAT(codes(), ElementsAre("hung"));
  part.job.ending = {.state = JobState::kTimeout};
  EXPECT_THAT(codes(), ElementsAre("failed", "hung"));
  EXPECT_THAT(first().evidence + first().advice, AllOf(HasSubstr("it hung"), Not(HasSubstr("--time"))));
  part.job.ending = {.exit_code = 0};
  EXPECT_THAT(codes(), ElementsAre("idle-tail"));
  part = kNewJob;
  live({.length = 20h});
  live({.loads = {0}, .cores = 0, .gpu_gibibytes = 0});
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("idle-tail"));
  EXPECT_EQ(first().severity, Severity::kWarning);
}

TEST_F(Verdict, SeesAHangThatIsShorterThanARowOfAVeryLongJob) {
  live({.length = 100h});
  part.series = regroup(part.series, kMorning, 1h);
  keep_running();
  part.job.gpus[0].idle_since = kMorning + 100h - 25min;
  EXPECT_THAT(codes(), ElementsAre("hung"));
}

TEST_F(Verdict, IsAboutNowWhenARunningJobHasSlowedDown) {
  live({.length = 20h});
  live({.loads = {20}, .cores = 7.8});
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("cpu-bound"));
  EXPECT_EQ(first().from, kMorning + 20h);
}

TEST_F(Verdict, TellsEachKindOfJobHowItCanEnd) {
  live({});
  live(kStandstill);
  keep_running();
  part.job.id = "17";
  EXPECT_THAT(first().advice, HasSubstr("`scancel 17`"));
  part.job.kind = JobKind::kEnvironment;
  part.job.id = "e17";
  EXPECT_THAT(first().advice, HasSubstr("`gpuyard release e17`"));
  part.job.is_run = true;
  EXPECT_THAT(first().advice, AllOf(HasSubstr("Ctrl-C"), Not(HasSubstr("deactivate")), Not(HasSubstr("scancel"))));
}

TEST_F(Verdict, NamesTheIdleTimeAndMemoryOfANotebook) {
  for (int burst = 0; burst < 3; ++burst) {
    live({.length = 3min, .gpu_gibibytes = 10});
    live({.length = 40min, .loads = {0}, .cores = 0, .gpu_gibibytes = 10});
  }
  EXPECT_THAT(codes(), ElementsAre("mostly-idle"));
  EXPECT_THAT(first().evidence, HasSubstr("idle for 2h 00m of 2h 09m, and for 40m 00s at a stretch, with 10.0 GiB"));
  live({.length = 5h, .loads = {0}, .cores = 0, .gpu_gibibytes = 10});
  keep_running();
  EXPECT_THAT(codes(), ElementsAre("mostly-idle"));
}

TEST_F(Verdict, TakesNoJobForANotebookThatWorksOnTheCpuMeanwhile) {
  for (int burst = 0; burst < 5; ++burst) {
    live({.length = 10min, .loads = {0}, .cores = 7.8});
    live({.length = 3min});
  }
  EXPECT_THAT(codes(), AllOf(Contains("cpu-bound"), Not(Contains("mostly-idle"))));
}

TEST_F(Verdict, NamesAnIntruderAndGuessesNoOtherCause) {
  live({.loads = {20},
        .more = {{kGpuContended, 100}, {kGpuIntrudersUtilization, 70}, {kGpuIntrudersMemory, (13_GiB).real()}}});
  EXPECT_THAT(codes(), ElementsAre("gpu-contended"));
  EXPECT_THAT(first().evidence, HasSubstr("70 % load and up to 13.0 GiB"));
  EXPECT_THAT(codes_of({.more = {{kGpuContended, 100}, {kGpuIntrudersUtilization, 0}, {kGpuIntrudersMemory, 3e8}}}),
              ElementsAre("gpu-contended"));
  EXPECT_EQ(first().severity, Severity::kNote);
  EXPECT_THAT(codes_of({.gpu_gibibytes = 79, .more = {{kGpuContended, 100}, {kGpuCardFigures, 100}}}),
              ElementsAre("gpu-contended", "too-short"));
}

TEST_F(Verdict, SaysWhenItsFiguresAreTheCards) {
  EXPECT_THAT(codes_of({.more = {{kGpuCardFigures, 100}}}), ElementsAre("healthy"));
  EXPECT_THAT(first().evidence, HasSubstr("the whole GPU's"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 0.01, .more = {{kGpuCardFigures, 100}}}), ElementsAre("gpu-low"));
}

TEST_F(Verdict, SaysThatAJobIsOnTheWrongGpuAndNotOnTheCpu) {
  live({.loads = {0}, .gpu_gibibytes = 0});
  part.job.wrong_gpus = {{"GPU-3", "3", kMorning, kMorning + 1h, 1h, 90, 9_GiB}};
  EXPECT_THAT(codes(), ElementsAre("wrong-gpu"));
  EXPECT_THAT(first().evidence, HasSubstr("on GPU 3, which it was not given, for 1h 00m, at up to 90 % load"));
  EXPECT_EQ(first().gpu_hours, 1);
}

TEST_F(Verdict, TakesNoWorkingGpuAwayForAnIdleNode) {
  live({});
  const JobPart busy = part;
  part = kNewJob;
  part.job.node = "g2";
  part.job.node_count = 2;
  live({.loads = {0}});
  EXPECT_THAT(first().advice, AllOf(HasSubstr("other nodes are not seen"), Not(HasSubstr("--gres"))));
  EXPECT_THAT(diagnose(std::vector{busy, part}, {}).at(0).advice, HasSubstr("`#SBATCH --nodes=1`"));
  part.job.component = Component{17, 1};
  EXPECT_THAT(first().advice, HasSubstr("other nodes are not seen"));
}

TEST_F(Verdict, AdvisesNoFractionWithoutAReadingOfMemory) {
  live({.length = 5min});
  live({.loads = {0}, .cores = 0});
  live({.length = 5min});
  drop_from_last_rows(part.series.size(), {kGpuMemoryUsed});
  part.job.kind = JobKind::kEnvironment;
  ASSERT_THAT(findings(), Not(IsEmpty()));
  for (const Finding& finding : findings()) EXPECT_THAT(finding.advice, Not(HasSubstr("--gpu-memory")));
}

TEST(Summary, SetsAPeakBesideTheFractionThatItCouldHaveBeenIn) {
  const Job job{.gpus = {{.holds = {{.fraction = 12_GiB, .to = kMorning}, {.fraction = 2_GiB, .from = kMorning}}}}};
  EXPECT_EQ(summarize(job).gpus[0].memory_limit, 12_GiB);
}

TEST(Summary, TakesTheEndingOfTheNodeThatFailed) {
  const std::vector<JobPart> parts{{{.end = kMorning}}, {{.end = kMorning, .ending = {.exit_code = 3}}}};
  EXPECT_EQ(summarize(parts).state, JobState::kFailed);
  EXPECT_EQ(summarize(parts).exit_code, 3);
}

TEST(Summary, GivesNoSumThatLacksANodeAndSaysWhichThatIs) {
  std::vector<JobPart> parts{{{.node = "g1"}}, {{.node = "g2", .name = "fit", .elapsed = 1min, .cpu_seconds = 60}}};
  parts[0].job.note({}, kNotMeasuredEvent, "the job was not measured");
  const JobReport report = summarize(parts);
  EXPECT_EQ(report.cpu.mean_cores, std::nullopt);
  EXPECT_EQ(report.name, "fit");
  EXPECT_EQ(report.events.at(0).text, "on g1, the job was not measured");
}

TEST(Events, KeepEveryKindOfXidHoweverManyOthersCome) {
  Job job;
  for (int round = 0; round < 500; ++round) {
    job.note(kMorning, kXidEvent, round == 300 ? "GPU 0 reported Xid 79" : "GPU 0 reported Xid 13");
    job.note(kMorning, kGapEvent, "nothing was sampled");
  }
  EXPECT_THAT(job.events, Contains(testing::Field(&Event::text, "GPU 0 reported Xid 79")));
  EXPECT_LE(job.events.size(), 50);
}

}  // namespace
}  // namespace gpuyard
