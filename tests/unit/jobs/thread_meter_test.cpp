#include "jobs/thread_meter.h"

#include <gmock/gmock.h>

namespace gpuyard {
namespace {

class Threads : public testing::Test {
 protected:
  using enum Channel;
  using State = MainThread::State;

  /// PIDs count from 1.
  void start(int parent, bool is_loader_worker = false) {
    const auto pid = static_cast<std::int32_t>(processes.size() + 1);
    processes.push_back({.id = {Pid{pid}},
                         .parent = Pid{parent},
                         .io = Transferred{},
                         .main_thread = MainThread{},
                         .is_loader_worker = is_loader_worker});
  }

  void spend(std::size_t pid, double running, double waiting, State then = State::kAsleep) {
    ProcessUsage& process = processes.at(pid - 1);
    process.own_seconds += running;
    process.main_thread = {process.main_thread->run_seconds + running, process.main_thread->wait_seconds + waiting,
                           then};
  }

  void sample() {
    row = {row.end, row.end + 1s};
    row.set(kHost, kCpuCores, 1);
    meter.update(
        processes, on_gpus, 0.5,
        [&](std::span<const Pid> /*pids*/) { return CoreTimes{{0, 1, 2, 3}, idle_seconds += 0.5}; }, row);
  }

  std::optional<double> value(Channel channel) { return row.cells.mean(kHost, channel); }

  std::vector<ProcessUsage> processes;
  std::map<Pid, int> on_gpus{{Pid{1}, 0}};
  ThreadMeter meter;
  Row row;
  double idle_seconds = 0;
};

TEST_F(Threads, AreSortedByTheKernelsTimesAndTheirLastSleep) {
  start(0);
  start(1, true);
  start(1, true);
  start(1);  // A helper, such as the resource tracker.
  sample();
  EXPECT_EQ(value(kMainThreadsRunning), std::nullopt);
  spend(1, 0.25, 0);
  spend(2, 0.75, 0.25, State::kRunning);
  spend(3, 0.25, 0, State::kBlockedOnIo);
  sample();
  EXPECT_EQ(value(kMainThreadsRunning), 0.25);
  EXPECT_EQ(value(kMainThreadsAsleep), 0.75);
  EXPECT_EQ(value(kWorkersRunning), 1);
  EXPECT_EQ(value(kWorkersWaiting), 0.25);
  EXPECT_EQ(value(kWorkersBlocked), 0.75);
  EXPECT_EQ(value(kWorkersAsleep), 0);
}

TEST_F(Threads, AreMissingWhereTheKernelDoesNotTell) {
  start(0);
  processes[0].main_thread.reset();
  sample();
  sample();
  EXPECT_EQ(value(kMainThreadsAsleep), std::nullopt);
}

TEST_F(Threads, OfTheProgramAndNotOfItsLauncherStandInBeforeTheGpuIsOpened) {
  on_gpus.clear();
  start(0);
  start(1);
  spend(1, 1, 0);
  sample();
  spend(2, 1, 0);
  sample();
  EXPECT_EQ(value(kMainThreadsRunning), 1);
  EXPECT_EQ(value(kMainThreadsAsleep), 0);
}

TEST_F(Threads, ThatWaitHaveTheirCoresLookedAt) {
  start(0);
  for (const double waiting : {0.0, 0.0, 0.5}) {
    spend(1, 0.5, waiting);
    sample();
    EXPECT_EQ(value(kCpuOthersCores), std::nullopt);
  }
  spend(1, 0.5, 0.5);
  sample();
  EXPECT_EQ(value(kCpuFreeCores), 0.5);
  EXPECT_EQ(value(kCpuOthersCores), 2.5);
}

TEST_F(Threads, OnGpusAloneCountForWhatIsWrittenWhileThoseWait) {
  start(0);
  start(1, true);
  sample();
  processes[0].io->written_bytes = 1e8;
  processes[1].io->written_bytes = 1e9;
  sample();
  EXPECT_EQ(value(kIoWrittenWhileIdle), 5e7);
}

}  // namespace

}  // namespace gpuyard
