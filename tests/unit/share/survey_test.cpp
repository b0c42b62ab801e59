#include "share/survey.h"

#include <gmock/gmock.h>

#include "gpu_examples.h"
#include "share/inspection.h"

namespace gpuyard {
namespace {

class Surveying : public testing::Test {
 protected:
  GpuStatus status(std::size_t place) {
    const auto occupant = [&](Pid pid) {
      return is_host_pid(pid) ? Occupant{} : Occupant{.sight = Occupant::Sight::kAlive, .job = &job, .process = {pid}};
    };
    const SurveyInput input{
        .driver = &driver, .now = kBoot, .jobs = {&job}, .occupant = occupant, .just_vacated = [](const Gpu&) {
          return false;
        }};
    return survey_gpus(input).at(place);
  }

  GpuReading& reading(std::size_t place) { return driver.gpus[place].reading.value(); }

  DriverView driver{.gpus = {idle_gpu(0), idle_gpu(1)}};
  Job job{.id = "e1", .gpus = {{.uuid = "GPU-0000", .holds = {{.fraction = 4_GiB, .from = kMorning}}}}};
};

TEST_F(Surveying, ABookingsMemoryIsMissingWhereItsProcessesCannotBeTold) {
  const auto used = [&](std::optional<std::vector<GpuProcess>> processes) {
    reading(0).processes = std::move(processes);
    return status(0).bookings.at(0).used;
  };
  EXPECT_EQ(used(std::vector<GpuProcess>{}), Bytes{});
  EXPECT_EQ(used({{{.pid = Pid{42}, .computes = true, .memory = 2_GiB}}}), 2_GiB);
  EXPECT_FALSE(used({{{.pid = Pid{42}, .computes = true}}}));
  EXPECT_FALSE(used({{{.pid = Pid{kHostPidOffset + 42}, .computes = true, .memory = 2_GiB}}}));
  EXPECT_FALSE(used(std::nullopt));
}

TEST_F(Surveying, AProcessUnderAHostPidKeepsItsGpuInUseAndHasNoNumber) {
  reading(1).processes = {{{.pid = Pid{kHostPidOffset + 42}, .computes = true, .memory = 300_MiB}}};
  EXPECT_EQ(status(1).state, GpuState::kInUse);
  EXPECT_FALSE(status(1).unbooked.at(0).pid);
}

TEST_F(Surveying, NoProcessMayBeStoppedWhileThePidsAreInDoubt) {
  const Sharing sharing;
  const Rulebook rules;
  const Inspection inspection{sharing, rules};
  reading(0).processes = {{{.pid = Pid{42}, .computes = true}}};
  EXPECT_EQ(inspection.immunity(status(0).processes.at(0)), "");
  reading(0).blind_spots = {BlindSpot::kPids};
  EXPECT_THAT(inspection.immunity(status(0).processes.at(0)), testing::HasSubstr("may be the host's"));
}

TEST_F(Surveying, AfterAnUpgradeNoGpuIsFreeButEachKeepsItsReadingsAndHolders) {
  driver.problem = "reboot";
  for (const std::size_t place : {0U, 1U}) {
    EXPECT_EQ(status(place).state, GpuState::kLost);
    EXPECT_EQ(status(place).problem, "reboot");
    EXPECT_EQ(status(place).utilization_percent, 0);
  }
  EXPECT_EQ(status(0).bookings.size(), 1);
}

}  // namespace
}  // namespace gpuyard
