// What the queue keeps, who may pass it, and what it tells.

#include "api/messages.h"
#include "node/matchers.h"

namespace gpuyard {
namespace {

TEST(KeptGpus, AreShownAsKeptAndForWhom) {
  FakeNode node{{.gpus = 3}};
  node.run(kAda, part("4GiB"));
  EXPECT_EQ(node.status().gpus[0].bookable, FakeMachine::kGpuSize - 4_GiB);
  EXPECT_EQ(node.status().gpus[1].bookable, FakeMachine::kGpuSize);
  const FakeJob large = node.run(kBen, waiting("large", 3));
  EXPECT_THAT(node.states(), ElementsAre("booked", "kept", "kept"));
  for (const GpuStatus& gpu : node.status().gpus) {
    EXPECT_EQ(gpu.kept_for.value().user, "ben");
    EXPECT_EQ(gpu.bookable, Bytes{});
  }
  EXPECT_THAT(node.run(kCy).request->refusal(), HasSubstr("GPU 1: kept for ben (large)"));
  node.processes().exit(large.holder);
  node.advance();
  EXPECT_THAT(node.states(), ElementsAre("booked", "free", "free"));
}

TEST(KeptGpus, NameNobodyElseWhereJobsArePrivate) {
  FakeNode node{{.gpus = 3, .policy = {.idle_after = 5s}, .privacy = {.enabled = true}}};
  ASSERT_TRUE(node.reserve(kBen, 1, 0s, 1h, {.indices = {"2"}}));
  node.activate(node.log_in(kAda));
  node.run(kBen, waiting("secret", 3));
  NodeStatus status = node.status();
  hide_others(status, "cy");
  EXPECT_EQ(status.gpus[1].state, GpuState::kKept);
  node.advance(10s);
  for (const std::string& text :
       {to_json(status), node.run(kCy, timed(1h, 3)).request->refusal(), node.notices_for(kAda).back()})
    EXPECT_THAT(text, testing::Not(testing::ContainsRegex("ben|secret|r1")));
}

TEST(GoingAhead, IsForAJobThatEndsBeforeTheFirstCanStart) {
  FakeNode node{{.gpus = 3}};
  node.run(kAda, timed(2h));
  node.run(kBen, waiting("large", 3));
  EXPECT_THAT(node.run(kCy, timed(3h)).request->refusal(), HasSubstr("with --time 1h59m or less it would start now"));
  node.run(kCy, waiting("endless"));
  EXPECT_THAT(node.run(kCy, timed(1h, 1, "short")).gpus(), ElementsAre(1));
  EXPECT_THAT(node.run(kCy, timed(119min)).gpus(), ElementsAre(2));
  EXPECT_THAT(node.queue(), ElementsAre("large", "endless"));
}

TEST(GoingAhead, NeverRestsOnEarlierRuns) {
  FakeNode node{{}};
  const FakeJob earlier = node.run(kAda, waiting("train"));
  node.advance(1min);
  node.finish(earlier);
  node.run(kAda, waiting("train"));
  node.run(kBen, waiting("large", 2));
  EXPECT_EQ(node.status().queue.at(0).estimate_basis, EstimateBasis::kEarlierRuns);
  EXPECT_THAT(node.run(kCy, timed(10s)).request->refusal(), HasSubstr("ahead of you"));
}

TEST(GoingAhead, ReachesFarBackInALongQueue) {
  FakeNode node{{}};
  node.run(kAda, timed(2h));
  for (int number = 0; number < 30; ++number) node.run(kBen, waiting("large", 2));
  const FakeJob first = node.run(kCy, timed(1h));
  const FakeJob last = node.run(kBen, timed(1h, 1, "short"));
  node.finish(first);
  node.advance();
  EXPECT_THAT(last.gpus(), ElementsAre(1));
}

TEST(GoingAhead, CannotBeStretchedLaterEvenAfterARestart) {
  FakeNode node{{}};
  const FakeJob holder = node.run(kAda, timed(2h));
  const FakeJob large = node.run(kBen, waiting("large", 2));
  const FakeJob ahead = node.activate(node.log_in(kCy), 1, {}, {.time = 1h});
  const WallTime start = node.host().date();
  node.restart();
  const auto extend = [&](const FakeJob& job, Duration time) {
    return node.ask(job.holder, ExtendRequest{{.id = job.id()}, start + time})->refusal();
  };
  EXPECT_THAT(extend(ahead, 3h), HasSubstr("it went ahead of the queue, which waits for GPU 1. It can have 59m more."));
  EXPECT_THAT(node.activate(ahead.holder, 1, {}, {.time = 3h}).request->refusal(), HasSubstr("went ahead"));
  EXPECT_EQ(extend(ahead, 90min), "");
  EXPECT_EQ(extend(holder, 150min), "");
  node.processes().exit(large.holder);
  node.advance();
  EXPECT_EQ(extend(ahead, 3h), "");
}

TEST(GoingAhead, DoesNotCountOnTheEndOfARunThatHandsItsGpuBack) {
  FakeNode node{{}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  node.run(shell.holder, timed(1h));
  node.run(kBen, waiting("large", 2));
  EXPECT_EQ(node.status().queue.at(0).estimated_start, std::nullopt);
}

TEST(AnIdleBooking, HasNoGpuKeptBesideItAndItsOwnerIsToldOnce) {
  FakeNode node{{.gpus = 4, .policy = {.idle = Strictness::kOff, .idle_after = 20s}}};
  const FakeJob notebook = node.activate(node.log_in(kAda));
  const Pid kernel = node.use_gpu(node.start_program(notebook.holder, &notebook), 0, 1_GiB);
  node.run(kBen, waiting("large", 4));
  const FakeJob small = node.run(kCy, waiting("small"));
  node.advance(15s);
  EXPECT_THAT(node.states(), ElementsAre("booked", "kept", "kept", "kept"));
  node.advance(1min);
  EXPECT_THAT(small.gpus(), ElementsAre(1));
  EXPECT_THAT(node.states(), ElementsAre("booked", "booked", "free", "free"));
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr("ben (large) is waiting for 4 GPUs, and job e1 has left")));
  EXPECT_THAT(node.status().queue.at(0).reason, HasSubstr("waits for an idle booking"));

