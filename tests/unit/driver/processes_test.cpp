#include "driver/simulated_machine.h"

namespace gpuyard {
namespace {

using testing::AllOf;
using testing::Field;
using testing::UnorderedElementsAre;

auto process(Pid pid, std::optional<Bytes> memory, bool computes = true) {
  return AllOf(Field(&GpuProcess::pid, pid), Field(&GpuProcess::memory, memory),
               Field(&GpuProcess::computes, computes));
}

auto loaded(Pid pid, std::optional<double> percent) {
  return AllOf(Field(&GpuProcess::pid, pid), Field(&GpuProcess::utilization_percent, percent));
}

std::string without(std::initializer_list<const char*> suffixes) {
  std::string line = "missing = ";
  for (const char* suffix : suffixes) {
    for (const char* list : {"Compute", "Graphics", "MPSCompute"}) {
      line += fmt::format("nvmlDeviceGet{}RunningProcesses{},", list, suffix);
    }
  }
  return line;
}

class Processes : public SimulatedMachine {
 protected:
  std::vector<GpuProcess> listed() { return reading(0).processes.value(); }

  void expect_each_kind_once() {
    const Pid training = start("0,1", "--gpu-memory 1GiB");
    const Pid game = start("0", "--gpu-memory 2MiB --graphics");
    const Pid client = start("0", "--gpu-memory 4GiB --mps");
    const Pid display = start("0", "--gpu-memory 30MiB --display");
    EXPECT_THAT(listed(), UnorderedElementsAre(process(training, 1_GiB), process(game, 2_MiB), process(client, 4_GiB),
                                               process(display, 30_MiB, false)));
  }
};

TEST_F(Processes, AreMergedFromTheThreeLists) { expect_each_kind_once(); }

TEST_F(Processes, AreReadFromTheThirdVersionAlone) {
  set(without({"", "_v2"}));
  expect_each_kind_once();
}

TEST_F(Processes, AreReadFromTheThirdVersionWhereTheSecondIsUnsupported) {
  set(without({""}));
  set("errors = nvmlDeviceGetComputeRunningProcesses_v2:3, nvmlDeviceGetGraphicsRunningProcesses_v2:3");
  expect_each_kind_once();
}

TEST_F(Processes, AreReadFromTheWideEntriesOfEarlyR535) {
  set("driver = 535.54.03\n" + without({"", "_v2"}));
  expect_each_kind_once();
}

TEST_F(Processes, AreReadFromTheFirstVersionAlone) {
  set(without({"_v2", "_v3"}));
  expect_each_kind_once();
}

TEST_F(Processes, AreAllFoundInALongListThatGrowsBetweenCalls) {
  std::string pids;
  for (int pid = 4'000'000; pid < 4'000'300; ++pid) pids += fmt::format("{},", pid);
  set("growing_lists = yes\nvanished = " + pids);
  EXPECT_EQ(listed().size(), 300);
}

TEST_F(Processes, AreUnknownIfTheListNeverFits) {
  set("errors = nvmlDeviceGetComputeRunningProcesses:7");
  EXPECT_FALSE(reading(0).processes);
}

TEST_F(Processes, ThatHaveVanishedKeepTheirMemoryButImpossibleOnesAreDropped) {
  set("vanished = 0, 4000000, 4294967295");
  EXPECT_THAT(listed(), UnorderedElementsAre(process(Pid{4'000'000}, 512_MiB)));
}

TEST_F(Processes, MayHaveUnknownMemory) {
  set("unknown_process_memory = yes");
  const Pid training = start("0", "--gpu-memory 1GiB");
  EXPECT_THAT(listed(), UnorderedElementsAre(process(training, std::nullopt)));
}

TEST_F(Processes, WithoutASampleAreIdle) {
  const Pid idle = start("0", "--gpu-load 0");
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(idle, 0)));
  const Pid busy = start("0", "--gpu-load 30");
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(idle, 0), loaded(busy, 30)));
}

TEST_F(Processes, TakeTheNewestSampleThatIsNotGarbage) {
  set("garbage_samples = yes");
  const Pid busy = start("0", "--gpu-load 30");
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(busy, 30)));
}

TEST_F(Processes, HaveNoLoadIfTheDriverGivesNone) {
  set("errors = nvmlDeviceGetProcessUtilization:3");
  start("0", "--gpu-load 30");
  EXPECT_FALSE(listed().at(0).utilization_percent);
}

