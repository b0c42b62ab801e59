#include "insight/diagnosis.h"

#include <gmock/gmock.h>

#include <random>

#include "gpu_examples.h"
#include "insight/array_sum.h"
#include "insight/summary.h"
#include "made_up_job.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using enum Channel;

using Diagnosis = MadeUpJob;

TEST_F(Diagnosis, OfALogDoesNotAssumeSlurm) {
  const auto advice_for = [&](std::initializer_list<Stretch> stretches) {
    part = kNewJob;
    part.job.kind = JobKind::kFile;
    for (const Stretch& stretch : stretches) live(stretch);
    std::string all;
    for (const Finding& finding : findings()) all += finding.advice;
    EXPECT_THAT(all, Not(testing::ContainsRegex("SBATCH|sbatch|srun|SLURM|Slurm")));
    return all;
  };
  EXPECT_THAT(advice_for({{.loads = {30}, .cores = 7.7}}), HasSubstr("Ask for more, 24 cores, and use them"));
  EXPECT_THAT(advice_for({{.loads = {95, 0}}}), HasSubstr("`gpuyard run --gpus 1 -- COMMAND` or the like"));
  EXPECT_THAT(advice_for({{.loads = {0}}, {}}), HasSubstr("in a job without GPUs."));
  allocated = 32;
  EXPECT_THAT(advice_for({{.cores = 2, .ram_gibibytes = 5}}), testing::ContainsRegex("sooner: 3 cores.*sooner: 7 GiB"));
  EXPECT_THAT(advice_for({{.loads = {}, .cores = 1}}), HasSubstr("`export OMP_NUM_THREADS=32`"));
}

TEST_F(Diagnosis, TellsTheCausesOfLowLoadApart) {
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 7.7}), ElementsAre("cpu-bound"));
  EXPECT_THAT(first().advice, HasSubstr("`#SBATCH --cpus-per-task=24`"));
  EXPECT_DOUBLE_EQ(first().gpu_hours.value_or(0), 0.7);
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 3}), ElementsAre("cpu-bound"));
  EXPECT_THAT(first().advice, HasSubstr("num_workers=7"));
  EXPECT_THAT(codes_of({.loads = {30, 30}, .cores = 2.1}), ElementsAre("single-core-bound"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 0.2}), ElementsAre("stalled"));
  EXPECT_THAT(first().evidence, HasSubstr("no I/O readings"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 0.2, .more = {{kIoPressure, 70}}}), ElementsAre("stalled"));
  EXPECT_THAT(first().evidence, HasSubstr("blocked on I/O for 70 %"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 1, .to_gpu = 11e9}), ElementsAre("transfer-bound"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 0.7, .gpu_gibibytes = 3}), ElementsAre("small-workload"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = std::nullopt}), ElementsAre("gpu-low"));
  EXPECT_THAT(first().evidence, HasSubstr("no CPU readings"));
}

TEST_F(Diagnosis, JudgesAJobThatTakesTurnsByWhatItDidWhileTheGpuWaited) {
  for (int turn = 0; turn < 30; ++turn) {
    live({.length = 1min, .loads = {0}, .cores = 8});
    live({.length = 1min, .loads = {100}, .cores = 1});
  }
  EXPECT_THAT(codes(), ElementsAre("cpu-bound"));
}

TEST_F(Diagnosis, SetsStartUpCheckpointsAndValidationApart) {
  live({.length = 5min, .loads = {0}, .cores = 1});
  for (int epoch = 0; epoch < 6; ++epoch) {
    live({.length = 10min});
    live({.length = 3min, .loads = {40}});
    live({.length = 1min, .loads = {0}, .cores = 0.5, .to_gpu = 12e9});
  }
  EXPECT_THAT(codes(), ElementsAre("healthy"));
  EXPECT_THAT(first().evidence, HasSubstr("95 %"));
  const std::vector<Phase> phases = phases_of({&part, 1}, {});
  EXPECT_EQ(phases.front().kind, Phase::Kind::kStartUp);
  EXPECT_EQ(phases.front().to, kMorning + 5min);
  EXPECT_EQ(std::ranges::count(phases, Phase::Kind::kWork, &Phase::kind), 6);
}

