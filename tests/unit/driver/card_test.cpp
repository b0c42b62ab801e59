#include "driver/simulated_machine.h"
#include "sim/settings.h"

namespace gpuyard {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Optional;
using Readings = SimulatedMachine;
using Faults = SimulatedMachine;
using Mig = SimulatedMachine;

auto about(double value) { return Optional(DoubleNear(value, value / 100)); }
std::string mig_uuid(std::string_view settings, int slot) { return sim::parse_settings(settings).gpus[0].uuid(slot); }

TEST_F(Readings, NameTheCardWithItsMinorAndTheBusIdOfSysfs) {
  set("gpu0.minor = 1\ngpu1.minor = 0");
  const GpuIdentity identity = read(1).gpus.at(0).identity;
  EXPECT_EQ(identity.index, 1);
  EXPECT_EQ(identity.minor, 0);
  EXPECT_EQ(identity.bus_id, "0000:1b:00.0");
  EXPECT_EQ(identity.name, "Simulated GPU");
  EXPECT_THAT(identity.uuid, testing::StartsWith("GPU-"));
  EXPECT_NE(identity.uuid, read(0).gpus.at(0).identity.uuid);
}

class EveryDriver : public SimulatedMachine, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Readings, EveryDriver,
                         testing::Values("470.82.01", "510.47.03", "535.54.03", "535.98", "570.86.15", "610.43"));

TEST_P(EveryDriver, GivesTheWholeReadingInBaseUnits) {
  set(fmt::format("driver = {}\nthrottle = power", GetParam()));
  const Pid training = start("1", "--gpu-load 50 --gpu-memory 4GiB --pcie-to-gpu 200MiB --pcie-from-gpu 10MiB");
  const GpuReading now = read_rates(1).gpus.at(0).reading.value();
  EXPECT_EQ(now.utilization_percent, 50);
  EXPECT_EQ(now.memory_busy_percent, 25);
  EXPECT_EQ(now.memory_total, 16_GiB);
  EXPECT_EQ(now.memory_usable.value() - now.memory_used.value(), 12_GiB - 256_MiB);
  EXPECT_THAT(now.power_watts, about(165));
  EXPECT_THAT(now.power_limit_watts, about(300));
  EXPECT_THAT(now.energy_joules, Optional(testing::Gt(165 * 0.1)));
  EXPECT_EQ(now.temperature_celsius, 55);
  EXPECT_EQ(now.sm_clock_megahertz, 1200);
  EXPECT_EQ(now.memory_clock_megahertz, 7000);
  EXPECT_TRUE(now.throttling.value().power);
  EXPECT_THAT(now.pcie.to_gpu, about((200_MiB).real()));
  EXPECT_THAT(now.pcie.from_gpu, about((10_MiB).real()));
  EXPECT_EQ(now.processes.value().at(0).pid, training);
  EXPECT_EQ(reading(0).utilization_percent, 0);
}

TEST_F(Readings, KeepTheDriversReserveOutOfUsedMemory) {
  EXPECT_EQ(reading(0).memory_used, Bytes{});
  EXPECT_EQ(reading(0).memory_usable, 16_GiB - 256_MiB);
}

TEST_F(Readings, ComeFromTheOlderCallWhenAStructVersionIsRefused) {
  set("errors = nvmlDeviceGetMemoryInfo_v2:25, nvmlDeviceGetTemperatureV:25");
  const nvml::Round round = read(0);
  EXPECT_EQ(round.gpus.at(0).reading->memory_used, 256_MiB);
  EXPECT_EQ(round.gpus.at(0).reading->temperature_celsius, 35);
  EXPECT_FALSE(round.erring);
}

TEST_F(Readings, AreAbsentWhereTheCardGivesLittleBeyondItsName) {
  set("gpm = no\nerrors = nvmlDeviceGetPci:3, nvmlDeviceGetFan:3, nvmlDeviceGetPower:3, nvmlDeviceGetUtil:3, "
      "nvmlDeviceGetCompute:3, nvmlDeviceGetCurrentClocks:3, nvmlDeviceGetTotalEnergy:3, nvmlDeviceRegister:3");
  const Gpu gpu = read_rates(0).gpus.at(0);
  EXPECT_EQ(gpu.health, GpuHealth::kWorking);
  EXPECT_EQ(gpu.identity.bus_id, "");
  const GpuReading& now = gpu.reading.value();
  EXPECT_FALSE(now.utilization_percent || now.fan_percent || now.power_watts || now.energy_joules || now.throttling ||
               now.pcie.to_gpu || now.nvlink.to_gpu || now.sm_activity_percent || now.processes);
}