  node.processes().exit(small.holder);
  node.use_gpu(kernel, 0, 1_GiB, 80);
  node.advance(3s);
  EXPECT_THAT(node.states(), ElementsAre("booked", "kept", "kept", "kept"));
}

TEST(AnIdleBooking, ThatARequestCanDoWithoutStillHearsOfIt) {
  FakeNode node{{.gpus = 3, .policy = {.idle = Strictness::kOff, .idle_after = 5s}}};
  node.activate(node.log_in(kAda));
  node.use_gpu(node.run(kCy).command, 1, 1_GiB, 90);
  node.run(kBen, waiting("pair", 2));
  node.advance(10s);
  EXPECT_THAT(node.states(), ElementsAre("booked", "booked", "kept"));
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr("ben (pair) is waiting")));
  EXPECT_THAT(node.notices_for(kCy), IsEmpty());
}

TEST(AnIdleBooking, IsNotOneWhoseReadingsAreMissing) {
  FakeNode node{{.policy = {.idle = Strictness::kOff, .idle_after = 20s}}};
  node.activate(node.log_in(kAda));
  node.run(kBen, waiting("large", 2));
  node.machine().driver_hangs = true;
  node.advance(1min);
  node.machine().driver_hangs = false;
  node.advance(3s);
  EXPECT_THAT(node.states(), ElementsAre("booked", "kept"));
  EXPECT_THAT(node.notices_for(kAda), IsEmpty());
}

TEST(Estimates, ComeFromTimeLimitsAndFromRunsBeforeARestart) {
  FakeNode node{{.gpus = 1}};
  const FakeJob earlier = node.run(kBen, waiting("train"));
  node.advance(40s);
  node.finish(earlier);
  node.advance(1s);
  node.restart();
  const WallTime end = node.run(kAda, timed(1h)).request->grant().environment.value().until.value();
  for (const char* name : {"train", "new", "last"}) node.run(kBen, waiting(name));
  const std::vector<QueueEntry> queue = node.status().queue;
  EXPECT_EQ(queue.at(0).estimated_start, end);
  EXPECT_EQ(queue.at(0).estimate_basis, EstimateBasis::kTimeLimits);
  EXPECT_NEAR(to_seconds(queue.at(1).estimated_start.value() - end), 40, 1);
  EXPECT_EQ(queue.at(1).estimate_basis, EstimateBasis::kEarlierRuns);
  EXPECT_EQ(queue.at(2).estimated_start, std::nullopt);
}

}  // namespace
}  // namespace gpuyard
