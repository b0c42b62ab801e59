// The queue, with the clients in it.

#include "node/matchers.h"

namespace gpuyard {
namespace {

TEST(Waiting, NobodySlipsPastALargeRequest) {
  FakeNode node{{}};
  const FakeJob holder = node.run(kAda);
  FakeJob large = node.run(kBen, waiting("large", 2));
  EXPECT_THAT(node.run(kCy).request->refusal(), HasSubstr("ahead of you in the queue"));
  const FakeJob small = node.run(kCy, waiting("small"));
  node.finish(holder);
  node.advance();
  EXPECT_THAT(node.queue(), ElementsAre("small"));
  node.start_command(large);
  node.finish(large);
  node.advance();
  EXPECT_THAT(small.gpus(), ElementsAre(0));
}

TEST(Waiting, WhatCanNeverBeServedIsRefused) {
  FakeNode node{{}};
  EXPECT_THAT(node.run(kAda, waiting("too large", 3)).request->refusal(), HasSubstr("only 2 GPUs"));
  EXPECT_THAT(node.queue(), IsEmpty());
}

TEST(Waiting, ASuspendedWaiterKeepsItsPlaceAndHoldsUpNobody) {
  FakeNode node{{}};
  const FakeJob holder = node.run(kAda);
  const FakeJob sleeper = node.run(kBen, waiting("sleeper", 2));
  node.processes()[sleeper.holder].state = 'T';
  node.advance(2s);
  node.finish(node.run(kCy, waiting("awake")));
  node.finish(holder);
  node.advance(1min);
  EXPECT_THAT(node.queue(), ElementsAre("sleeper"));
  EXPECT_THAT(node.states(), ElementsAre("free", "free"));

  node.processes()[sleeper.holder].state = 'S';
  node.resend(sleeper.request);
  node.advance();
  EXPECT_THAT(sleeper.gpus(), ElementsAre(0, 1));
}

TEST(Waiting, AUserAtTheirQuotaBlocksNobody) {
  FakeNode node{{.limits = {.everyone = {.max_gpus = 1}}}};
  const FakeJob holder = node.run(kAda);
  const FakeJob over = node.run(kAda, waiting("over"));
  EXPECT_THAT(over.request->waiting->reason, HasSubstr("your quota is 1 GPU"));
  EXPECT_THAT(node.run(kBen).gpus(), ElementsAre(1));
  node.finish(holder);
  node.advance();
  EXPECT_THAT(over.gpus(), ElementsAre(0));
}

TEST(Waiting, AWaiterHasTheQuotaOfTheDaemonThatRunsNow) {
  FakeNode node{{.limits = {.everyone = {.max_gpus = 1}}}};
  node.run(kAda);
  const FakeJob over = node.run(kAda, waiting("over"));
  node.options.limits = {};
  node.restart();
  node.advance();
  EXPECT_THAT(over.gpus(), ElementsAre(1));
}

TEST(Waiting, UsersTakeTurnsInTheSameOrderAfterARestart) {
  FakeNode node{{.gpus = 1}};
  node.run(kCy);
  for (const char* name : {"a1", "a2", "gone", "a3"}) {
    const FakeJob waiter = node.run(kAda, waiting(name));
    if (name == std::string_view{"gone"}) node.processes().exit(waiter.holder);
  }
  for (const char* name : {"b1", "b2"}) node.run(kBen, waiting(name));
  node.restart();
  EXPECT_THAT(node.queue(), ElementsAre("a1", "b1", "a2", "b2", "a3"));
}

TEST(Waiting, ASweepIsQuietAndAllOfItRunsInOrder) {
  constexpr int kWaiters = 100;
  FakeNode node{{.gpus = 1}};
  FakeJob running = node.run(kAda);
  const Pid shell = node.log_in(kAda);
  std::vector<FakeJob> sweep;
  sweep.reserve(kWaiters);
  for (int number = 0; number < kWaiters; ++number) sweep.push_back(node.run(shell, waiting(std::to_string(number))));
  node.advance(1min);
  // Once to learn its place, and once to wait.
  for (const FakeJob& waiter : sweep) EXPECT_EQ(waiter.request->times_sent, 2);
  for (FakeJob& next : sweep) {
    node.finish(running);
    node.advance();
    ASSERT_THAT(next.gpus(), ElementsAre(0));
    node.start_command(next);
    running = next;
  }
}

TEST(Waiting, AClientThatNamesNoHoldIsAnsweredWithinThreeSeconds) {
  FakeNode node{{.gpus = 1}};
  node.run(kAda);
  const FakeJob waiter = node.run(kBen, BookRequest{{.wait = true}});
  node.advance(3s);
  EXPECT_GT(waiter.request->times_sent, 2);
}

TEST(Waiting, GoesOnThroughAHangOfTheDriver) {
  FakeNode node{{.gpus = 1}};
  const FakeJob holder = node.run(kAda);
  const FakeJob waiter = node.run(kBen, waiting("next"));
  node.machine().driver_hangs = true;
  node.advance(5s);
  node.finish(holder);
  node.advance(1min);
  node.machine().driver_hangs = false;
  node.advance(1s);
  EXPECT_THAT(waiter.gpus(), ElementsAre(0));
}

}  // namespace

}  // namespace gpuyard