TEST_F(Diagnosis, PointsAtTheStretchInWhichAJobWasSlow) {
  live({});
  live({.loads = {20}, .cores = 0.1});
  live({.length = 20min});
  EXPECT_THAT(codes(), ElementsAre("stalled"));
  EXPECT_EQ(first().from, kMorning + 1h);
  EXPECT_EQ(first().to, kMorning + 2h);
}

TEST_F(Diagnosis, PutsTheIdleEndWithMoreAtStakeFirstAndIsNotFooledByABlip) {
  live({.length = 10min, .loads = {0}});
  live({.length = 10s, .loads = {60}});
  live({.loads = {0}});
  live({.length = 30min});
  live({.length = 2h, .loads = {0}, .cores = 0});
  EXPECT_THAT(codes(), ElementsAre("idle-tail", "slow-start"));
  EXPECT_EQ(findings().back().to, kMorning + 1h + 10min + 10s);
  EXPECT_DOUBLE_EQ(first().gpu_hours.value_or(0), 2);
}

TEST_F(Diagnosis, TellsUnusedGpusFromStragglersAndSpinners) {
  EXPECT_THAT(codes_of({.loads = {95, 0, 0, 0}}), ElementsAre("gpu-unused"));
  EXPECT_THAT(first().gpus, ElementsAre(1, 2, 3));
  EXPECT_THAT(first().advice, HasSubstr("`#SBATCH --gres=gpu:1`"));
  EXPECT_THAT(codes_of({.loads = {0}, .cores = 0.1, .ram_gibibytes = 1}), ElementsAre("gpu-unused"));
  EXPECT_EQ(first().severity, Severity::kCritical);
  EXPECT_THAT(codes_of({.loads = {99, 45, 99}}), ElementsAre("gpu-imbalance"));
  EXPECT_THAT(first().gpus, ElementsAre(1));
  EXPECT_THAT(codes_of({.loads = {100, 100}, .watts = 90}), ElementsAre("gpu-busy-waiting"));
  EXPECT_THAT(codes_of({.loads = {100, 0}, .watts = 90}), ElementsAre("gpu-imbalance"));
  EXPECT_THAT(codes_of({.loads = {100, 60}, .watts = 120, .more = {{kThrottledByHeat, 80}}}),
              ElementsAre("gpu-throttled"));
  EXPECT_THAT(codes_of({.more = {{kThrottledByPower, 100}}}), ElementsAre("healthy"));
}

TEST_F(Diagnosis, FindsAStragglerThatFellBehindLate) {
  live({.length = 90min, .loads = {95, 95}});
  live({.loads = {98, 55}});
  EXPECT_THAT(codes(), ElementsAre("gpu-imbalance"));
  EXPECT_EQ(first().from, kMorning + 90min);
}

TEST_F(Diagnosis, NamesTheNodeThatLags) {
  live({.loads = {98, 98}});
  const JobPart fast = std::exchange(part, kNewJob);
  part.job.node = "g2";
  live({.loads = {50, 52}});
  const Finding found = diagnose(std::array{fast, part}, {}).at(0);
  EXPECT_THAT(found.evidence, HasSubstr("GPUs 0 and 1 of node g2 averaged 51 %"));
  EXPECT_THAT(found.gpus, ElementsAre(2, 3));
}

TEST_F(Diagnosis, WarnsOfFullGpuMemoryOnlyIfItGrew) {
  live({.gpu_gibibytes = 79});
  EXPECT_EQ(first().severity, Severity::kNote);
  part = kNewJob;
  for (int gibibytes = 40; gibibytes < 80; ++gibibytes) live({.length = 1min, .gpu_gibibytes = gibibytes + 0.5});
  EXPECT_THAT(codes(), ElementsAre("gpu-memory-full"));
}

