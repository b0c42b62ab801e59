// What the node does about breaches of the rules, and at the end of a --time.

#include "node/matchers.h"

namespace gpuyard {
namespace {

TEST(Enforcer, WarnsATrespasserAndStopsThemOnlyAfterTheGrace) {
  FakeNode node{{.policy = stopping(60s)}};
  const Pid training = node.use_gpu(node.run(kAda).command, 0, 8_GiB, 90);
  const Pid stray = node.start_stray(kBen, 0, 2_GiB);
  node.processes()[stray].ignores_sigterm = true;

  node.advance(59s);
  EXPECT_THAT(node.notices_for(kBen), ElementsAre(HasSubstr("it is held by ada")));
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr("shares GPU 0 with a process that has no booking")));
  EXPECT_THAT(node.machine().signals, IsEmpty());
  node.advance(2min);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(stray, SIGTERM), Pair(stray, SIGKILL)));
  EXPECT_TRUE(node.is_running(training));
}

TEST(Enforcer, LeavesAStrayThatBooksItsGpuInTime) {
  FakeNode node{{.policy = stopping()}};
  const Pid shell = node.log_in(kAda);
  const Pid stray = node.use_gpu(node.start_program(shell), 1, 12_GiB);
  node.advance(30s);
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr("Book it with `gpuyard activate --index 1`")));
  Terms terms;
  terms.indices = {"1"};
  node.activate(shell, 1, {}, terms);
  node.advance(5min);
  EXPECT_TRUE(node.is_running(stray));
}

TEST(Enforcer, LetsAJobAttachAgainTheGpuThatItIsStillOn) {
  FakeNode node{{.policy = stopping()}};
  const FakeJob other = node.run(kBen);
  const FakeJob shell = node.activate(node.log_in(kAda));
  const Pid training = node.use_gpu(node.start_program(shell.holder, &shell), 1, 12_GiB);
  node.finish(other);
  node.ask(shell.holder, DetachRequest{});
  node.advance(5s);
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr("devices attach --job e2 --index 1")));
  EXPECT_THAT(node.ask(shell.holder, AttachRequest{})->gpus(), ElementsAre(1));
  node.advance(5min);
  EXPECT_TRUE(node.is_running(training));
}

TEST(Enforcer, DoesNotEvenWarnAnExemptUser) {
  for (const auto& [list, name] :
       {std::pair{&Policy::exempt_users, "ada"}, {&Policy::exempt_groups, "ada"}, {&Policy::exempt_groups, "1001"}}) {
    Policy policy = stopping(0s);
    policy.*list = {name};
    FakeNode node{{.policy = policy}};
    node.start_stray(kAda, 0, 1_GiB);
    const Pid other = node.start_stray(kBen, 0, 1_GiB);
    node.advance(10s);
    EXPECT_THAT(node.machine().signals, ElementsAre(Pair(other, SIGTERM)));
    EXPECT_THAT(node.notices_for(kAda), IsEmpty());
  }
}

TEST(Enforcer, SparesWhatAnExemptLinkMayLeadToWhileItsFileSystemHangs) {
  Policy policy = stopping(0s);
  policy.exempt_programs = {"/opt/server"};
  FakeNode node{{.policy = policy}};
  node.advance(1s);
  node.stick_threads(true);
  node.processes().links["/opt/server"] = "/usr/bin/server-2";
  const Pid server = node.use_gpu(node.start_program(node.log_in(kAda), nullptr, "server-2"), 0, 1_GiB);
  const Pid other = node.start_stray(kAda, 0, 1_GiB);
  node.advance(1min);
  EXPECT_THAT(node.incidents(), IsEmpty());
  node.stick_threads(false);
  node.advance(5s);
  EXPECT_TRUE(node.is_running(server));
  EXPECT_FALSE(node.is_running(other));
}

