// Which GPUs a request gets, and that it changes all that it asks for or nothing.

#include "node/matchers.h"

namespace gpuyard {
namespace {

BookRequest among(std::vector<std::string> visible, std::uint16_t gpus = 1) {
  BookRequest request{.gpus = gpus};
  request.visible = std::move(visible);
  return request;
}

Duration time_held(const Job& job) {
  Duration sum{};
  for (const Hold& hold : job.gpus.at(0).holds) sum += *hold.to - hold.from;
  return sum;
}

class FullDisk : public testing::Test {
 protected:
  /// The change is refused, and is absent now, once the disk works again, and after a restart.
  void expect_no_change_by(const BookingRequest::Body& body) {
    const auto booking = [&] {
      EnvironmentStatus status = node.node().sharing().environments.at(0);
      return fmt::format("{} {} {} {}", testing::PrintToString(node.gpus_of(shell.id())), to_epoch(*status.until),
                         to_json(status.config), status.holders.size());
    };
    const std::string before = booking();
    node.refuse_writes(true);
    EXPECT_THAT(node.ask(shell.holder, body)->refusal(), HasSubstr("the disk is full"));
    EXPECT_EQ(booking(), before);
    node.refuse_writes(false);
    node.advance(10s);
    node.restart();
    node.advance();
    EXPECT_EQ(booking(), before);
  }