TEST_F(Readings, NeedNoSymbolButInitCountAndHandle) {
  set("missing = nvmlDeviceGetUUID, nvmlDeviceGetName, nvmlDeviceGetMemoryInfo, nvmlDeviceGetMemoryInfo_v2, "
      "nvmlDeviceGetUtilizationRates, nvmlDeviceGetMigMode, nvmlDeviceGetFieldValues, "
      "nvmlEventSetWait_v2, nvmlGpmSampleAlloc, nvmlSystemGetDriverVersion");
  const Gpu gpu = read_rates(1).gpus.at(0);
  EXPECT_EQ(gpu.health, GpuHealth::kWorking);
  EXPECT_EQ(gpu.identity.uuid, "index-1");
  EXPECT_FALSE(gpu.identity.memory_kind != MemoryKind::kOwn || gpu.reading->memory_total ||
               gpu.reading->utilization_percent);
  EXPECT_THAT(card(1).take_xids(), testing::IsEmpty());
}

TEST_F(Readings, TellTheReasonsForLowClocksApart) {
  const auto reasons = [&](std::string_view throttle) {
    set(fmt::format("throttle = {}", throttle));
    const Throttling seen = reading(0).throttling.value();
    return fmt::format("{}{}{}", seen.power ? "power" : "", seen.heat ? "heat" : "", seen.hardware ? "hardware" : "");
  };
  EXPECT_EQ(reasons(""), "") << "being idle is no reason";
  EXPECT_EQ(reasons("power"), "power");
  EXPECT_EQ(reasons("heat"), "heat");
  EXPECT_EQ(reasons("hardware-heat"), "heat");
  EXPECT_EQ(reasons("brake"), "hardware");
  EXPECT_EQ(reasons("slowdown"), "hardware");
}

TEST_F(Readings, ComeFromGpmWithoutTheBlockingCall) {
  set("errors = nvmlDeviceGetPcieThroughput:999");
  start("0", "--gpu-load 50 --pcie-to-gpu 20GB --pcie-from-gpu 1GB");
  EXPECT_FALSE(reading(0).sm_activity_percent) << "one sample is not enough";
  const GpuReading now = read_rates(0).gpus.at(0).reading.value();
  EXPECT_THAT(now.sm_activity_percent, about(40));
  EXPECT_THAT(now.tensor_activity_percent, about(25));
  EXPECT_THAT(now.dram_activity_percent, about(20));
  EXPECT_THAT(now.pcie.to_gpu, about(20e9));
  EXPECT_THAT(now.pcie.from_gpu, about(1e9));
  EXPECT_THAT(reading(0).pcie.to_gpu, about(20e9)) << "even in a round that follows at once";
}

TEST_F(Readings, ComeFromTheBlockingCallWhereGpmFails) {
  set("errors = nvmlGpmSampleGet:999");
  start("0", "--pcie-from-gpu 20GB");
  const nvml::Round round = read_rates(0);
  EXPECT_THAT(round.gpus.at(0).reading->pcie.from_gpu, about(20e9));
  EXPECT_FALSE(round.gpus.at(0).reading->sm_activity_percent || round.erring);
}

TEST_F(Readings, GiveNvlinkInAllAndByLink) {
  set("nvlinks = 36\ngpm = no");
  start("0", "--nvlink 72GB");
  EXPECT_FALSE(reading(0).nvlink.to_gpu) << "one count is not a rate";
  const GpuReading now = read_rates(0).gpus.at(0).reading.value();
  EXPECT_THAT(now.nvlink.to_gpu, about(72e9));
  ASSERT_EQ(now.nvlinks.size(), 36);
  EXPECT_THAT(now.nvlinks.back().from_gpu, about(2e9));
}

