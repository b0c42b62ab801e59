// How long a booking lasts.

#include "node/matchers.h"

namespace gpuyard {
namespace {

TEST(Lifetime, EndsWithTheCommandAndFreesTheGpuAtOnce) {
  FakeNode node{{.gpus = 1, .interval = 5min}};
  node.finish(node.run(kAda));
  EXPECT_THAT(node.run(kBen).gpus(), ElementsAre(0));
}

TEST(Lifetime, EndsWithAShellThatLeftNothingBeforeARefusalIsFinal) {
  FakeNode node{{.gpus = 1, .interval = 5min}};
  node.processes().exit(node.activate(node.log_in(kAda)).holder);
  EXPECT_THAT(node.run(kBen).gpus(), ElementsAre(0));
}

TEST(Lifetime, LastsForAChildThatTheScriptForkedInItsLastLine) {
  FakeNode node{{.gpus = 1, .policy = stopping()}};
  const FakeJob script = node.activate(node.log_in(kAda));
  // It has not called exec yet, so it does not show the job's variables.
  const Pid child = node.processes().fork(script.holder);
  node.processes().exit(script.holder);
  node.advance(3s);
  EXPECT_THAT(node.run(kBen).request->refusal(), HasSubstr("held by ada"));
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr(fmt::format("`kill {}` ends it", raw(child)))));