TEST_F(Diagnosis, AsksForLessOnlyOfAJobThatAskedAndIsWellFed) {
  allocated = 32;
  EXPECT_THAT(codes_of({.cores = 2, .ram_gibibytes = 5}),
              ElementsAre("cpu-overallocated", "memory-overallocated", "healthy"));
  EXPECT_THAT(findings().at(0).advice, HasSubstr("`#SBATCH --cpus-per-task=3`"));
  EXPECT_THAT(findings().at(1).advice, HasSubstr("`#SBATCH --mem=7G`"));
  part.job.allowance.requested = false;
  EXPECT_THAT(codes(), ElementsAre("healthy"));
  EXPECT_THAT(codes_of({.loads = {30}, .cores = 4}), ElementsAre("cpu-bound"));
}

TEST_F(Diagnosis, GivesACpuJobNoGpuAdviceAndAFractionNoScolding) {
  EXPECT_THAT(codes_of({.loads = {}, .cores = 7.8}), ElementsAre("healthy"));
  EXPECT_THAT(codes_of({.loads = {}, .cores = 1}), ElementsAre("cpu-overallocated"));
  EXPECT_THAT(first().advice + first().evidence, Not(HasSubstr("GPU")));
  for (const double load : {0, 8}) {
    codes_of({.loads = {load}, .cores = 0.1, .gpu_gibibytes = 2});
    part.job.gpus[0].holds[0].fraction = 4_GiB;
    EXPECT_THAT(codes(), IsEmpty());
  }
}

TEST_F(Diagnosis, GivesNoAdviceOnTooFewOrImpossibleReadings) {
  for (const Stretch& stretch : {Stretch{.length = 30s, .loads = {0}}, Stretch{.loads = {250}},
                                 Stretch{.loads = {20}, .cores = -1}, Stretch{.loads = {20}, .gpu_gibibytes = 200}}) {
    EXPECT_THAT(codes_of(stretch), ElementsAre("too-short"));
    EXPECT_EQ(first().advice, "");
  }
  EXPECT_THAT(codes_of({.length = 0s}), ElementsAre("too-short"));
}

TEST_F(Diagnosis, TrustsAJobThatTakesMoreThanItWasGiven) {
  for (const Stretch& stretch : {Stretch{.loads = {30}, .cores = 500}, Stretch{.loads = {30}, .ram_gibibytes = 900}})
    EXPECT_THAT(codes_of(stretch), ElementsAre("cpu-bound"));
}

TEST_F(Diagnosis, AsksForNoMoreCoresThanANodeIsLikelyToHave) {
  const auto advice = [&](double cores, std::size_t gpus) {
    allocated = cores;
    codes_of({.loads = std::vector<double>(gpus, 20), .cores = cores});
    return first().advice;
  };
  EXPECT_THAT(advice(16, 1), HasSubstr("--cpus-per-task=32`"));
  EXPECT_THAT(advice(64, 8), HasSubstr("--cpus-per-task=128`"));
  EXPECT_THAT(advice(64, 1), Not(HasSubstr("--cpus-per-task")));
  EXPECT_THAT(advice(128, 8), Not(HasSubstr("--cpus-per-task")));
}

TEST_F(Diagnosis, CountsTheStartOfEveryRunOfASweep) {
  const auto sweep = [&](Duration start, double cores) {
    part = kNewJob;
    for (int run = 0; run < 20; ++run) {
      live({.length = start, .loads = {0}, .cores = cores, .gpu_gibibytes = 0});
      live({.length = 20s, .loads = {0}, .cores = cores});
      live({.length = 2min});
    }
    return codes();
  };
  EXPECT_THAT(sweep(100s, 1), ElementsAre("slow-start"));
  EXPECT_THAT(first().evidence, HasSubstr("each of 20 runs, in all for 40m"));
  EXPECT_THAT(first().advice, HasSubstr("in one process"));
  EXPECT_THAT(sweep(10min, 0), ElementsAre("slow-start"));
  EXPECT_THAT(first().advice, HasSubstr("a person"));
  EXPECT_THAT(sweep(10s, 1), ElementsAre("healthy"));
}