TEST_F(Readings, AddUpTheLinksWhereNvlinkHasNoTotal) {
  set("nvlinks = 4\ngpm = no\nnvlink_total = no");
  start("0", "--nvlink 72GB");
  const GpuReading now = read_rates(0).gpus.at(0).reading.value();
  EXPECT_THAT(now.nvlink.to_gpu, about(72e9));
  EXPECT_THAT(now.nvlink.from_gpu, about(72e9));
}

TEST_F(Readings, ShowAnEnergyCounterThatRestarts) {
  const Pid training = start("0", "--gpu-load 100");
  double before = 0;
  ASSERT_TRUE(eventually([&] { return (before = reading(0).energy_joules.value()) > 150; }));
  kill(training);
  set("energy_resets = 1");
  EXPECT_LT(reading(0).energy_joules.value(), before);
}

TEST_F(Readings, AreOfTheMachinesRamOnUnifiedMemory) {
  set("unified_memory = yes");
  start("0", "--gpu-load 70 --gpu-memory 1GiB --pcie-to-gpu 1GB");
  const Gpu gpu = read_rates(0).gpus.at(0);
  EXPECT_EQ(gpu.identity.memory_kind, MemoryKind::kUnified);
  EXPECT_EQ(gpu.reading->memory_total.value().count, ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  EXPECT_EQ(gpu.reading->processes.value().at(0).memory, 1_GiB);
  EXPECT_FALSE(gpu.reading->pcie.to_gpu);
}

TEST_F(Readings, TakeLeftoverPagesForAHiddenProcessOnlyWhereLinuxKeepsNone) {
  set("leftover_pages = 5GiB\ngpu0.numa_node = yes");
  const Gpu coherent = read(0).gpus.at(0);
  EXPECT_EQ(coherent.identity.memory_kind, MemoryKind::kCoherent);
  EXPECT_EQ(coherent.reading->memory_used, 5_GiB);
  EXPECT_TRUE(coherent.reading->processes && coherent.reading->blind_spots.empty());
  EXPECT_FALSE(read(1).gpus.at(0).reading->processes);
}

TEST_F(Readings, TellTheComputeModeAndADisplayOrNothing) {
  EXPECT_EQ(reading(0).compute_mode, ComputeMode::kDefault);
  EXPECT_EQ(reading(0).has_display, false);
  set("compute_mode = exclusive\nmonitor = yes");
  EXPECT_EQ(reading(0).compute_mode, ComputeMode::kExclusive);
  EXPECT_EQ(reading(0).has_display, true);
  set("errors = nvmlDeviceGetComputeMode:3, nvmlDeviceGetDisplay:3");
  EXPECT_FALSE(reading(0).compute_mode || reading(0).has_display);
}

TEST_F(Readings, AreNotOfTheMachinesRamAfterAnyOtherError) {
  set("errors = nvmlDeviceGetMemoryInfo_v2:999, nvmlDeviceGetMemoryInfo:3");
  const nvml::Round round = read(0);
  EXPECT_FALSE(round.gpus.at(0).identity.memory_kind != MemoryKind::kOwn || round.gpus.at(0).reading->memory_total);
  EXPECT_TRUE(round.erring);
}

TEST_F(Faults, AreNamedWithTheirRemedyAndPass) {
  const GpuIdentity identity = read(0).gpus.at(0).identity;
  for (const auto& [state, health, remedy] : {std::tuple{"lost", GpuHealth::kLost, "reboot"},
                                              {"needs-reset", GpuHealth::kLost, "--gpu-reset"},
                                              {"forbidden", GpuHealth::kForbidden, "permission"},
                                              {"blocked", GpuHealth::kForbidden, "cgroup"}}) {
    set(fmt::format("gpu0.state = {}", state));
    for (const Gpu& gpu : {read(0).gpus.at(0), read(0).gpus.at(0)}) {
      EXPECT_EQ(gpu.health, health) << state;
      EXPECT_THAT(gpu.problem, HasSubstr(remedy));
      EXPECT_EQ(gpu.identity, identity);
      EXPECT_FALSE(gpu.reading);
    }
    set("gpu0.state = working");
    EXPECT_EQ(read(0).gpus.at(0).health, GpuHealth::kWorking);
  }
}

TEST_F(Faults, OfNoKnownKindCountOnlyIfTheyPersist) {
  read(0);
  set("gpu0.state = failing");
  EXPECT_FALSE(reading(0).utilization_percent);
  read(0);
  const Gpu gpu = read(0).gpus.at(0);
  EXPECT_EQ(gpu.health, GpuHealth::kLost);
  EXPECT_THAT(gpu.problem, HasSubstr("999"));
}

TEST_F(Faults, RaiseEachXidOnceEvenOnACardThatIsThenLost) {
  set("xids = 13");
  read(0);
  set("gpu0.xids = 13, 31, 31, 79\ngpu0.state = lost");
  read(0);
  const auto code = [](int number) { return testing::Field(&nvml::Xid::code, number); };
  EXPECT_THAT(card(0).take_xids(), testing::ElementsAre(code(31), code(31), code(79)));
  EXPECT_THAT(card(0).take_xids(), testing::IsEmpty());
}

TEST_F(Faults, CountAnXidAgainstTheCardThatTheEventNames) {
  set("events_to_any_set = yes");
  read(0);
  const std::string uuid = read(1).gpus.at(0).identity.uuid;
  set("gpu1.xids = 79\ngpu1.state = lost");
  EXPECT_THAT(card(0).take_xids(), testing::ElementsAre(testing::Field(&nvml::Xid::card_uuid, uuid)));
  EXPECT_THAT(card(1).take_xids(), testing::IsEmpty());
}

TEST_F(Mig, ListsInstancesAfterTheirCardWithReadingsOfTheirOwn) {
  constexpr std::string_view kLayout = "mig = 1, empty, 2, 2";
  set(kLayout);
  const Pid training = start(mig_uuid(kLayout, 3), "--gpu-load 60 --gpu-memory 1GiB --pcie-to-gpu 1GB");
  const std::vector<Gpu> gpus = read_rates(0).gpus;
  ASSERT_EQ(gpus.size(), 4);
  EXPECT_TRUE(gpus[0].identity.partitioned);
  EXPECT_FALSE(gpus[0].reading->utilization_percent);
  EXPECT_THAT(gpus[0].reading->pcie.to_gpu, about(1e9));
  EXPECT_EQ(gpus[1].reading->utilization_percent, 0);
  EXPECT_EQ(gpus[2].reading->memory_used, 1_GiB) << "it shares its GPU instance";
  EXPECT_THAT(gpus[2].reading->processes.value(), testing::IsEmpty());

  EXPECT_EQ(gpus[3].identity.mig, (MigInstance{gpus[0].identity.uuid, 3, 2, 1}));
  const GpuReading& busy = gpus[3].reading.value();
  EXPECT_THAT(busy.utilization_percent, about(60));
  EXPECT_EQ(busy.processes.value().at(0).pid, training);
  EXPECT_FALSE(busy.processes->at(0).utilization_percent || busy.power_watts || busy.pcie.to_gpu);
}

TEST_F(Mig, WorksWithoutPrivilegeAndWithoutGpm) {
  set("mig = 1\ngpm = no\nerrors = nvmlDeviceGetMemoryInfo:4, nvmlDeviceGetComputeRunningProcesses:4");
  const nvml::Round round = read_rates(0);
  ASSERT_EQ(round.gpus.size(), 2);
  EXPECT_FALSE(round.erring || round.gpus[0].reading->memory_total ||
               round.gpus[0].identity.memory_kind != MemoryKind::kOwn);
  EXPECT_TRUE(round.gpus[1].reading->memory_total);
  EXPECT_FALSE(round.gpus[1].reading->utilization_percent);
}

TEST_F(Mig, FollowsChangesOfLayout) {
  set("mig = 1, 2");
  const std::string first = read(0).gpus.at(1).identity.uuid;
  set("mig = 5");
  EXPECT_EQ(read(0).gpus.size(), 2);
  EXPECT_NE(read(0).gpus.at(1).identity.uuid, first) << "its handle is the same, but it is another instance";
  set("mig =");
  const std::vector<Gpu> gpus = read(0).gpus;
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_FALSE(gpus[0].identity.partitioned);
}

}  // namespace
}  // namespace gpuyard
