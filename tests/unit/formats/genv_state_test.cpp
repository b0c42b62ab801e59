#include "formats/genv_state.h"

#include <gmock/gmock.h>

#include "base/file.h"
#include "base/text.h"

namespace gpuyard {
namespace {

using testing::HasSubstr;

TEST(GenvState, WhatTheRealGenvPrintedIsWrittenBackByteForByte) {
  const auto corpus = environment_variable("GPUYARD_TEST_CORPUS");
  if (!corpus) GTEST_SKIP() << "GPUYARD_TEST_CORPUS is not set";
  for (const auto& [name, part] : {std::pair{"usage-snapshot.json", GenvPart::kAll},
                                   {"usage-snapshot-processes.json", GenvPart::kProcesses},
                                   {"envs.json", GenvPart::kEnvs},
                                   {"devices.json", GenvPart::kDevices}}) {
    const std::string text = read_file(*corpus + "/samples/genv/state/" + name).value();
    EXPECT_EQ(trim(write_genv_state(read_genv_state(text, part).or_throw(), part)), trim(text)) << name;
  }
}

TEST(GenvState, AReadingOfNothingIsToldFromAMissingOne) {
  const GenvSnapshot written{.processes = {{.pid = Pid{7}, .used_gpu_memory = {{0, 0_MiB}, {1, {}}, {2, 5_MiB}}}}};
  const auto read = read_genv_state(write_genv_state(written, GenvPart::kAll), GenvPart::kAll).or_throw();
  const auto& uses = read.processes.at(0).used_gpu_memory;
  EXPECT_EQ(uses.at(0).gpu_memory, 0_MiB);
  EXPECT_EQ(uses.at(1).gpu_memory, std::nullopt);
  EXPECT_EQ(uses.at(2).gpu_memory, 5_MiB);
}

TEST(GenvState, OtherTextIsAnErrorAndNotAnEmptyMachine) {
  const auto problem = [](std::string_view text, GenvPart part) { return read_genv_state(text, part).error().message; };
  EXPECT_THAT(problem("Welcome to g1", GenvPart::kEnvs), HasSubstr("not what `genv usage snapshot` prints"));
  EXPECT_THAT(problem("{}", GenvPart::kAll), HasSubstr("no 'processes'"));
  EXPECT_THAT(problem(R"({"envs": []})", GenvPart::kDevices), HasSubstr("no list 'devices'"));
  EXPECT_THAT(problem(R"({"envs": [{"creation": "noon"}]})", GenvPart::kEnvs), HasSubstr("'creation' must be a time"));
}

TEST(GenvState, SizesAreRespelledOnlyWhereGenvCouldNotReadThem) {
  EXPECT_EQ(genv_size_text("4000m"), "4000m");
  EXPECT_EQ(genv_size_text("100"), "100");
  EXPECT_EQ(genv_size_text("4GiB"), "4gi");
  EXPECT_EQ(genv_size_text("1.5g"), "1500m");
  EXPECT_EQ(genv_size_text("1t"), "1000g");
}

}  // namespace
}  // namespace gpuyard