TEST_F(Diagnosis, FindsAHangThatReadsAsFullLoad) {
  live({.length = 2h, .loads = {95, 95}});
  live({.loads = {100, 100}, .watts = 95});
  EXPECT_THAT(codes(), ElementsAre("gpu-busy-waiting"));
  EXPECT_EQ(first().from, kMorning + 2h);
  EXPECT_DOUBLE_EQ(first().gpu_hours.value_or(0), 2);
  codes_of({.length = 2h});
  live({.length = 15min, .watts = 120});
  EXPECT_THAT(codes(), ElementsAre("healthy"));
}

TEST_F(Diagnosis, BlamesNoCodeForAJobInWhichNothingRuns) {
  codes_of({.loads = {0}, .cores = 0.01});
  EXPECT_THAT(first().advice, HasSubstr("forgotten"));
  codes_of({.loads = {}, .cores = 0.01});
  EXPECT_THAT(first().evidence + first().advice, Not(testing::ContainsRegex("thread|THREADS")));
  part = kNewJob;
  for (int cell = 0; cell < 10; ++cell) {
    live({.length = 2min, .loads = {70}, .gpu_gibibytes = 8});
    live({.length = 40min, .loads = {0}, .cores = 0.01, .gpu_gibibytes = 8});
  }
  EXPECT_THAT(codes(), ElementsAre("mostly-idle"));
  EXPECT_THAT(first().advice, HasSubstr("12 GiB"));
}

TEST_F(Diagnosis, GivesNoPraiseAfterHoursOfIdleness) {
  live({.length = 10h});
  live({.length = 150min, .loads = {0}});
  EXPECT_THAT(codes(), ElementsAre("idle-tail"));
}

TEST(Summary, TimesNoNoteAfterTheJobsEnd) {
  Job job{.start = kMorning, .end = kMorning + 1min};
  job.note(kMorning + 65s, "stop", "it was stopped");
  EXPECT_EQ(summarize(job).events.at(0).time, job.end);
}

TEST_F(Diagnosis, LetsARunningJobStart) {
  live({.length = 3min, .loads = {0}});
  part.job.end.reset();
  EXPECT_EQ(first().severity, Severity::kNote);
}

TEST_F(Diagnosis, StaysWithinTheJobOnRandomReadings) {
  std::mt19937 random{5};
  const auto below = [&](double most) {
    return random() % 4 == 0 ? 0 : std::uniform_real_distribution{0.0, most}(random);
  };
  for (int job = 0; job < 100; ++job) {
    part = kNewJob;
    for (auto left = random() % 8; left > 0; --left) {
      std::vector<double> loads(random() % 4);
      for (double& load : loads) load = below(100);
      live({.length = (random() % 30) * 10s,
            .loads = loads,
            .cores = below(8),
            .gpu_gibibytes = below(80),
            .to_gpu = below(6e9)});
    }
    for (const Finding& finding : findings()) {
      EXPECT_THAT(finding.evidence + finding.advice, Not(testing::ContainsRegex("[ =-](nan|inf)[ `G]|=-")));
      EXPECT_LE(finding.from, finding.to);
      EXPECT_LE(finding.to, part.job.end);
      EXPECT_LE(finding.gpu_hours,
                (to_seconds(*part.job.end - kMorning) / 3600 * static_cast<double>(part.job.gpus.size())) + 1e-4);
    }
  }
}

TEST(ArraySum, AdvisesLessOnlyIfEveryTaskHasTooMuchAndThenByTheLargest) {
  ArraySum sum;
  const auto add = [&](std::uint32_t number, double peak, const char* code) {
    Job task{.array = ArrayTask{7, number}, .findings = std::vector<Finding>{{.code = code}}};
    task.totals.merge(kHost, kMemoryUsed, {.max = peak});
    sum.add(std::array{JobPart{task}});
  };
  add(1, 2e9, "memory-overallocated");
  add(2, 6e9, "memory-overallocated");
  add(3, 1e9, "memory-overallocated");
  EXPECT_EQ(sum.summary().findings.at(0).example, "7_2");
  add(4, 60e9, "healthy");
  ASSERT_EQ(sum.summary().findings.size(), 1);
  EXPECT_EQ(sum.summary().findings.at(0).finding.code, "healthy");
}

}  // namespace
}  // namespace gpuyard