TEST(Enforcer, TakesAnIdleBookingBackAndLeavesItsProcessAlone) {
  FakeNode node{{.policy = {.idle = Strictness::kStop, .idle_after = 5min}}};
  node.use_gpu(node.run(kAda).command, 0, 1_GiB, 50);
  const FakeJob idle = node.activate(node.log_in(kBen));
  const Pid notebook = node.use_gpu(node.start_program(idle.holder, &idle), 1, 9_GiB);
  node.advance(1s);
  node.ask(idle.holder, DeactivateRequest{idle.holder});
  node.advance(6min);
  EXPECT_THAT(node.notices_for(kBen), Contains(HasSubstr("took GPU 1 back from job e2: job e2 has left its GPU idle")));
  EXPECT_THAT(node.states(), ElementsAre("booked", "in-use"));
  EXPECT_TRUE(node.is_running(notebook));
}

TEST(Enforcer, DoesNotCallAShellIdleWhoseRunIsAtWork) {
  FakeNode node{{.policy = {.idle = Strictness::kStop, .idle_after = 2min}}};
  node.use_gpu(node.run(node.activate(node.log_in(kAda)).holder, part("4GiB")).command, 0, 1_GiB, 50);
  node.advance(5min);
  EXPECT_THAT(node.incidents(), IsEmpty());
}

TEST(Enforcer, EndsTheNewestBookingUnderALoweredQuota) {
  FakeNode node{{.policy = stopping()}};
  const Pid first = node.use_gpu(node.run(kAda).command, 0, 1_GiB, 50);
  node.advance(1s);
  const Pid second = node.use_gpu(node.run(kAda).command, 1, 1_GiB, 50);
  node.options.limits.everyone.max_gpus = 1;
  node.restart();
  node.advance(2min);
  EXPECT_THAT(node.notices_for(kAda), Contains(HasSubstr("holds 2 GPUs, and the quota is 1")));
  EXPECT_TRUE(node.is_running(first));
  EXPECT_FALSE(node.is_running(second));
}

TEST(Enforcer, CountsWhatAJobRunsThroughSudoAsTheJobs) {
  FakeNode node{{.policy = stopping()}};
  const FakeJob job = node.run(kAda);
  const Pid as_root = node.use_gpu(node.start_program(job.command), 0, 8_GiB, 70);
  node.processes()[as_root].process.uid = kRoot;
  node.processes()[as_root].variables = {};
  node.advance(5min);
  EXPECT_THAT(node.incidents(), IsEmpty());
  EXPECT_EQ(node.report(job.id()).totals.max(Source{0}, Channel::kGpuUtilization), 70);
}

TEST(Enforcer, SparesSlurmsCgroupsAndNoneThatIsOnlyNamedAlike) {
  FakeNode node{{.policy = stopping()}};
  const auto stray_in = [&](const std::string& cgroups) {
    const Pid pid = node.start_stray(kAda, 0, 1_GiB);
    node.processes()[pid].cgroups = cgroups + "\n";
    return pid;
  };
  const std::vector spared{stray_in("4:freezer:/slurm/uid_1001/job_7/step_0"),
                           stray_in("4:memory:/slurm_g1/uid_1001/job_7"),
                           stray_in("0::/system.slice/g1_slurmstepd.scope/job_7/step_0/user/task_0")};
  const std::vector stopped{stray_in("0::/user.slice/user-1001.slice/user@1001.service/app.slice/slurm.scope"),
                            stray_in("0::/user.slice/user-1001.slice/user@1001.service/slurmstepd.scope/job_7"),
                            stray_in("0::/system.slice/slurm-dashboard.service"),
                            stray_in("4:memory:/docker/1/slurm/uid_1/job_1")};
  node.advance(2min);
  for (const Pid pid : spared) EXPECT_TRUE(node.is_running(pid));
  for (const Pid pid : stopped) EXPECT_FALSE(node.is_running(pid));
}

TEST(TimeLimit, EndsARunWhateverTheIntervalAndTheExemptions) {
  FakeNode node{{.policy = {.exempt_users = {"ada"}}, .interval = 5min}};
  const FakeJob job = node.run(kAda, {{.time = 100s}});
  node.processes()[job.command].ignores_sigterm = true;
  node.advance(99s);
  EXPECT_THAT(node.notices_for(kAda), ElementsAre(HasSubstr("For more, run `gpuyard extend e1 1h`")));
  node.advance(2s);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(job.command, SIGTERM)));
  node.advance(30s);
  EXPECT_FALSE(node.is_running(job.command));
  node.finish(job);
  EXPECT_EQ(node.report(job.id()).state(), JobState::kTimeout);
}