TEST_F(Processes, LeaveWhenKilledAndTheirWorkersHoldNothing) {
  kill(start("0", "--gpu-load 30 --workers 2"));
  EXPECT_THAT(listed(), testing::IsEmpty());
  EXPECT_EQ(reading(0).utilization_percent, 0);
}

TEST_F(Processes, AreUnknownWhenTheListIsEmptyBesideABusyCard) {
  set("hidden_processes = yes");
  EXPECT_THAT(listed(), testing::IsEmpty());
  start("0", "--gpu-load 30");
  EXPECT_FALSE(reading(0).processes);
  EXPECT_THAT(reading(0).blind_spots, UnorderedElementsAre(BlindSpot::kProcessList));
}

TEST_F(Processes, UnderMpsHaveNoLoadWhileTheCardIsBusy) {
  const Pid server = start("0", "--mps-server");
  const Pid idle = start("0", "--mps");
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(server, 0), loaded(idle, 0)));
  const Pid busy = start("0", "--mps --gpu-load 60");
  const auto unknown = UnorderedElementsAre(loaded(server, 60), loaded(idle, std::nullopt), loaded(busy, std::nullopt));
  EXPECT_THAT(listed(), unknown);
  set("errors = nvmlDeviceGetMPSComputeRunningProcesses:3");
  EXPECT_THAT(listed(), unknown) << "the server's name tells as much";
  EXPECT_THAT(reading(0).blind_spots, UnorderedElementsAre(BlindSpot::kMpsLoad));
}

/// A busy process whose PID on the host is an idle one's PID here.
class ProcessesInAContainer : public Processes {
 protected:
  void start_both(std::string_view driver_version) {
    enter_container(driver_version);
    idle = start("0", "--gpu-memory 1GiB");
    busy = start("0", "--gpu-memory 2GiB --gpu-load 70");
    set(fmt::format("host_pids = {}:{}, {}:77", raw(busy), raw(idle), raw(idle)));
  }

  static Pid moved(Pid pid) { return Pid{raw(pid) + kHostPidOffset}; }

  Pid idle{};
  Pid busy{};
};

TEST_F(ProcessesInAContainer, MatchNoProcessHereBefore535Point113) {
  start_both("535.104.05");
  EXPECT_THAT(listed(), UnorderedElementsAre(AllOf(process(moved(idle), 2_GiB), loaded(moved(idle), 70)),
                                             AllOf(process(moved(Pid{77}), 1_GiB), loaded(moved(Pid{77}), 0))));
}

TEST_F(ProcessesInAContainer, HaveNeitherMemoryNorLoadOnR550) {
  start_both("550.163.01");
  EXPECT_THAT(listed(), UnorderedElementsAre(process(idle, std::nullopt), process(busy, std::nullopt)));
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(idle, std::nullopt), loaded(busy, std::nullopt)));
  kill(busy);
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(idle, 0))) << "nobody works on an idle card";
}

TEST_F(ProcessesInAContainer, HaveMemoryButNoLoadOnEarlyR570) {
  start_both("570.133.20");
  EXPECT_THAT(listed(), UnorderedElementsAre(process(idle, 1_GiB), process(busy, 2_GiB)));
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(idle, std::nullopt), loaded(busy, std::nullopt)));
}

TEST_F(ProcessesInAContainer, HaveAllTheirFiguresFrom570Point148) {
  start_both("570.148.08");
  EXPECT_THAT(listed(), UnorderedElementsAre(process(idle, 1_GiB), process(busy, 2_GiB)));
  EXPECT_THAT(listed(), UnorderedElementsAre(loaded(idle, 0), loaded(busy, 70)));
  EXPECT_THAT(reading(0).blind_spots, UnorderedElementsAre(BlindSpot::kOutsideProcesses));
}

TEST_F(ProcessesInAContainer, AreForeignOnAnyDriverIfTheyDoNotExistOrHaveNoGpuOpen) {
  enter_container("580.65.06");
  const Pid training = start("0", "--gpu-memory 1GiB");
  const Pid innocent{::getppid()};
  set(fmt::format("vanished = 4194000, {}", raw(innocent)));
  EXPECT_THAT(listed(), UnorderedElementsAre(process(training, 1_GiB), process(moved(Pid{4'194'000}), 512_MiB),
                                             process(moved(innocent), 512_MiB)));
  EXPECT_THAT(reading(0).blind_spots, testing::Contains(BlindSpot::kPids));
}

}  // namespace
}  // namespace gpuyard
