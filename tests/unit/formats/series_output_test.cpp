#include <gmock/gmock.h>

#include "api/series_json.h"
#include "base/text.h"
#include "formats/csv.h"
#include "formats/series_csv.h"
#include "gpu_examples.h"

namespace gpuyard {
namespace {

class SeriesOutput : public testing::Test {
 protected:
  SeriesOutput() {
    rows[0].set(kHost, Channel::kCpuCores, 1.5);
    rows[0].cells.merge(Source{0}, Channel::kGpuUtilization, {.mean = 30, .min = 10, .max = 90, .seconds = 1});
    rows[1].set(kHost, Channel::kCpuCores, 2);
  }

  Job job{.node = "g1", .gpus = {{.uuid = "GPU-2", .index = 2, .holds = {{.from = kMorning}}}}};
  Series rows{{kMorning, kMorning + 1s}, {kMorning + 5s, kMorning + 6s}};
};

TEST_F(SeriesOutput, BeginsEachCsvRowWithTheFixedColumnsAndLeavesMissingOnesEmpty) {
  const std::string csv = series_csv(std::array{JobPart{job, rows}});
  EXPECT_THAT(
      split(csv, '\n'),
      testing::ElementsAre(
          testing::StartsWith(
              "time,node,gpu,gpu_utilization_percent,gpu_memory_used_bytes,gpu_memory_limit_bytes,"
              "gpu_power_watts,gpu_power_limit_watts,pcie_to_gpu_bytes_per_second,"
              "pcie_from_gpu_bytes_per_second,cpu_cores,cpu_allocated_cores,memory_used_bytes,memory_limit_bytes,"),
          testing::StartsWith("2026-03-02T09:00:00.000Z,g1,2,30,,,,,,,1.5,,,,"),
          testing::StartsWith("2026-03-02T09:00:05.000Z,g1,2,,,,,,,,2,,,,")));
}

TEST_F(SeriesOutput, HasJsonColumnsOnlyForWhatWasRead) {
  EXPECT_EQ(
      series_json(std::array{JobPart{job, rows}}, {}),
      R"({"expired":false,"step_seconds":1,"nodes":[{"node":"g1","time":[1772442000,1772442005],"seconds":[1,1],)"
      R"("columns":{"cpu_cores":[1.5,2]},"gpus":[{"uuid":"GPU-2","index":2,"mig_instance":null,"columns":{)"
      R"("gpu_utilization_percent":[30,null],"gpu_utilization_percent_min":[10,null],"gpu_utilization_percent_max":[90,null]}}]}],"phases":[]})");
}

TEST(Csv, KeepsTextFromBecomingAFormulaOrAnotherCell) {
  CsvWriter csv;
  for (const char* text : {"=1+1", " @x", "a,\"b\"", "a;=b", "\x1b[0m"}) csv.text(text);
  EXPECT_EQ(csv.take(), R"('=1+1,' @x,"a,""b""","a;=b",\x1b[0m)");
}

}  // namespace
}  // namespace gpuyard
