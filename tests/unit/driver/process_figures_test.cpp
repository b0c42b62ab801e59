#include "probe/nvml/process_figures.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuyard::nvml {
namespace {

using Loads = std::vector<std::optional<double>>;
constexpr std::optional<double> kUnknown;

ListedProcess computing(int pid, Bytes memory = 2_GiB) { return {.pid = Pid{pid}, .computes = true, .memory = memory}; }

Loads loads_of(const ProcessAnswers& answers, std::optional<double> card_load, const PidTranslation& translation = {}) {
  GpuReading reading{.utilization_percent = card_load};
  set_processes(answers, translation, reading);
  Loads loads;
  for (const GpuProcess& process : reading.processes.value()) loads.push_back(process.utilization_percent);
  return loads;
}

ProcessAnswers two_with(std::vector<ProcessSample> samples) {
  return {{computing(1), computing(2)}, std::move(samples)};
}

TEST(ProcessFigures, NoSampleMeansIdleOnlyIfTheOthersExplainTheCard) {
  EXPECT_EQ(loads_of(two_with({}), 0), (Loads{0, 0}));
  EXPECT_EQ(loads_of(two_with({{.pid = 1, .sm = 93}}), 100), (Loads{93, 0}));
  EXPECT_EQ(loads_of(two_with({{.pid = 1, .sm = 30}}), 100), (Loads{30, kUnknown}));
  EXPECT_EQ(loads_of(two_with({}), 3), (Loads{kUnknown, kUnknown}));
  EXPECT_EQ(loads_of(two_with({}), kUnknown), (Loads{kUnknown, kUnknown}));
}

TEST(ProcessFigures, AnEarlierBurstExplainsTheCardsLoad) {
  const auto answers = two_with({{.pid = 1, .microseconds = 2, .sm = 10}, {.pid = 1, .microseconds = 1, .sm = 95}});
  EXPECT_EQ(loads_of(answers, 90), (Loads{10, 0}));
}

TEST(ProcessFigures, ASampleUnderAnUnlistedPidExplainsNothing) {
  EXPECT_EQ(loads_of(two_with({{.pid = 9000, .sm = 80}}), 80), (Loads{kUnknown, kUnknown}));
  EXPECT_EQ(loads_of(two_with({{.pid = 1, .sm = 80}, {.pid = 9000, .sm = 5}}), 85), (Loads{80, kUnknown}));
}

TEST(ProcessFigures, InAContainerMemoryOfZeroBetraysSamplesUnderHostPidsOnAnyVersion) {
  const ProcessAnswers answers{{computing(1, Bytes{}), computing(2, Bytes{})}, {{{.pid = 1, .sm = 80}}}};
  EXPECT_EQ(loads_of(answers, 80, pid_translation("580.65.06", true)), (Loads{kUnknown, kUnknown}));
  EXPECT_EQ(loads_of(answers, 80, pid_translation("580.65.06", false)), (Loads{80, 0}));
}

TEST(ProcessFigures, AnMpsClientHasNoLoadOnABusyCardEvenIfItsServerIsNotListed) {
  ProcessAnswers answers = two_with({{.pid = 1, .sm = 60}});
  answers.listed[1].is_mps_client = true;
  EXPECT_EQ(loads_of(answers, 60), (Loads{60, kUnknown}));
}

TEST(ProcessFigures, AnEmptyListIsBelievedOnlyOfACardThatShowsNoProcess) {
  const auto is_believed = [](double load, std::optional<Bytes> used, Bytes reserve, bool in_container = false) {
    GpuReading reading{
        .utilization_percent = load, .memory_used = used, .memory_usable = 16_GiB - reserve, .memory_total = 16_GiB};
    set_processes({}, {.in_container = in_container}, reading);
    return reading.processes.has_value();
  };
  EXPECT_TRUE(is_believed(0, 4_MiB, 256_MiB, true));
  EXPECT_TRUE(is_believed(90, 4_MiB, 256_MiB)) << "the load lags behind a process that has ended";
  EXPECT_TRUE(is_believed(0, 900_MiB, Bytes{}, true)) << "an old driver counts its reserve as used";
  EXPECT_FALSE(is_believed(90, 500_MiB, 256_MiB));
  EXPECT_FALSE(is_believed(90, std::nullopt, 256_MiB));
  EXPECT_FALSE(is_believed(0, 500_MiB, 256_MiB, true));
  EXPECT_FALSE(is_believed(0, 4_GiB, 256_MiB));
}

TEST(ProcessFigures, AnMpsServerThatWorksAloneHidesItsClients) {
  GpuReading reading{.utilization_percent = 70, .memory_used = 3_GiB};
  set_processes({.listed = {{.pid = Pid{1}, .computes = true, .memory = 3_GiB, .is_mps_server = true}}}, {}, reading);
  EXPECT_FALSE(reading.processes);
}

TEST(PidTranslation, FollowsTheDriversReleases) {
  const auto translated = [](std::string_view version) {
    const PidTranslation translation = pid_translation(version, true);
    return fmt::format("{}{}", translation.lists ? "lists" : "", translation.samples ? " samples" : "");
  };
  for (const char* version : {"470.256.02", "535.104.12", "", "unknown"}) EXPECT_EQ(translated(version), "") << version;
  for (const char* version : {"535.113.01", "550.163.01", "570.133.20", "575.51.03"})
    EXPECT_EQ(translated(version), "lists") << version;
  for (const char* version : {"570.148.08", "575.57.08", "580.65.06"})
    EXPECT_EQ(translated(version), "lists samples") << version;
  EXPECT_TRUE(pid_translation("470.82.01", false).lists);
}

}  // namespace
}  // namespace gpuyard::nvml
