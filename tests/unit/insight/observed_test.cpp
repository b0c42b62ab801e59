// Findings from what a job's threads and stacks were seen to do.

#include "insight/made_up_job.h"

namespace gpuyard {
namespace {

using testing::HasSubstr;
using testing::Not;

class Observed : public MadeUpJob {
 protected:
  using enum Activity;
  using Values = std::vector<std::pair<Channel, double>>;

  static Values mains(double running, double waiting = 0, double blocked = 0) {
    return {{kMainThreadsRunning, running},
            {kMainThreadsWaiting, waiting},
            {kMainThreadsBlocked, blocked},
            {kMainThreadsAsleep, 1 - running - waiting - blocked}};
  }
  static Values workers(double running, double waiting, double blocked, double asleep) {
    return {
        {kWorkersRunning, running}, {kWorkersWaiting, waiting}, {kWorkersBlocked, blocked}, {kWorkersAsleep, asleep}};
  }
  static Values doing(std::map<Activity, double> percent) {
    Values values;
    for (const auto& [kind, name] : names(Activity{})) values.emplace_back(channel_of(kind), percent[kind]);
    return values;
  }
  static Values all(std::initializer_list<Values> parts) {
    Values values;
    for (const Values& more : parts) values.insert(values.end(), more.begin(), more.end());
    return values;
  }

  Finding of(double load, double cores, std::initializer_list<Values> parts) {
    part = kNewJob;
    live({.loads = {load}, .cores = cores, .more = all(parts)});
    return first();
  }

  /// Adds stacks for the job's last `length`.
  void was_at(const std::vector<std::tuple<std::vector<Frame>, Activity, StackOwner, double>>& samples,
              Duration length = 1h) {
    ProfileBuilder stacks;
    stacks.append(part.profile);
    stacks.begin_slice(*part.job.end - length, *part.job.end);
    for (const auto& [frames, kind, owner, share] : samples)
      stacks.add(frames, kind, owner, share * to_seconds(length));
    part.profile = stacks.take();
  }