  node.processes().exec(child, "python", script.request->grant().variables);
  node.use_gpu(child, 0, 12_GiB, 90);
  node.advance(5min);
  EXPECT_TRUE(node.is_running(child));
  node.processes().exit(child);
  node.advance();
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(Lifetime, LastsForAChildWithoutVariablesInTheScriptsProcessGroup) {
  FakeNode node{{.gpus = 1}};
  const Pid script = node.start_program(node.log_in(kAda));
  node.processes()[script].process.group = script;
  node.activate(script);
  node.processes().exec(node.processes().fork(script), "python", {"HOME=/"});
  node.processes().exit(script);
  node.advance(1min);
  EXPECT_THAT(node.states(), ElementsAre("booked"));
}

TEST(Lifetime, WaitsForASubshellsChildToCallExecHoweverSlowItIs) {
  FakeNode node{{.gpus = 1}};
  const FakeJob subshell = node.activate(node.processes().fork(node.log_in(kAda)));
  const Pid child = node.processes().fork(subshell.holder);
  node.processes()[child].state = 'R';
  node.processes().exit(subshell.holder);
  node.advance(3s);
  node.processes().exec(child, "python", subshell.request->grant().variables);
  node.advance(1min);
  EXPECT_THAT(node.gpus_of(subshell.id()), Optional(ElementsAre(0)));
}

TEST(Lifetime, IsNotProlongedByASubshellThatIsOlderThanTheBooking) {
  FakeNode node{{.gpus = 1}};
  const Pid shell = node.log_in(kAda);
  node.processes().fork(shell);
  node.advance(1s);
  node.activate(shell);
  const Pid later = node.processes().fork(shell);
  node.advance(2s);
  node.processes().exit(later);
  node.processes().exit(shell);
  node.advance();
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(Lifetime, IsNotProlongedByASiblingOfTheSubshell) {
  FakeNode node{{.gpus = 1}};
  const Pid script = node.log_in(kAda);
  const FakeJob subshell = node.activate(node.processes().fork(script));
  node.processes().fork(script);
  node.processes().exit(script);
  node.processes().exit(subshell.holder);
  node.advance();
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(Lifetime, LastsForWhatTheCommandLeftInASessionOfItsOwnThroughARestart) {
  FakeNode node{{.gpus = 1}};
  const FakeJob job = node.run(kAda);
  const Pid server = node.start_program(job.command, nullptr, "tmux");
  node.processes().start_session(server);
  node.processes()[server].variables = {};
  node.finish(job);
  node.advance();
  node.restart();
  node.advance(5min);
  EXPECT_THAT(node.gpus_of(job.id()), Optional(ElementsAre(0)));
  node.processes().exit(server);
  node.advance();
  EXPECT_EQ(node.report(job.id()).ending.exit_code, 0);
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(Lifetime, LastsForACommandWithoutVariablesWhoseRunIsKilledAtOnce) {
  FakeNode node{{.gpus = 1, .interval = 5min}};
  const Pid wrapper = node.start_program(node.log_in(kAda));
  FakeJob job{node.ask(wrapper, BookRequest{}), wrapper};
  node.start_command(job, false);
  node.processes().exit(wrapper);
  node.advance(1min);
  EXPECT_THAT(node.gpus_of(job.id()), Optional(ElementsAre(0)));
}

TEST(Lifetime, OutlastsDeactivateForAJobThatHasNotReachedTheGpu) {
  FakeNode node{{.gpus = 1}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  const Pid importing = node.start_program(shell.holder, &shell);
  const Pid asker = node.start_program(shell.holder, &shell, "gpuyard");
  const Request left = node.ask(asker, DeactivateRequest{shell.holder, shell.id()});
  EXPECT_THAT(std::get<Departures>(**left->answer).environments.at(0).leftovers, ElementsAre(importing));

  node.start_program(shell.holder, nullptr, "vim");
  node.processes().exit(importing);
  node.advance();
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(Lifetime, LastsForALeftoverThatDetachesAgainWithoutExecAndThroughARestart) {
  FakeNode node{{.gpus = 1}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  const Pid first = node.processes().fork(shell.holder);
  node.ask(shell.holder, DeactivateRequest{shell.holder, shell.id()});
  node.advance(3s);
  node.processes().start_session(node.processes().fork(first));
  node.processes().exit(first);
  node.advance(2s);
  node.restart();
  node.advance(1min);
  EXPECT_THAT(node.states(), ElementsAre("booked"));
}

TEST(Lifetime, LastsForASubshellWheneverTheDaemonDiesDuringTheDeactivate) {
  for (int steps = 0; steps < 8; ++steps) {
    FakeNode node{{.gpus = 1}};
    const FakeJob shell = node.activate(node.log_in(kAda));
    node.processes().fork(shell.holder);
    node.send(shell.holder, DeactivateRequest{shell.holder, shell.id()});
    for (int step = 0; step < steps; ++step) node.machine().step();
    node.restart();
    node.advance(1min);
    EXPECT_THAT(node.states(), ElementsAre("booked")) << "after " << steps << " steps";
  }
}

TEST(Lifetime, LastsForProgramsThatEachStartTheNextAndExitAtAnyPointOfTheSearch) {
  for (int pace = 1; pace <= 8; ++pace) {
    FakeNode node{{.gpus = 1, .interval = 5min}};
    const FakeJob script = node.activate(node.log_in(kAda));
    Pid parent = script.holder;
    for (int generation = 0; generation < 5; ++generation) {
      const Pid child = node.start_program(parent, &script);
      node.processes().start_session(child);
      node.processes().exit(std::exchange(parent, child));
      for (int step = 0; step < pace; ++step) node.machine().step();
    }
    node.advance(1min);
    EXPECT_THAT(node.states(), ElementsAre("booked")) << pace << " steps for each program";
  }
}

TEST(Lifetime, OutlastsAProgramsDeactivateOnlyWhileThatIsOnTheGpu) {
  FakeNode node{{.gpus = 1}};
  const FakeJob program = node.activate(node.start_program(node.log_in(kAda)));
  node.use_gpu(program.holder, 0, 1_GiB);
  node.processes()[program.holder].cores = 1;
  node.advance(2s);
  node.ask(program.holder, DeactivateRequest{program.holder, program.id()});
  node.advance(15min);
  EXPECT_THAT(node.states(), ElementsAre("booked"));
  node.machine().gpus[0].clear();
  node.advance(2s);
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(Lifetime, DoesNotEndWhileVariablesCannotBeRead) {
  FakeNode node{{.gpus = 1}};
  const FakeJob shell = node.activate(node.log_in(kAda));
  node.stick_threads(true);
  node.start_program(shell.holder, &shell);
  node.processes().exit(shell.holder);
  node.advance(1min);
  node.stick_threads(false);
  node.advance(1min);
  EXPECT_THAT(node.gpus_of(shell.id()), Optional(ElementsAre(0)));
}

class Leftover : public testing::Test {
 protected:
  Leftover() {
    node.finish(job);
    node.advance(1s);
  }

  FakeNode node{{.gpus = 1, .policy = stopping()}};
  FakeJob job = node.run(kAda);
  Pid leftover = node.start_program(job.command);
};

TEST_F(Leftover, ThatIsQuietForTenMinutesGivesTheGpuBackAndTheReportSaysSo) {
  node.advance(9min);
  EXPECT_THAT(node.states(), ElementsAre("booked"));
  node.advance(2min);
  EXPECT_THAT(node.states(), ElementsAre("free"));
  EXPECT_THAT(node.report(job.id()).events, has_event("had done no work for 10m"));
  EXPECT_TRUE(node.is_running(leftover));
}

TEST_F(Leftover, ThatWorksOnTheCpuKeepsIt) {
  node.processes()[leftover].cores = 0.5;
  node.advance(15min);
  EXPECT_THAT(node.states(), ElementsAre("booked"));
}

TEST_F(Leftover, ThatHoldsMemoryKeepsItThroughQuietAndAHangOfTheDriver) {
  node.use_gpu(leftover, 0, 12_GiB);
  node.advance(11min);
  node.machine().driver_hangs = true;
  node.advance(11min);
  node.machine().driver_hangs = false;
  node.advance(2min);
  EXPECT_THAT(node.gpus_of(job.id()), Optional(ElementsAre(0)));
  EXPECT_THAT(node.incidents(), IsEmpty());
}

}  // namespace

}  // namespace gpuyard