  FakeNode node{{.gpus = 3}};
  FakeJob shell = node.activate(node.log_in(kAda), 2, {}, {.time = 1h});
};

TEST_F(FullDisk, UndoesAnExtension) { expect_no_change_by(ExtendRequest{{}, node.machine().date() + 5h}); }
TEST_F(FullDisk, UndoesADetachment) { expect_no_change_by(DetachRequest{}); }
TEST_F(FullDisk, UndoesAnAttachment) { expect_no_change_by(AttachRequest{.gpus = 3}); }
TEST_F(FullDisk, UndoesANewSize) { expect_no_change_by(ConfigureRequest{.config = {"x", 2, "1GiB"}}); }
TEST_F(FullDisk, UndoesARelease) { expect_no_change_by(ReleaseRequest{}); }
TEST_F(FullDisk, UndoesADeactivation) { expect_no_change_by(DeactivateRequest{shell.holder}); }

TEST_F(FullDisk, LeavesNoTraceOfANewJob) {
  node.refuse_writes(true);
  EXPECT_THAT(node.run(kBen).request->refusal(), HasSubstr("the disk is full"));
  node.refuse_writes(false);
  EXPECT_THAT(node.states(), ElementsAre("booked", "booked", "free"));
  EXPECT_THROW(node.report("e2"), std::bad_optional_access);
  EXPECT_EQ(node.machine().claims.size(), 2);
}

TEST_F(FullDisk, GivesNobodyAGpuWhoseDetachmentIsStillBeingSaved) {
  node.run(kCy);
  node.refuse_writes(true);
  node.stick_threads(true);
  node.ask(shell.holder, DetachRequest{});
  const FakeJob next = node.run(kAda);
  EXPECT_EQ(node.machine().claims.size(), 3);
  node.stick_threads(false);
  node.advance();
  EXPECT_THAT(next.request->refusal(), HasSubstr("no GPU is free"));
}

TEST_F(FullDisk, DoesNotKeepATimeLimitFromEndingABooking) {
  node.advance(59min);
  node.refuse_writes(true);
  node.advance(2min);
  EXPECT_THAT(node.states(), ElementsAre("free", "free", "free"));
  EXPECT_THAT(node.incidents(), ElementsAre("time warned", "time took-back"));
}

TEST(Attach, ThatIsRefusedGivesUpNothingThoughItWouldShrink) {
  FakeNode node{{.gpus = 3}};
  const FakeJob shell = node.activate(node.log_in(kAda), 2);
  node.run(kBen);
  AttachRequest request{.gpus = 1, .shrink = true};
  request.indices = {"2"};
  EXPECT_THAT(node.ask(shell.holder, request)->refusal(), HasSubstr("held by ben"));
  EXPECT_THAT(node.gpus_of(shell.id()), Optional(ElementsAre(0, 1)));
}

TEST(Attach, HoldsATimeThatWasGivenWithoutGpusToTheQuota) {
  FakeNode node{{.limits = {.everyone = {.max_time = 1h}}}};
  const FakeJob too_long = node.activate(node.log_in(kAda), 0, {}, {.time = 48h});
  EXPECT_THAT(node.ask(too_long.holder, AttachRequest{.gpus = 1})->refusal(), HasSubstr("a booking of at most 1h"));
  const FakeJob brief = node.activate(node.log_in(kAda), 0, {}, {.time = 30min});
  EXPECT_THAT(node.ask(brief.holder, AttachRequest{.gpus = 1})->gpus(), ElementsAre(0));
}

TEST(InheritedDevices, AreThoseToChooseFromUnlessTheyNameNoGpu) {
  FakeNode node{{.gpus = 4}};
  EXPECT_THAT(node.run(kAda, among({"2", "3"})).gpus(), ElementsAre(2));
  EXPECT_THAT(node.run(kAda, among({"2", "3"}, 2)).request->refusal(), HasSubstr("not in your CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT(node.run(kAda, among({"7"})).gpus(), ElementsAre(0));
  BookRequest named = among({"2", "3"});
  named.indices = {"1"};
  EXPECT_THAT(node.run(kAda, named).gpus(), ElementsAre(1));
  Terms terms;
  terms.visible = {"3"};
  EXPECT_THAT(node.ask(node.activate(node.log_in(kBen), 0, {}, terms).holder, AttachRequest{.gpus = 1})->gpus(),
              ElementsAre(3));
}

TEST(OwnUnbookedUse, KeepsAWaiterAndAFullGpuKeepsAnybodyUnlessItIsNamed) {
  FakeNode node{{.gpus = 1}};
  const Pid notebook = node.start_stray(kAda, 0, 14_GiB);
  node.advance(1s);
  EXPECT_THAT(node.run(kAda).request->refusal(), HasSubstr("in use by processes of yours"));
  EXPECT_THAT(node.run(kAda, part("4GiB")).request->refusal(), HasSubstr("in use by processes of yours"));
  BookRequest named;
  named.indices = {"0"};
  node.finish(node.run(kAda, named));

  node.use_gpu(notebook, 0, 1_GiB);
  node.advance(1s);
  node.finish(node.run(kAda));
  const FakeJob waiter = node.run(kAda, waiting("next"));
  node.advance(1min);
  EXPECT_THAT(node.queue(), ElementsAre("next"));
  node.processes().exit(notebook);
  node.advance(1s);
  EXPECT_THAT(waiter.gpus(), ElementsAre(0));
}

TEST(OwnUnbookedUse, DoesNotMakeANotebookWaitForItself) {
  FakeNode node{{.gpus = 1}};
  const Pid notebook = node.start_stray(kAda, 0, 14_GiB);
  node.advance(1s);
  EXPECT_THAT(node.activate(notebook, 1, {}, {.wait = true}).gpus(), ElementsAre(0));
}

TEST(Release, OfARunningJobDoesNotStartTheNextBesideIt) {
  FakeNode node{{.gpus = 1}};
  const FakeJob first = node.run(kAda);
  node.use_gpu(first.command, 0, 14_GiB, 90);
  const FakeJob next = node.run(kAda, waiting("next"));
  node.advance(1s);
  EXPECT_TRUE(node.ask(node.log_in(kAda), ReleaseRequest{{.id = first.id()}})->succeeded());
  node.advance(1min);
  EXPECT_THAT(node.queue(), ElementsAre("next"));
  node.finish(first);
  node.advance(1s);
  EXPECT_THAT(next.gpus(), ElementsAre(0));
}

TEST(RunInAShell, TakesTheShellsGpuWithinItsQuotaAndAheadOfThoseWhoWaitForTheShell) {
  FakeNode node{{.gpus = 1, .limits = {.everyone = {.max_gpus = 1, .max_gpu_memory = 16_GiB}}}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  node.run(kBen, waiting("ben's"));
  const FakeJob first = node.run(shell.holder, waiting("first"));
  FakeJob second = node.run(shell.holder, waiting("second"));
  EXPECT_THAT(first.gpus(), ElementsAre(0));
  EXPECT_THAT(node.queue(), ElementsAre("ben's", "second"));
  node.finish(first);
  node.advance();
  node.start_command(second);
  node.finish(second);
  node.advance(1min);
  EXPECT_THAT(node.queue(), ElementsAre("ben's"));
  EXPECT_THAT(node.gpus_of(shell.id()), Optional(ElementsAre(0)));
  EXPECT_THAT(node.incidents(), IsEmpty());
}

TEST(RunInAShell, ThatNeedsMoreThanTheShellHasPassesAWaiterWhoWaitsForThatShell) {
  FakeNode node{{.gpus = 2}};
  const FakeJob shell = node.activate(node.log_in(kAda), 1, "12GiB");
  node.run(kBen, waiting("large", 2));
  node.run(kCy, waiting("small"));
  const FakeJob inner = node.run(shell.holder, waiting("inner", 1, "14GiB"));
  EXPECT_THAT(inner.gpus(), ElementsAre(1));
  EXPECT_THAT(node.queue(), ElementsAre("large", "small"));
}

TEST(RunInAShell, DoesNotPassAWaiterWhoCanDoWithoutThatShell) {
  FakeNode node{{.gpus = 3}};
  node.activate(node.log_in(kCy));
  const FakeJob shell = node.activate(node.log_in(kAda), 1, "12GiB");
  node.run(kBen, waiting("large", 2));
  node.run(shell.holder, waiting("inner", 1, "14GiB"));
  EXPECT_THAT(node.queue(), ElementsAre("large", "inner"));
}

TEST(RunInAShell, KeepsOffAGpuOnWhichTheShellsOwnProgramWorks) {
  FakeNode node{{.gpus = 2}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  const Pid training = node.use_gpu(node.start_program(shell.holder, &shell), 0, 1_GiB, 90);
  node.advance(2s);
  EXPECT_THAT(node.run(shell.holder).gpus(), ElementsAre(1));
  const FakeJob next = node.run(shell.holder, waiting("next"));
  EXPECT_THAT(next.request->waiting.value().reason,
              HasSubstr("GPU 0 is in use by job e1, which this command is inside"));
  node.processes().exit(training);
  node.advance(2s);
  EXPECT_THAT(next.gpus(), ElementsAre(0));
}

TEST(RunInAShell, AndAProgramOfTheShellThatReachesTheLentGpuLaterAreEachChargedTheirOwn) {
  FakeNode node{{.gpus = 1}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  const WallTime booked = node.machine().date();
  node.advance(1min);
  const FakeJob inner = node.run(shell.holder);
  node.use_gpu(inner.command, 0, 2_GiB, 10);
  const Pid late = node.use_gpu(node.start_program(shell.holder, &shell), 0, 3_GiB, 80);
  node.advance(5s);
  const GpuStatus gpu = node.node().status().gpus.at(0);
  EXPECT_THAT(gpu.unbooked, IsEmpty());
  EXPECT_THAT(gpu.bookings, ElementsAre(testing::Field(&Booking::used, 3_GiB), testing::Field(&Booking::used, 2_GiB)));
  EXPECT_EQ(gpu.bookings.at(0).since, booked);
  node.processes().exit(late);
  EXPECT_THAT(node.run(shell.holder).request->refusal(), HasSubstr("no GPU is free"));
}

TEST(RunInAShell, BorrowsAsAnOrphanThatNamesTheShellsJob) {
  FakeNode node{{.gpus = 2}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  const Pid detacher = node.start_program(shell.holder, &shell, "setsid");
  const Pid orphan = node.start_program(detacher, nullptr, "gpuyard");
  node.processes().start_session(orphan);
  node.processes().exit(detacher);
  BookRequest request = waiting("detached");
  request.inside = shell.id();
  EXPECT_THAT(node.ask(orphan, request)->gpus(), ElementsAre(0));
  request.inside = "e2";
  EXPECT_THAT(node.run(kBen, request).gpus(), ElementsAre(1));
}

TEST(RunInAShell, InAnotherPaneLeavesTheGpuToTheProgramThatTheTmuxServerWasStartedFor) {
  FakeNode node{{.gpus = 1}};
  const FakeJob job = node.run(kAda);
  const Pid server = node.start_program(job.command, nullptr, "tmux");
  const Pid importing = node.start_program(server);
  const Pid pane = node.start_program(server, nullptr, "bash");
  for (const Pid leader : {server, importing, pane}) node.processes().start_session(leader);
  node.finish(job);
  const FakeJob second = node.run(pane, waiting("second"));
  node.advance(1min);
  EXPECT_THAT(second.gpus(), IsEmpty());
  node.processes().exit(importing);
  node.advance(3s);
  EXPECT_THAT(second.gpus(), ElementsAre(0));
}

TEST(ActivationInARun, DoesNotWaitForThatRunsGpu) {
  FakeNode node{{.gpus = 1}};
  const FakeJob inner = node.activate(node.run(kAda).command, 1, {}, {.wait = true});
  EXPECT_THAT(inner.request->refusal(), HasSubstr("beside job e1, which this command is inside"));
}

TEST(RunInAShell, IsChargedInPlaceOfTheShellThroughARestart) {
  FakeNode node{{.gpus = 2}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  node.advance(1min);
  const FakeJob inner = node.run(shell.holder);
  node.advance(5min);
  node.restart();
  node.advance(5min);
  node.finish(inner);
  node.advance(1min);
  node.ask(shell.holder, DeactivateRequest{shell.holder});
  EXPECT_EQ(time_held(node.report(inner.id())), 10min);
  EXPECT_EQ(time_held(node.report(shell.id())), 2min);
}

TEST(RunInAShell, AddsFreeGpusAndKeepsAllWhenTheShellGoes) {
  FakeNode node{{.gpus = 3}};
  node.run(kBen);
  Terms last;
  last.indices = {"2"};
  const FakeJob shell = node.activate(node.log_in(kAda), 1, {}, last);
  const FakeJob inner = node.run(shell.holder, {.gpus = 2});
  EXPECT_THAT(inner.gpus(), ElementsAre(1, 2));
  node.processes().exit(shell.holder);
  node.advance(1s);
  EXPECT_EQ(node.gpus_of(shell.id()), std::nullopt);
  EXPECT_THAT(node.states(), ElementsAre("booked", "booked", "booked"));
}

TEST(RunInAShell, SharesOutTheShellsFractionAndNeverWaitsForItsEnd) {
  FakeNode node{{.gpus = 1}};
  const FakeJob shell = node.activate(node.log_in(kAda), 1, "10GiB");
  node.run(kBen, part("6GiB"));
  const FakeJob whole = node.run(shell.holder);
  EXPECT_EQ(whole.request->grant().environment->config.gpu_memory, "10GiB");
  node.finish(whole);
  for (int count = 0; count < 2; ++count) EXPECT_THAT(node.run(shell.holder, part("4GiB")).gpus(), ElementsAre(0));
  EXPECT_THAT(node.run(shell.holder, part("4GiB")).gpus(), IsEmpty());
  EXPECT_THAT(node.run(kCy, part("1GiB")).gpus(), IsEmpty());
  EXPECT_THAT(node.run(shell.holder, waiting("large", 1, "12GiB")).request->refusal(), HasSubstr("room beside job e1"));
  EXPECT_THAT(node.ask(shell.holder, ConfigureRequest{.config = {.gpu_memory = "1GiB"}})->refusal(),
              HasSubstr("a `run` inside"));
}

TEST(TwoDaemons, KeepOffEachOthersGpusEvenForOneUser) {
  FakeNode first{{.user = kAda, .personal = true}};
  FakeNode second{{.user = kAda, .personal = true}, &first};
  const FakeJob job = first.run(kAda);
  EXPECT_THAT(second.run(kAda).gpus(), ElementsAre(1));
  EXPECT_THAT(second.run(kAda).request->refusal(), HasSubstr("booked by ada through another gpuyard daemon"));
  const FakeJob waiter = second.run(kAda, waiting("next"));
  first.finish(job);
  first.advance(1s);
  EXPECT_THAT(waiter.gpus(), ElementsAre(0));
}

TEST(TwoDaemons, ThatRaceForAGpuDoNotBothWin) {
  FakeNode node{{}};
  node.machine().before_claiming = [&](const std::string& /*uuid*/) {
    node.machine().claims[FakeMachine::uuid_of(0)] = {"quicker", kBen};
  };
  EXPECT_THAT(node.run(kAda).gpus(), ElementsAre(1));
}

TEST(TwoDaemons, StopNothingThatTheOtherHasBooked) {
  FakeNode personal{{.user = kAda, .personal = true}};
  const Pid training = personal.use_gpu(personal.run(kAda).command, 0, 8_GiB, 90);
  FakeNode system{{.policy = stopping()}, &personal};
  system.advance(5min);
  EXPECT_TRUE(system.is_running(training));
  EXPECT_THAT(system.incidents(), IsEmpty());
  EXPECT_THAT(system.states(), ElementsAre("in-use", "free"));
}

TEST(PersonalDaemon, LetsGoOfTheDriverWhileItHasNoJob) {
  FakeNode node{{.user = kAda, .personal = true}};
  const FakeJob job = node.run(kAda);
  node.advance(1min);
  EXPECT_THAT(node.host().driver().gpus, testing::SizeIs(2));
  node.finish(job);
  node.advance(10s);
  EXPECT_THAT(node.host().driver().gpus, IsEmpty());
  EXPECT_THAT(node.run(kAda).gpus(), ElementsAre(0));
}

}  // namespace

}  // namespace gpuyard