  Finding for_owner() {
    Finding finding = first();
    finding.reveal();
    return finding;
  }
};

TEST_F(Observed, BusyWorkersAreNamedToTheOwnerAlone) {
  of(30, 4.2, {mains(0.3), workers(4, 0, 0, 0), doing({{kLoaderWait, 64}, {kModel, 36}})});
  const Frame augment{"/lab/data.py", "augment", 41};
  was_at({{{{"/lab/train.py", "train", 88}}, kLoaderWait, {}, 0.64},
          {{{"/lab/train.py", "train", 90}}, kModel, {}, 0.36},
          {{augment}, kLoader, {.worker = true}, 3},
          {{{"/lab/data.py", "load", 12}, {"PIL/Image.py", "resize", 0, "PIL"}}, kLoader, {.worker = true}, 1}});
  EXPECT_EQ(first().code, "cpu-bound");
  EXPECT_THAT(first().evidence, HasSubstr("waited for data 64 % of the time. Its 4 workers were busy 100 %"));
  EXPECT_THAT(first().advice, HasSubstr("num_workers=7"));
  EXPECT_THAT(to_json(first()), testing::AllOf(Not(HasSubstr("augment")), Not(HasSubstr(".py"))));
  EXPECT_THAT(for_owner().evidence,
              HasSubstr("The loop waited at train.py:88. The workers were in augment (data.py:41, 75 %) "
                        "and load (data.py:12, 25 %, calling PIL's resize)."));
  EXPECT_EQ(for_owner().where.at(0), (CodePlace{"/lab/data.py", 41, "augment", 0.75}));
}

TEST_F(Observed, TheSameCurvesHaveDifferentCauses) {
  const Values waits = doing({{kLoaderWait, 65}, {kModel, 35}});
  EXPECT_EQ(of(30, 0.5, {mains(0.3), workers(0.2, 0, 3.8, 0), waits}).code, "stalled");
  EXPECT_EQ(
      of(30, 0.5, {mains(0.3), workers(0.2, 3.8, 0, 0), waits, {{kCpuOthersCores, 7.5}, {kCpuFreeCores, 0}}}).code,
      "cpu-contended");
  EXPECT_EQ(of(30, 0.5, {mains(0.5), doing({{kCheckpoint, 65}, {kModel, 35}})}).code, "checkpoint-bound");
  EXPECT_EQ(of(30, 0.5, {mains(0.3), doing({{kLoaderStart, 55}, {kLoaderWait, 10}, {kModel, 35}})}).code,
            "loader-restarts");
  EXPECT_EQ(of(30, 0.5, {mains(0.4), doing({{kOwnCode, 70}, {kTransfer, 30}})}).code, "stalled");
}

TEST_F(Observed, WaitingForOwnThreadsIsNotBlamedOnNeighbours) {
  const Values model = doing({{kModel, 100}});
  EXPECT_EQ(of(30, 8, {mains(0.3, 0.7), model, {{kCpuOthersCores, 0}, {kCpuFreeCores, 0}}}).code, "too-many-threads");
  // A quota of 8 cores, on a machine whose other cores are busy.
  EXPECT_EQ(of(30, 8, {mains(0.3, 0.7), model, {{kCpuOthersCores, 50}, {kCpuFreeCores, 6}}}).code, "too-many-threads");
  EXPECT_EQ(of(30, 8,
               {mains(0.2, 0.1),
                workers(7.8, 8.2, 0, 0),
                doing({{kLoaderWait, 100}}),
                {{kCpuOthersCores, 0}, {kCpuFreeCores, 0}}})
                .code,
            "cpu-bound");
}

TEST_F(Observed, ASpinningWaitIsTheGpusOwnTime) {
  EXPECT_EQ(of(40, 1, {mains(1), doing({{kTransfer, 40}, {kLoader, 35}, {kModel, 25}})}).code, "single-core-bound");
  EXPECT_EQ(of(40, 1, {mains(1), doing({{kTransfer, 40}, {kModel, 60}})}).code, "transfer-bound");
  EXPECT_EQ(of(95, 1, {mains(1), doing({{kTransfer, 90}, {kModel, 10}})}).code, "healthy");
}

TEST_F(Observed, TimeInTheModelWhileTheGpuWorksIsNoCause) {
  EXPECT_EQ(of(54, 1, {mains(1), doing({{kModel, 54}, {kCheckpoint, 46}})}).code, "checkpoint-bound");
  EXPECT_EQ(of(20, 1, {mains(0.6), doing({{kModel, 100}})}).code, "single-core-bound");
  EXPECT_EQ(of(20, 0.1, {mains(0.1), doing({{kModel, 100}})}).code, "stalled");
}

TEST_F(Observed, AProgramWithoutPythonIsJudgedByItsThreads) {
  EXPECT_EQ(of(30, 1, {mains(1), {{kIoWrittenWhileIdle, 3e8}}}).code, "checkpoint-bound");
  EXPECT_EQ(of(30, 1, {mains(0.5, 0.5), {{kCpuOthersCores, 7}, {kCpuFreeCores, 0}}}).code, "cpu-contended");
  EXPECT_EQ(of(30, 1, {mains(1), workers(0, 0, 4, 0)}).code, "stalled");
  part.job.mount_waits = {{{"/mnt/lab", "nfs4"}, 40}};
  EXPECT_THAT(first().evidence, Not(HasSubstr("/mnt/lab")));
  EXPECT_THAT(for_owner().evidence, HasSubstr("/mnt/lab (nfs4)"));
}

TEST_F(Observed, PausesCountOnlyIfTheyAreFrequentSaves) {
  const auto with_pauses = [&](Activity kind, Duration between) {
    part = kNewJob;
    for (int epoch = 0; epoch < 6; ++epoch) {
      live({.length = between});
      live({.length = 1min, .loads = {0}, .more = doing({{kind, 100}})});
    }
    live({.length = between});
    return first().code;
  };
  EXPECT_EQ(with_pauses(kCheckpoint, 150s), "checkpoint-bound");
  EXPECT_EQ(with_pauses(kCheckpoint, 30min), "healthy");
  EXPECT_EQ(with_pauses(kLoader, 150s), "healthy");
}

TEST_F(Observed, TheRankThatIsElsewhereInAHangIsNamed) {
  part.job.ending.state = JobState::kTimeout;
  live({.loads = {95, 95, 95}});
  live({.loads = {0, 0, 0}, .cores = 0});
  const std::vector<Frame> barrier{{"train.py", "train", 90}};
  was_at({{barrier, kCollective, {.gpu = 0, .rank = 0}, 1},
          {{{"train.py", "reduce_loss", 20}}, kCollective, {.gpu = 1, .rank = 1}, 1},
          {barrier, kCollective, {.gpu = 2, .rank = 2}, 1}});
  Finding hung = findings().at(1);
  hung.reveal();
  EXPECT_EQ(hung.code, "hung");
  EXPECT_THAT(hung.evidence, HasSubstr("Rank 1 was elsewhere: in a collective, at reduce_loss (train.py:20, 100 %). "
                                       "Ranks 0 and 2 were in a collective"));
  EXPECT_THAT(hung.where, testing::ElementsAre(CodePlace{"train.py", 20, "reduce_loss", 1}));
}

TEST_F(Observed, ASlowStartNamesItsOwnLineAndNotTheWorks) {
  live({.loads = {0}, .cores = 1, .more = doing({{kImport, 100}})});
  was_at({{{{"train.py", "<module>", 3}}, kImport, {}, 1}});
  live({});
  was_at({{{{"train.py", "train", 90}}, kModel, {}, 1}});
  EXPECT_EQ(first().code, "slow-start");
  EXPECT_THAT(first().advice, HasSubstr("importtime"));
  EXPECT_THAT(for_owner().where, testing::ElementsAre(CodePlace{"train.py", 3, "<module>", 1}));
}

}  // namespace

}  // namespace gpuyard
