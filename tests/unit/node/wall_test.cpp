#include <gmock/gmock.h>

#include "node/fake_node.h"

namespace gpuyard {
namespace {

class Walled : public testing::Test {
 protected:
  /// The indices of the cards that a process can open, as the kernel's filter would have it.
  std::vector<int> open_to(Uid user, Pid pid = {}, std::uint32_t cgroup = 0) {
    const FakeMachine& machine = node.machine();
    const std::map<WallPass::By, std::uint32_t> ids{{WallPass::By::kUser, raw(user)},
                                                    {WallPass::By::kProcess, static_cast<std::uint32_t>(raw(pid))},
                                                    {WallPass::By::kCgroup, cgroup}};
    std::vector<int> indices;
    for (int index = 0; index < node.options.gpus; ++index) {
      const int minor = FakeMachine::minor_of(index);
      const bool has_pass = std::ranges::any_of(machine.wall.passes, [&](const WallPass& pass) {
        return pass.minor.value_or(minor) == minor && pass.ids.first <= ids.at(pass.by) &&
               ids.at(pass.by) <= pass.ids.last;
      });
      if (has_pass || !machine.wall.shut.contains(minor) || machine.clock >= machine.wall_holds_until)
        indices.push_back(index);
    }
    return indices;
  }

  FakeJob run_on(Uid user, int index) { return node.run(user, {{{.indices = {std::to_string(index)}}}}); }

  static std::string devices_of(const Request& request) {
    constexpr std::string_view kName = "CUDA_VISIBLE_DEVICES=";
    const auto is_it = [&](const std::string& variable) { return variable.starts_with(kName); };
    return std::ranges::find_if(request->grant().variables, is_it)->substr(kName.size());
  }

  void reconfigure(const std::function<void(Config&)>& change) {
    Config config = node.node().config();
    change(config);
    node.node().reconfigure(config, {});
    node.advance();
  }

