#include <gmock/gmock.h>

#include "gpu_examples.h"
#include "insight/summary.h"
#include "jobs/environment.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::Field;

class Sampling : public testing::Test {
 protected:
  GpuReading& reading(std::size_t gpu = 0) { return *driver.gpus[gpu].reading; }

  Snapshot after(Duration wait) {
    now += wait;
    for (Gpu& gpu : driver.gpus) {
      if (gpu.reading) gpu.reading->taken = now;
    }
    return {.now = now, .interval = 1s, .machine_cores = 8, .driver = &driver};
  }

  void sample_after(Duration wait, HostUsage usage = {}) {
    live.sample(after(wait), usage, [](Pid pid) { return pid == Pid{7}; });
  }

  JobReport::Gpu reported() { return summarize(live.job()).gpus.at(0); }

  Instant now = kBoot;
  DriverView driver{.settled = true, .gpus = {idle_gpu(0)}};
  LiveJob live{{.start = kMorning}, kBoot};
};

TEST_F(Sampling, WeighsMeansByTimeAndLeavesMissingReadingsOut) {
  live.attach(driver.gpus[0], false, std::nullopt, now);
  reading().utilization_percent = 100;
  sample_after(500ms);
  reading().utilization_percent = 40;
  sample_after(1s);
  reading().utilization_percent.reset();
  sample_after(1s);
  EXPECT_EQ(reported().mean_utilization_percent, 60);
  EXPECT_EQ(reported().mean_power_watts, std::nullopt);
  EXPECT_EQ(reported().energy_joules, std::nullopt);
}

TEST_F(Sampling, NeverChargesThePreviousJobsWork) {
  reading().utilization_percent = 100;
  reading().memory_used = 9_GiB;
  reading().taken = now - 100ms;
  live.attach(driver.gpus[0], false, std::nullopt, now);
  live.sample({.now = now + 100ms, .interval = 1s, .driver = &driver}, {}, {});
  EXPECT_EQ(reported().peak_memory, std::nullopt);
  reading().memory_used = 1_GiB;
  sample_after(300ms);
  EXPECT_EQ(reported().mean_utilization_percent, std::nullopt);
  EXPECT_EQ(reported().peak_memory, 1_GiB);
}

TEST_F(Sampling, LeavesAGapButKeepsTheCountersAcrossIt) {
  live.attach(driver.gpus[0], false, std::nullopt, now);
  reading().power_watts = 100;
  reading().energy_joules = 5000;
  sample_after(1s, {.cpu_seconds = 2});
  reading().energy_joules = 5000 + 60 * 200;
  sample_after(60s, {.cpu_seconds = 122});
  reading().energy_joules = 3;  // The driver was reloaded.
  sample_after(1s, {.cpu_seconds = 124});
  EXPECT_EQ(reported().energy_joules, 100 + 60 * 200 + 100);
  EXPECT_EQ(summarize(live.job()).cpu.mean_cores, 2);
  EXPECT_THAT(live.take_update().samples,
              ElementsAre(Field(&Row::start, kMorning), Field(&Row::start, kMorning + 61s)));
  EXPECT_THAT(live.job().events, ElementsAre(Field(&Event::kind, "gap")));
}

TEST_F(Sampling, ChargesAFractionOnlyItsOwnProcesses) {
  live.attach(driver.gpus[0], false, 4_GiB, now);
  reading().utilization_percent = 90;
  reading().processes = {{.pid = Pid{7}, .memory = 3_GiB, .utilization_percent = 20},
                         {.pid = Pid{8}, .memory = 9_GiB, .utilization_percent = 70}};
  sample_after(1s);
  EXPECT_EQ(reported().mean_utilization_percent, 20);
  EXPECT_EQ(reported().peak_memory, 3_GiB);
  EXPECT_EQ(reported().memory_limit, 4_GiB);
  EXPECT_TRUE(reported().shared);
}

TEST_F(Sampling, TakesAMigInstancesPowerFromItsCardAndSaysSo) {
  driver.gpus.push_back(mig_instance_of(driver.gpus[0], 1));
  live.attach(driver.gpus[1], false, std::nullopt, now);
  reading().power_watts = 250;
  sample_after(1s);
  EXPECT_EQ(reported().mean_power_watts, 250);
  EXPECT_TRUE(reported().shared);
}

TEST_F(Sampling, NotesOnlyTheXidsAndFaultsOfItsOwnTime) {
  driver.gpus[0].xid_counts[13] = 4;
  live.attach(driver.gpus[0], false, std::nullopt, now);
  driver.gpus[0].xid_counts[79] = 1;
  sample_after(1s);
  driver.gpus[0] = {.identity = driver.gpus[0].identity, .health = GpuHealth::kLost, .problem = "it fell off the bus"};
  sample_after(1s);
  sample_after(1s);
  EXPECT_THAT(live.job().events, ElementsAre(Field(&Event::text, "GPU 0 reported Xid 79"),
                                             Field(&Event::text, "GPU 0 gave no readings: it fell off the bus")));
}

class Lifetime : public Sampling {
 protected:
  using Phase = Environment::Phase;

  Lifetime() { environment.booking().add_holder({.process = wrapper.id, .wrapper = true}); }

  static bool nobody(ProcessId /*process*/) { return false; }

  void sample_for(Duration length, const std::vector<ProcessUsage>& members) {
    for (Duration done{}; done < length; done += 1s) environment.sample(after(1s), members, nobody);
  }

  ProcessUsage wrapper{.id = {Pid{1}, 1}, .own_seconds = 3};
  ProcessUsage worker{.id = {Pid{7}, 2}, .parent = Pid{1}};
  Environment environment{live.job(), "boot", now};
};

TEST_F(Lifetime, IsAsLongAsTheHoldersHoweverIdle) {
  sample_for(1h, {wrapper, worker});
  EXPECT_EQ(environment.phase(), Phase::kHeld);
  EXPECT_EQ(environment.job().cpu_seconds, 0);
}

TEST_F(Lifetime, BelievesTheWrappersFigureOnlyWithinTheKernelsRounding) {
  wrapper.children_seconds = 5;
  environment.command_ended({.children_seconds = 9000});
  sample_for(1s, {wrapper});
  EXPECT_NEAR(*environment.job().cpu_seconds, 5.02, 1e-9);
}

TEST_F(Lifetime, TakesTheWordOfAWrapperThatLeftBeforeItWasHeard) {
  environment.booking().wrapper = wrapper.id;
  sample_for(1s, {});
  ASSERT_TRUE(environment.awaits_word_from(wrapper.id.pid));
  environment.command_ended({.children_seconds = 1.5});
  sample_for(1s, {});
  EXPECT_EQ(environment.phase(), Phase::kOver);
  EXPECT_EQ(environment.job().cpu_seconds, 1.5);
}

TEST_F(Lifetime, WaitsAMinuteForAKernelToRestart) {
  environment.booking().holders = {{.process = worker.id, .kernel = "k"}};
  sample_for(5min, {worker});
  sample_for(50s, {});
  EXPECT_EQ(environment.phase(), Phase::kHeld);
  sample_for(20s, {});
  EXPECT_EQ(environment.phase(), Phase::kEmpty);
}

TEST_F(Lifetime, EndsAtTheLastSampleIfItEndedWhileTheDaemonWasAway) {
  sample_for(5s, {wrapper, worker});
  Environment resumed{environment.take_update(), now + 1h};
  resumed.sample(after(1h), {}, nobody);
  EXPECT_EQ(resumed.phase(), Phase::kEmpty);
  EXPECT_EQ(resumed.job().elapsed, 5s);
}

}  // namespace
}  // namespace gpuyard
