#include "stacks/job_sampler.h"

#include "stacks/frames.h"

namespace gpuyard {
namespace {

using Role = CrewMember::Role;

struct FakePython : PythonReader {
  [[nodiscard]] std::string version() const override { return "3.12"; }
  PythonStack main_thread() override {
    ++reads;
    return main;
  }
  std::vector<PythonStack> other_threads() override { return others; }

  PythonStack main;
  std::vector<PythonStack> others;
  std::string children = "1";
  std::optional<int> rank;
  std::optional<Error> refusal;
  int reads = 0;
};

struct FakeSubject : Subject {
  explicit FakeSubject(FakePython& its_python) : python(its_python) {}
  Result<Interpreter> open() override {
    return python.refusal ? Result<Interpreter>{*python.refusal} : Interpreter{&python, python.rank};
  }
  std::string children() override { return python.children; }

  FakePython& python;
};

class Rounds : public testing::Test {
 protected:
  FakePython& start(Role role, PythonStack stack) {
    const Pid pid{static_cast<std::int32_t>(pythons.size() + 1)};
    FakePython& python = pythons[pid];
    python.main = std::move(stack);
    order.crew.push_back({.id = {pid}, .role = role, .gpu = role == Role::kOther ? std::nullopt : std::optional{0}});
    sampler.add(pid, std::make_unique<FakeSubject>(python));
    sampler.follow(order);
    return python;
  }

  /// The seconds of each kind, for main threads or for workers, in that many rounds of a second.
  std::map<Activity, double> sample(int rounds, bool of_workers = false) {
    for (int round = 0; round < rounds; ++round) sampler.sample(1);
    report = sampler.take_report();
    std::map<Activity, double> seconds;
    for (const ProfileSlice& slice : report.stacks.slices) {
      for (const StackSample& one : slice.samples) {
        if (one.of.worker == of_workers) seconds[report.stacks.stacks[one.stack].kind] += one.seconds;
      }
    }
    return seconds;
  }

  using Seconds = std::map<Activity, double>;
  std::map<Pid, FakePython> pythons;
  StackOrder order{.sampling = true};
  JobSampler sampler;
  StackReport report;
};

TEST_F(Rounds, CostTheSameForALargeJobAndStillCountEveryThreadsTime) {
  for (int rank = 0; rank < 8; ++rank) start(Role::kOnGpu, waiting_for_workers());
  for (int worker = 0; worker < 32; ++worker) start(Role::kWorker, fetching());
  sample(20);
  for (auto& [pid, python] : pythons) python.reads = 0;
  EXPECT_EQ(sample(32), (Seconds{{Activity::kLoaderWait, 8 * 32}}));
  for (const auto& [pid, python] : pythons) EXPECT_EQ(python.reads, raw(pid) <= 8 ? 8 : 1);
}

TEST_F(Rounds, KeepTheTimeOfATornStackAndGiveItNoPlace) {
  start(Role::kOnGpu, {.outcome = PythonStack::Outcome::kTorn});
  EXPECT_EQ(sample(3), (Seconds{{Activity::kOther, 3}}));
  EXPECT_THAT(report.stacks.frames, testing::IsEmpty());
}

TEST_F(Rounds, PassOverALauncherBeforeAnyProcessIsOnAGpu) {
  start(Role::kOther, stack_of({installed("torch/distributed/launcher/api.py", "launch_agent")}));
  start(Role::kOther, stack_of({own("tokenize")}));
  EXPECT_EQ(sample(4), (Seconds{{Activity::kOwnCode, 4}}));
}

TEST_F(Rounds, TakeInARankThatHasNotReachedItsGpuButNoBystander) {
  start(Role::kOnGpu, stack_of({own("main"), installed("torch/distributed/distributed_c10d.py", "barrier")}));
  start(Role::kOther, stack_of({own("download")})).rank = 1;
  const FakePython& tensorboard = start(Role::kOther, stack_of({own("serve")}));
  EXPECT_EQ(sample(4), (Seconds{{Activity::kCollective, 4}, {Activity::kOwnCode, 4}}));
  EXPECT_EQ(tensorboard.reads, 0);
}

TEST_F(Rounds, CountTheWaitForNewWorkersAsTheirStart) {
  FakePython& loop = start(Role::kOnGpu, waiting_for_workers());
  EXPECT_EQ(sample(2), (Seconds{{Activity::kLoaderWait, 2}}));
  loop.children = "2";
  EXPECT_EQ(sample(2), (Seconds{{Activity::kLoaderStart, 2}}));
  start(Role::kWorker, fetching());
  EXPECT_EQ(sample(2), (Seconds{{Activity::kLoaderWait, 2}}));
}

TEST_F(Rounds, TakeTheThreadThatFillsAQueueForAWorker) {
  start(Role::kOnGpu, stack_of({own("train"), standard("queue.py", "get")})).others = {
      stack_of({own("prefetch")}), stack_of({installed("tqdm/_monitor.py", "run")})};
  EXPECT_EQ(sample(2, true), (Seconds{{Activity::kLoader, 2}}));
}

TEST_F(Rounds, FollowTheThreadThatTheTrainingWasHandedTo) {
  FakePython& python = start(Role::kOnGpu, stack_of({own("main"), standard("concurrent/futures/_base.py", "result")}));
  python.others = {stack_of({own("train")}, "item")};
  EXPECT_EQ(sample(2), (Seconds{{Activity::kTransfer, 2}}));
  python.others = {stack_of({own("train"), own("log")})};
  EXPECT_EQ(sample(2), (Seconds{{Activity::kOwnCode, 2}}));
  python.others.push_back(stack_of({own("watch")}));
  EXPECT_EQ(sample(2), (Seconds{{Activity::kOther, 2}}));
}

TEST_F(Rounds, TakeFloatForASyncOnlyAsFarAsTheGpuIsBusy) {
  order.gpu_load = 0.1;
  start(Role::kOnGpu, stack_of({own("parse")}, "float"));
  EXPECT_EQ(sample(10), (Seconds{{Activity::kOwnCode, 10}}));
  order.gpu_load = 0.8;
  sampler.follow(order);
  EXPECT_EQ(sample(10), (Seconds{{Activity::kTransfer, 10}}));
}

TEST_F(Rounds, SayWhyAProcessIsNotRead) {
  start(Role::kOnGpu, {}).refusal = Error{Fault::kUnavailable, "Python 3.8 is not known"};
  EXPECT_THAT(sample(2), testing::IsEmpty());
  EXPECT_EQ(report.problem, "Python 3.8 is not known");
  EXPECT_FALSE(sampler.has_targets());
}

}  // namespace

}  // namespace gpuyard