TEST(TimeLimit, IsCalledOffByAnExtensionInTheGrace) {
  FakeNode node{{}};
  const FakeJob job = node.run(kAda, {{.time = 100s}});
  node.processes()[job.command].ignores_sigterm = true;
  node.advance(110s);
  node.ask(node.log_in(kAda), ExtendRequest{{.id = job.id()}, node.machine().date() + 1h});
  node.advance(5min);
  EXPECT_TRUE(node.is_running(job.command));
}

TEST(TimeLimit, SparesATmuxServerAndTheOtherJobsInIt) {
  FakeNode node{{}};
  const FakeJob job = node.run(kAda, {{.time = 1min}});
  const auto in_own_session = [&](Pid parent) {
    const Pid pid = node.start_program(parent);
    node.processes().start_session(pid);
    return pid;
  };
  const Pid server = in_own_session(job.command);
  const Pid training = node.use_gpu(in_own_session(server), 0, 8_GiB, 90);
  const FakeJob pane = node.activate(in_own_session(server));
  const Pid other_job = node.use_gpu(node.start_program(pane.holder, &pane), 1, 8_GiB, 90);
  const Pid unbooked_pane = node.use_gpu(in_own_session(server), 1, 1_GiB, 5);
  node.advance(61s);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(job.command, SIGTERM), Pair(training, SIGTERM)));
  node.finish(job);
  node.advance(5s);
  EXPECT_THAT(node.states(), ElementsAre("free", "booked"));
  node.advance(5min);
  EXPECT_TRUE(node.is_running(server) && node.is_running(other_job) && node.is_running(unbooked_pane));
}

TEST(TimeLimit, SparesARunInAnotherPaneThatHasBorrowedTheGpu) {
  FakeNode node{{.gpus = 1}};
  const FakeJob job = node.run(kAda, {{.time = 1min}});
  const Pid pane = node.start_program(job.command, nullptr, "bash");
  node.processes().start_session(pane);
  const FakeJob other = node.run(pane);
  node.use_gpu(other.command, 0, 8_GiB, 90);
  node.advance(61s);
  node.finish(job);
  node.advance(5min);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(job.command, SIGTERM)));
  EXPECT_THAT(node.gpus_of(other.id()), Optional(ElementsAre(0)));
}

TEST(TimeLimit, OfAShellReachesARunOnItsGpuWhoseReportSaysSo) {
  FakeNode node{{.gpus = 1}};
  const FakeJob shell = node.activate(node.log_in(kAda), 1, {}, {.time = 1min});
  const FakeJob inner = node.run(shell.holder);
  node.use_gpu(inner.command, 0, 8_GiB, 90);
  node.advance(61s);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(inner.command, SIGTERM)));
  node.finish(inner);
  node.advance(5s);
  EXPECT_THAT(node.report(inner.id()).events, has_event("the --time of job e1 ran out"));
  EXPECT_THAT(node.states(), ElementsAre("free"));
}

TEST(TimeLimit, ReachesARunInsideTheRunButNotItsWrapper) {
  FakeNode node{{}};
  const FakeJob outer = node.run(kAda, {{.time = 1min}});
  const FakeJob inner = node.run(outer.command);
  node.advance(61s);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(outer.command, SIGTERM), Pair(inner.command, SIGTERM)));
}

TEST(TimeLimit, OfAShellStopsOnlyWhatIsOnAGpu) {
  FakeNode node{{}};
  const FakeJob shell = node.activate(node.log_in(kAda), 1, {}, {.time = 1min});
  node.start_program(shell.holder, &shell, "vim");
  const Pid training = node.use_gpu(node.start_program(shell.holder, &shell), 0, 1_GiB);
  node.advance(65s);
  EXPECT_THAT(node.machine().signals, ElementsAre(Pair(training, SIGTERM)));
  EXPECT_EQ(node.report(shell.id()).ending.remark, "its --time ran out");
}

}  // namespace

}  // namespace gpuyard
