#include "node/fake_node.h"
#include "node/matchers.h"

namespace gpuyard {
namespace {

class Sampling : public testing::Test {
 protected:
  void load(double percent, Duration time) {
    node.use_gpu(job.command, 0, 4_GiB, percent);
    node.advance(time);
  }
  bool is_sampled() { return node.machine().stack_orders.contains(kAda) && node.machine().stack_orders[kAda].sampling; }

  FakeNode node{{}};
  FakeJob job = node.run(kAda, {.gpus = 1});
};

TEST_F(Sampling, BeginsWithTheStartUpAndEndsOnceTheGpuIsBusy) {
  load(0, 30s);
  EXPECT_TRUE(is_sampled());
  load(95, 3s);
  EXPECT_FALSE(is_sampled());
  load(95, 3min);
  EXPECT_THAT(node.machine().stack_orders, testing::IsEmpty());
  load(0, 2s);
  EXPECT_TRUE(is_sampled());
}

TEST_F(Sampling, GoesOnBetweenFrequentDips) {
  for (int round = 0; round < 5; ++round) {
    load(0, 3s);
    load(95, 4s);
  }
  EXPECT_TRUE(is_sampled());
}

TEST_F(Sampling, LeavesItsKindsAndOneKeyOverARestart) {
  load(30, 20s);
  const std::string key = node.node().live_jobs().front()->job().owner_key;
  node.restart();
  load(30, 20s);
  node.finish(job);
  const Job ended = node.report(job.id());
  EXPECT_EQ(ended.totals.mean(kHost, Channel::kTimeInLoaderWait), 100);
  EXPECT_EQ(ended.owner_key, key);
  EXPECT_EQ(key.size(), 32);
}

TEST_F(Sampling, ShowsABusyJobToItsOwnerAlone) {
  load(95, 10s);
  std::optional<Result<Profile>> seen;
  const auto keep = [&](Result<Profile> stacks) { seen = std::move(stacks); };
  EXPECT_THROW(node.node().observe({.uid = kBen}, job.id(), 2s, keep), Failure);
  node.node().observe({.uid = kAda}, job.id(), 2s, keep);
  node.advance(2s);
  ASSERT_TRUE(seen && *seen);
  EXPECT_EQ((*seen)->frames.at(0).line, 88);
  EXPECT_FALSE(is_sampled());
}

TEST_F(Sampling, AnswersForAJobThatEndsMeanwhile) {
  load(95, 10s);
  bool answered = false;
  node.node().observe({.uid = kAda}, job.id(), 20s, [&](const Result<Profile>& /*stacks*/) { answered = true; });
  node.finish(job);
  node.advance(2s);
  EXPECT_TRUE(answered);
  EXPECT_THAT(node.machine().stack_orders, testing::IsEmpty());
}

}  // namespace

}  // namespace gpuyard
