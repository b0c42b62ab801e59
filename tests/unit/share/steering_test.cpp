#include "share/steering.h"

#include <gmock/gmock.h>

#include "gpu_examples.h"
#include "model/torch_options.h"

namespace gpuyard {
namespace {

class Steering : public testing::Test {
 protected:
  std::string names(const std::vector<int>& indices, const DeviceSight& sight = {}) {
    return visible_devices(gpus, uuids(indices), sight);
  }

  static std::vector<std::string> uuids(const std::vector<int>& indices) {
    std::vector<std::string> all;
    std::ranges::transform(indices, std::back_inserter(all), [](int index) { return idle_gpu(index).identity.uuid; });
    return all;
  }

  static DeviceSight slurm_job(std::vector<std::string> told, const std::vector<int>& cards, Confinement confinement) {
    return {false, std::move(told), uuids(cards), confinement};
  }

  std::vector<Gpu> gpus{idle_gpu(0), idle_gpu(1), idle_gpu(2), idle_gpu(3)};
};

TEST_F(Steering, NamesCardsByIndexUpToTheFirstThatCudaMaySkip) {
  EXPECT_EQ(names({0, 2}), "0,2");
  EXPECT_EQ(names({}), "");
  gpus[1].health = GpuHealth::kForbidden;
  EXPECT_EQ(names({0}), "0");
  EXPECT_EQ(names({2}), "GPU-2222");
}

TEST_F(Steering, NamesTheCardsBeforeOneWithMigByIndex) {
  const Gpu instance = mig_instance_of(gpus[2], 0);
  gpus.insert(gpus.begin() + 3, instance);
  EXPECT_EQ(names({0, 1}), "0,1");
  EXPECT_EQ(names({1, 3}), "GPU-1111,GPU-3333");
  EXPECT_EQ(visible_devices(gpus, std::vector{instance.identity.uuid}), "MIG-2-0");
}

TEST_F(Steering, NamesOnlyTheFirstCardsByIndexBehindTheWall) {
  const DeviceSight wall{.behind_wall = true};
  EXPECT_EQ(names({0}, wall), "0");
  EXPECT_EQ(names({0, 1}, wall), "0,1");
  EXPECT_EQ(names({1}, wall), "GPU-1111");
  EXPECT_EQ(names({0, 2}, wall), "GPU-0000,GPU-2222");
}

TEST_F(Steering, CountsAsASlurmJobDoes) {
  using enum Confinement;
  EXPECT_EQ(names({3}, slurm_job({"0", "1"}, {1, 3}, kConfined)), "1");
  EXPECT_EQ(names({1}, slurm_job({"0", "1"}, {1, 3}, kConfined)), "0");
  EXPECT_EQ(names({3}, slurm_job({"1", "3"}, {1, 3}, kOpen)), "3");
  EXPECT_EQ(names({3}, slurm_job({"1", "3"}, {1, 3}, kUnknown)), "3");
  EXPECT_EQ(names({3}, slurm_job({"1", "3"}, {}, kUnknown)), "3");
  // A step with a part of its job's GPUs, and a job of which it is not known what it sees.
  EXPECT_EQ(names({3}, slurm_job({"0"}, {1, 3}, kConfined)), "GPU-3333");
  EXPECT_EQ(names({1}, slurm_job({"0", "1"}, {1, 3}, kUnknown)), "GPU-1111");
}

TEST(TorchOptions, GetTheLowerLimitAndKeepTheRest) {
  constexpr std::string_view kLimit = "per_process_memory_fraction:0.250";
  EXPECT_EQ(with_torch_limit("", kLimit), kLimit);
  EXPECT_EQ(with_torch_limit(" a:1, b:[256:1, >:4],", kLimit), "a:1,b:[256:1,>:4],per_process_memory_fraction:0.250");
  EXPECT_EQ(with_torch_limit("per_process_memory_fraction: 0.1,a:1", kLimit), "per_process_memory_fraction:0.1,a:1");
  EXPECT_EQ(with_torch_limit("per_process_memory_fraction:.9,a:1", kLimit), "a:1,per_process_memory_fraction:0.250");
  EXPECT_EQ(without_torch_options(with_torch_limit("a:1", kLimit), kLimit), "a:1");
}

}  // namespace
}  // namespace gpuyard