  using Indices = std::vector<int>;
  const Indices all{0, 1, 2, 3};
  FakeNode node{{.gpus = 4, .wall = true}};
};

TEST_F(Walled, ACardOpensBeforeItsGrantIsAcknowledgedAndShutsWithItsEnd) {
  EXPECT_EQ(open_to(kAda), Indices{});
  EXPECT_EQ(open_to(Uid{999}), all);
  const Request request = node.send(node.log_in(kAda), ActivateRequest{{{.indices = {"2"}}}});
  while (!request->answer) ASSERT_TRUE(node.machine().step());
  EXPECT_EQ(open_to(kAda), Indices{2});
  EXPECT_EQ(open_to(Uid{100 * raw(kAda) + 7}), Indices{2}) << "her rootless containers";
  EXPECT_EQ(open_to(kBen), Indices{});
  EXPECT_EQ(devices_of(request), "GPU-fake-2");

  node.processes().exit(request->pid);
  node.advance(1s);
  EXPECT_EQ(open_to(kAda), Indices{});
}

TEST_F(Walled, ASharedCardStaysOpenToWhoeverStillHasAPartOfIt) {
  const FakeJob first = node.run(kAda, part("4GiB"));
  node.run(kAda, part("4GiB"));
  const FakeJob bens = node.run(kBen, part("4GiB"));
  EXPECT_EQ(open_to(kBen), Indices{0});
  node.finish(first);
  node.finish(bens);
  EXPECT_EQ(open_to(kAda), Indices{0});
  EXPECT_EQ(open_to(kBen), Indices{});
}

TEST_F(Walled, AProgramThatIsOnACardKeepsItButItsOwnersNextDoesNot) {
  const FakeJob job = run_on(kAda, 1);
  node.use_gpu(job.command, 1, 2_GiB);
  node.advance(1s);
  node.ask(node.log_in(kAda), ReleaseRequest{{.id = job.id()}});
  EXPECT_EQ(open_to(kAda, job.command), Indices{1});
  EXPECT_EQ(open_to(kAda), Indices{});

  node.machine().wall_facts.knows_processes = false;
  node.advance(1s);
  EXPECT_EQ(open_to(kAda), Indices{1});
  node.finish(job);
  node.advance(2s);
  EXPECT_EQ(open_to(kAda), Indices{});
}

TEST_F(Walled, ABookingFromBeforeTheWallKeepsItsIndicesRight) {
  node.options.wall = false;
  node.restart();
  const FakeJob early = run_on(kAda, 2);
  EXPECT_EQ(devices_of(early.request), "2");
  node.options.wall = true;
  node.restart();
  const FakeJob late = run_on(kBen, 3);
  EXPECT_EQ(open_to(kAda), (Indices{0, 1, 2}));
  EXPECT_EQ(node.node().wall(kRoot).earlier_jobs, std::vector{early.id()});

  node.restart();
  node.advance(1s);
  node.finish(early);
  EXPECT_EQ(open_to(kAda), Indices{});
  EXPECT_EQ(open_to(kBen), Indices{3});
}

TEST_F(Walled, WhatAnEarlierShellBooksLaterOpensNoOtherCard) {
  node.options.wall = false;
  node.restart();
  const FakeJob shell = node.activate(node.log_in(kAda));
  node.options.wall = true;
  node.restart();
  EXPECT_EQ(devices_of(node.ask(shell.holder, AttachRequest{{.id = shell.id()}, {.indices = {"2"}}})),
            "GPU-fake-0,GPU-fake-2");
  EXPECT_EQ(open_to(kAda), (Indices{0, 2}));
}

TEST_F(Walled, TheContainerOfAUserWhoIsSparedGetsOnlyItsOwnCard) {
  const FakeJob job = run_on(kRoot, 2);
  node.ask(node.start_program(job.command), ContainerRequest{{.id = job.id()}});
  EXPECT_EQ(open_to(kBen, {}, 41), Indices{2});
}

TEST_F(Walled, ARestartNeedsNoAnswerFromTheUserDirectory) {
  reconfigure([](Config& config) { config.policy.exempt_groups = {"ben"}; });
  node.options.policy.exempt_groups = {"ben"};
  node.options.lists_no_users = true;
  node.restart();
  run_on(kAda, 1);
  node.advance(10min);
  EXPECT_EQ(open_to(kAda), Indices{1});
  EXPECT_EQ(open_to(kBen), all);

  // With other names it does. The earlier wall then stands for as long as it was promised.
  node.options.policy.exempt_groups = {"staff"};
  node.restart();
  node.advance(1min);
  EXPECT_EQ(open_to(kAda), Indices{1});
  node.advance(2min);
  EXPECT_EQ(open_to(kAda), all);
  EXPECT_THAT(node.node().wall(kAda).problem.value(), testing::HasSubstr("exempt users has not been looked up"));
}

TEST_F(Walled, AReloadAlsoOpensTheWallOfTheDaemonBefore) {
  node.options.policy.exempt_groups = {"staff"};
  node.options.lists_no_users = true;
  node.restart();
  node.advance(5s);
  EXPECT_EQ(open_to(kAda), Indices{});
  reconfigure([](Config& config) { config.wall.enabled = false; });
  EXPECT_EQ(open_to(kAda), all);
}

TEST_F(Walled, ARestartChangesNothingAtAnyMoment) {
  node.options.policy.exempt_groups = {"ben"};
  node.restart();
  run_on(kAda, 1);
  const WallPlan before = node.machine().wall;
  node.restart();
  while (node.machine().step()) ASSERT_EQ(node.machine().wall, before);
  node.advance(10min);
  EXPECT_EQ(open_to(kAda), Indices{1});
}

TEST_F(Walled, ExemptUsersPassAndGetIndices) {
  reconfigure([](Config& config) { config.policy.exempt_users = {"ben"}; });
  EXPECT_EQ(open_to(kBen), all);
  EXPECT_EQ(open_to(kAda), Indices{});
  EXPECT_EQ(devices_of(run_on(kBen, 1).request), "1");
  reconfigure([](Config& config) { config.policy.exempt_users = {}; });
  EXPECT_EQ(open_to(kBen), (Indices{0, 1}));
  reconfigure([](Config& config) { config.wall.enabled = false; });
  EXPECT_EQ(open_to(kAda), all);
}

TEST_F(Walled, ACardWithADisplayIsOpenButNotOneThatXOnlyKnows) {
  node.machine().displays = {{0, true}, {1, false}};
  for (const int index : {1, 2}) node.use_gpu(node.start_program(node.log_in(kRoot), nullptr, "Xorg"), index, 4_MiB);
  node.advance(2s);
  EXPECT_EQ(open_to(kAda), (Indices{0, 2}));
  node.machine().displays[0] = false;
  node.advance(5s);
  EXPECT_EQ(open_to(kAda), (Indices{0, 2}));
  node.advance(10s);
  EXPECT_EQ(open_to(kAda), Indices{2});
}

TEST_F(Walled, FreeCardsOpenWhileNobodyCanBookThem) {
  run_on(kAda, 0);
  node.refuse_writes(true);
  EXPECT_FALSE(run_on(kBen, 1).request->succeeded());
  EXPECT_EQ(open_to(kBen), (Indices{1, 2, 3}));
  node.refuse_writes(false);
  run_on(kBen, 1);
  EXPECT_EQ(open_to(kBen), Indices{1});

  node.machine().driver_hangs = true;
  node.advance(2s);
  EXPECT_EQ(open_to(kBen), (Indices{1, 2, 3}));
}

TEST_F(Walled, ItOpensWhenASaveNeverComesBack) {
  node.stick_threads(true);
  node.ask(node.log_in(kAda), ActivateRequest{.gpus = 1});
  node.advance(1min);
  EXPECT_EQ(open_to(kBen), Indices{});
  node.advance(2min);
  EXPECT_EQ(open_to(kBen), all);
}

TEST_F(Walled, AContainerOnItsWayPassesByItsNewCgroupForAsLongAsItIsAskedFor) {
  node.machine().cgroups = {{"/", 1}, {"/bens-login", 40}};
  const FakeJob job = run_on(kAda, 1);
  const Pid rootless = node.start_program(job.command);
  node.ask(rootless, ContainerRequest{{.id = job.id()}, false, true});
  EXPECT_EQ(open_to(Uid{5000}, {}, 41), Indices{});

  const Pid client = node.start_program(job.command);
  node.ask(client, ContainerRequest{{.id = job.id()}});
  EXPECT_EQ(open_to(Uid{5000}, {}, 41), Indices{1});
  EXPECT_EQ(open_to(kBen, {}, 40), Indices{});
  node.processes().exit(client);
  node.advance(5s);
  EXPECT_EQ(open_to(Uid{5000}, {}, 41), Indices{});
}

TEST_F(Walled, WithoutAFilterNothingIsPretended) {
  node.machine().wall_facts.problem = "the kernel is too old";
  node.restart();
  EXPECT_EQ(devices_of(run_on(kAda, 1).request), "1");
  EXPECT_EQ(node.node().wall(kAda).problem, "the kernel is too old");
}

TEST(SubordinateUids, AreThoseOfTheUsersNameAndNumber) {
  const auto ranges =
      subordinate_uids_in("ben:1:9\nada:100000:65536\r\nada:7:0\nada:x\n1001:4294967290:99", "ada", kAda);
  EXPECT_EQ(ranges, (std::vector<IdRange>{{100000, 165535}, {4294967290, 4294967295}}));
}

}  // namespace
}  // namespace gpuyard
