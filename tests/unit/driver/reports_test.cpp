#include "driver/reports.h"

#include <gtest/gtest.h>

namespace gpuyard {
namespace {

TEST(Reports, ComeOutWholeHoweverTheStreamIsCut) {
  const GpuIdentity identity{.uuid = "MIG-1", .index = 3, .minor = 5, .mig = MigInstance{"GPU-1", 2, 7, 1}};
  const GpuReading reading{.utilization_percent = 31.5, .processes = {{{.pid = Pid{42}, .memory = 9_GiB}}}};
  const std::string stream = encode(nvml::Round{.gpus = {{.identity = identity, .reading = reading}}, .erring = true}) +
                             encode(nvml::Xid{.card_uuid = "GPU-1", .code = 79});

  std::vector<Report> reports;
  std::string unread;
  for (const char byte : stream) {
    std::string_view rest = unread += byte;
    if (auto report = take_report(rest)) reports.push_back(std::move(*report));
    unread.erase(0, unread.size() - rest.size());
  }

  ASSERT_EQ(reports.size(), 2);
  const auto& round = std::get<nvml::Round>(reports[0]);
  EXPECT_TRUE(round.erring);
  EXPECT_EQ(round.gpus.at(0).identity, identity);
  EXPECT_EQ(round.gpus[0].reading->utilization_percent, 31.5);
  EXPECT_FALSE(round.gpus[0].reading->power_watts);
  EXPECT_EQ(round.gpus[0].reading->processes->at(0).memory, 9_GiB);
  EXPECT_EQ(std::get<nvml::Xid>(reports[1]).code, 79);
}

}  // namespace
}  // namespace gpuyard
