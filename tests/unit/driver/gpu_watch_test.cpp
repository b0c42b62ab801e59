#include "driver/gpu_watch.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "driver/simulated_machine.h"
#include "driver/upgrade_watch.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using enum GpuHealth;

/// Living children of this process that read the driver.
std::vector<pid_t> driver_processes() {
  std::vector<pid_t> found;
  for (const std::string& name : list_folder("/proc")) {
    const std::string status = read_file("/proc/" + name + "/status").value_or("");
    if (status.starts_with("Name:\tgpuyard-driver") && status.find("zombie") == std::string::npos &&
        status.find(fmt::format("\nPPid:\t{}\n", ::getpid())) != std::string::npos) {
      found.push_back(std::stoi(name));
    }
  }
  return found;
}

class Watching : public SimulatedMachine {
 protected:
  GpuWatch::Options options() {
    return {.interval = 50ms,
            .library = simulation.library,
            .variables = simulation.variables,
            .program = GPUYARD_DRIVER_CHILD,
            .patience = 300ms,
            .settling = 300ms};
  }

  bool until(const std::function<bool()>& holds) {
    if (!watch) watch.emplace(options());
    return eventually([&] {
      view = watch->update(instant_now());
      return holds();
    });
  }

  bool becomes(const std::vector<GpuHealth>& healths) {
    return until([&] { return view.settled && std::ranges::equal(view.gpus, healths, {}, &Gpu::health); });
  }

  bool has_problem(std::string_view text) {
    return until([&] { return view.settled && view.problem.find(text) != std::string::npos; });
  }

  bool reads_again(std::size_t place) {
    const Instant since = instant_now();
    return until([&] { return view.gpus.at(place).reading && view.gpus[place].reading->taken > since; });
  }

  static void signal_children(int signal) {
    for (const pid_t child : driver_processes()) ::kill(child, signal);
  }

  std::optional<GpuWatch> watch;
  DriverView view;
};

TEST_F(Watching, ShowsEveryGpuAndGoesOnReading) {
  const Pid training = start("1", "--gpu-load 80");
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  EXPECT_TRUE(view.simulated);
  EXPECT_EQ(view.version, "580.65.06");
  EXPECT_EQ(view.cuda_version, "13.0");
  EXPECT_EQ(view.problem, "");
  EXPECT_EQ(view.gpus[1].reading->utilization_percent, 80);
  EXPECT_EQ(view.gpus[1].reading->processes.value().at(0).pid, training);
  EXPECT_TRUE(reads_again(0));
}

TEST_F(Watching, FindsTheLibraryByTheLoadersSearch) {
  GpuWatch::Options searching = options();
  searching.library = GpuWatch::Options{}.library;
  searching.variables.push_back("LD_LIBRARY_PATH=" + parent_folder(simulation.library));
  watch.emplace(searching);
  EXPECT_TRUE(becomes({kWorking, kWorking}));
  EXPECT_TRUE(view.simulated);
}

TEST_F(Watching, SaysWhatIsMissingWithNoDriver) {
  simulation.library = folder + "/absent.so";
  EXPECT_TRUE(has_problem("no NVIDIA driver was found"));
  EXPECT_TRUE(view.gpus.empty());
  EXPECT_FALSE(view.simulated);
}

TEST_F(Watching, SaysSoIfItsChildCannotRun) {
  GpuWatch::Options broken = options();
  broken.program = folder + "/absent";
  watch.emplace(broken);
  EXPECT_TRUE(has_problem("ended at its start"));
}

TEST_F(Watching, RecoversFromAMismatchWithAFreshLibrary) {
  set("init = mismatch");
  ASSERT_TRUE(has_problem("reboot or reload"));
  set("init = working");
  EXPECT_TRUE(becomes({kWorking, kWorking}));
  EXPECT_EQ(view.problem, "");
}

TEST_F(Watching, NoticesAnUpgradeAndGoesOnReading) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  set("init = mismatch");
  ASSERT_TRUE(has_problem("new ones cannot use a GPU: reboot"));
  EXPECT_TRUE(reads_again(0));
  set("init = working");
  EXPECT_TRUE(until([&] { return view.problem.empty(); }));
}

TEST_F(Watching, TriesAFreshLibraryAtOnceWhenItsFileChangesAndSeldomOtherwise) {
  const std::string installed = folder + "/installed.so";
  std::filesystem::copy_file(simulation.library, installed);
  UpgradeWatch upgrades{nvml::load(installed).or_throw(), installed, 1h, GPUYARD_DRIVER_CHILD};
  set("init = mismatch");
  ::setenv("GPUYARD_SIMULATION", folder.c_str(), 1);
  EXPECT_FALSE(upgrades.check());
  std::filesystem::copy_file(simulation.library, folder + "/new.so");
  std::filesystem::rename(folder + "/new.so", installed);
  EXPECT_TRUE(eventually([&] { return upgrades.check(); }));
  ::unsetenv("GPUYARD_SIMULATION");
}

TEST_F(Watching, SettlesWhileTheDriverIsStillStarting) {
  set("init = hung");
  ASSERT_TRUE(has_problem("still starting"));
  set("init = working");
  EXPECT_TRUE(becomes({kWorking, kWorking}));
}

TEST_F(Watching, StopsWaitingForAGpuThatHangsAfterASlowStart) {
  set("init = hung\ngpu1.state = hung");
  ASSERT_TRUE(has_problem("still starting"));
  set("init = working");
  EXPECT_TRUE(becomes({kWorking, kHung}));
  EXPECT_EQ(view.problem, "");
}

TEST_F(Watching, GoesOnWithTheRestWhileAGpuHangs) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  const GpuIdentity identity = view.gpus[0].identity;
  set("gpu0.state = hung");
  ASSERT_TRUE(becomes({kHung, kWorking}));
  EXPECT_EQ(view.gpus[0].identity, identity);
  EXPECT_FALSE(view.gpus[0].reading);
  EXPECT_TRUE(reads_again(1));
  set("gpu0.state = working");
  EXPECT_TRUE(becomes({kWorking, kWorking}));
}

TEST_F(Watching, ShowsGpusThatAreSickFromTheStart) {
  set("count = 4\ngpu0.state = hung\ngpu1.state = forbidden\ngpu2.state = lost");
  ASSERT_TRUE(becomes({kHung, kForbidden, kLost, kWorking}));
  EXPECT_EQ(view.gpus[2].identity.index, 2);
  set("state = working");
  EXPECT_TRUE(becomes({kWorking, kWorking, kWorking, kWorking}));
}

TEST_F(Watching, KeepsItsChildWhenAFreshOneCannotStart) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  set("gpu0.state = lost\ninit = hung");
  ASSERT_TRUE(until([] { return driver_processes().size() == 2; }));
  const Instant judged = instant_now() + 2 * options().settling;
  ASSERT_TRUE(until([&] { return instant_now() > judged; }));
  EXPECT_TRUE(becomes({kLost, kWorking}));
  EXPECT_TRUE(reads_again(1));
}

TEST_F(Watching, RemembersALostGpuAndItsXidsAcrossAKilledChild) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  const GpuIdentity identity = view.gpus[0].identity;
  set("gpu0.xids = 31, 31, 79\ngpu0.state = lost");
  ASSERT_TRUE(until([&] { return view.gpus[0].xid_counts.contains(79); }));
  set("driver = 590.1");
  signal_children(SIGKILL);
  ASSERT_TRUE(until([&] { return view.version == "590.1"; }));
  ASSERT_TRUE(becomes({kLost, kWorking}));
  EXPECT_EQ(view.gpus[0].identity, identity);
  EXPECT_THAT(view.gpus[0].xid_counts, ElementsAre(Pair(31, 2), Pair(79, 1)));
  EXPECT_TRUE(view.gpus[1].xid_counts.empty());
}

TEST_F(Watching, ReplacesAChildThatIsStuckAsAWhole) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  set("driver = 590.1");
  signal_children(SIGSTOP);
  EXPECT_TRUE(until([&] { return view.version == "590.1"; }));
  EXPECT_TRUE(becomes({kWorking, kWorking}));
  EXPECT_TRUE(until([] { return driver_processes().size() == 1; }));
}

TEST_F(Watching, KeepsKnownGpusWhileTheDriverIsGone) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  set("init = not-loaded");
  signal_children(SIGKILL);
  ASSERT_TRUE(has_problem("not loaded"));
  ASSERT_TRUE(becomes({kLost, kLost}));
  EXPECT_THAT(view.gpus[1].problem, HasSubstr("modprobe"));
  set("init = working");
  EXPECT_TRUE(becomes({kWorking, kWorking}));
}

TEST_F(Watching, FollowsTheNumberOfGpus) {
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  set("count = 3");
  ASSERT_TRUE(becomes({kWorking, kWorking, kWorking}));
  set("count = 2");
  EXPECT_TRUE(until([&] { return view.gpus.at(2).problem.find("no longer lists") != std::string::npos; }));
  EXPECT_TRUE(becomes({kWorking, kWorking, kLost}));
}

TEST_F(Watching, BlamesNoGpuForTimeInWhichTheDaemonWasStopped) {
  GpuWatch::Options patient = options();
  patient.patience = 10min;
  watch.emplace(patient);
  ASSERT_TRUE(becomes({kWorking, kWorking}));
  signal_children(SIGSTOP);
  for (const Duration later : {1h, 2h}) {
    for (const Gpu& gpu : watch->update(instant_now() + later).gpus) EXPECT_EQ(gpu.health, kWorking);
  }
}

TEST_F(Watching, LeavesNoChildBehindEvenIfAThreadIsStuck) {
  set("gpu0.state = hung");
  ASSERT_TRUE(becomes({kHung, kWorking}));
  watch.reset();
  EXPECT_TRUE(eventually([] { return driver_processes().empty(); }));
}

}  // namespace
}  // namespace gpuyard
