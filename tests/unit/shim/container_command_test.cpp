#include "shim/container_command.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "shim/container_gpus.h"

namespace gpuyard::shim {
namespace {

const std::vector<OfferedGpu> kTwoOffered{{"1", {"1", "GPU-a"}}, {"3", {"3", "GPU-b"}}};

std::string confined(std::string_view line, std::span<const OfferedGpu> gpus = kTwoOffered,
                     Engine engine = Engine::kDocker) {
  const auto pieces = split(line, ' ');
  const auto command = ContainerCommand::read(std::vector<std::string>{pieces.begin(), pieces.end()});
  if (!command || !reaches_gpus(*command)) return "unchanged";
  const auto result = confined_to(*command, engine, gpus, {"+"});
  return result ? join(result->command.words(), " ") : result.error().message;
}

TEST(ContainerCommand, NarrowsEveryFormOfDockersFlag) {
  EXPECT_EQ(confined("run --gpus all img"), R"(run --gpus "device=1,3" + img)");
  EXPECT_EQ(confined("run --gpus=1 img"), R"(run --gpus="device=1" + img)");
  EXPECT_EQ(confined("run --gpus count=-1 img"), R"(run --gpus "device=1,3" + img)");
  EXPECT_EQ(confined(R"(run --gpus "device=GPU-b,1" img)"), R"(run --gpus "device=3,1" + img)");
  EXPECT_EQ(confined(R"(run --gpus all,"capabilities=compute,utility" img)"),
            R"(run --gpus "device=1,3","capabilities=compute,utility" + img)");
  EXPECT_EQ(confined("-H unix://x -D container create --gpus 1 --gpus all img"),
            R"(-H unix://x -D container create --gpus "device=1" + --gpus "device=1,3" img)");
}

TEST(ContainerCommand, NarrowsCdiAndTheToolkitsVariable) {
  EXPECT_EQ(confined("run --device=nvidia.com/gpu=all img"),
            "run --device nvidia.com/gpu=1 --device nvidia.com/gpu=3 + img");
  EXPECT_EQ(confined("run --gpus 1 img", kTwoOffered, Engine::kPodman), "run --device nvidia.com/gpu=1 + img");
  EXPECT_EQ(confined("run --runtime=nvidia img"), "run -e NVIDIA_VISIBLE_DEVICES=1,3 + --runtime=nvidia img");
  EXPECT_EQ(confined("run -iteNVIDIA_VISIBLE_DEVICES=all img"), "run -iteNVIDIA_VISIBLE_DEVICES=1,3 + img");
  EXPECT_EQ(confined("run --device /dev/fuse img"), "unchanged");
}

TEST(ContainerCommand, HidesEveryGpuFromAnEnvironmentWithNone) {
  EXPECT_EQ(confined("run --gpus all img", {}), "run --gpus 0 + -e NVIDIA_VISIBLE_DEVICES=void img");
  EXPECT_EQ(confined("run --gpus all img", {}, Engine::kPodman), "run + -e NVIDIA_VISIBLE_DEVICES=void img");
}

TEST(ContainerCommand, LeavesTheContainerisedCommandAndOtherOptionsValuesAlone) {
  for (const char* line :
       {"run img train --gpus 1", "run -it --rm img --gpus 1", "run -dp80:80 img --gpus 1",
        "run --init=false img --gpus 1", "run --entrypoint --gpus img", "run -itw --gpus img", "run -- --gpus all",
        "run -d=true img --gpus 1", "exec box run --gpus 1", "container", "run --gpus"})
    EXPECT_EQ(confined(line), "unchanged") << line;
  EXPECT_EQ(confined("run -itv a:b --gpus 1 img --gpus 9"), R"(run -itv a:b --gpus "device=1" + img --gpus 9)");
}

/// What CUDA in the container is told, in a shell that has both GPUs.
std::string cudas(const std::string& options) {
  ::setenv("CUDA_VISIBLE_DEVICES", "1,3", 1);
  const std::string line = confined(fmt::format("run {} img", options));
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  std::vector<std::string> settings;
  for (const std::string_view word : split(line, ' ')) {
    if (word.find("CUDA_VISIBLE_DEVICES") != std::string_view::npos) settings.emplace_back(word.substr(20));
  }
  return line.starts_with("run") ? join(settings, " ") : line.substr(0, line.find('\n'));
}

TEST(ContainerCommand, CountsCudasDevicesAsTheContainerDoes) {
  EXPECT_EQ(cudas("--gpus all"), "");
  EXPECT_EQ(cudas("--gpus all -e CUDA_VISIBLE_DEVICES"), "=0,1");
  EXPECT_EQ(cudas("--gpus all --env=CUDA_VISIBLE_DEVICES=1,3"), "=0,1");
  EXPECT_EQ(cudas("--gpus all --env-host"), "=0,1");
  EXPECT_EQ(cudas("--gpus device=3 -e CUDA_VISIBLE_DEVICES"), "=0");
  EXPECT_EQ(cudas("--gpus all -e CUDA_VISIBLE_DEVICES=3"), "=1");
  EXPECT_EQ(cudas("--gpus all -e CUDA_VISIBLE_DEVICES=1,0"), "=1,0");
  EXPECT_EQ(cudas("--gpus all -e CUDA_VISIBLE_DEVICES="), "=");
  EXPECT_THAT(confined("run --gpus all -ite CUDA_VISIBLE_DEVICES=3 img"), testing::HasSubstr("+ -it -e CUDA_VIS"));
}

TEST(ContainerCommand, KeepsAPrivilegedContainerToTheEnvironmentsGpus) {
  EXPECT_EQ(cudas("--privileged --gpus all"), "=1,3");
  EXPECT_EQ(cudas("--privileged"), "=1,3");
  EXPECT_EQ(cudas("--privileged --gpus 1 -e CUDA_VISIBLE_DEVICES"), "=1");
  EXPECT_EQ(cudas("--privileged --gpus all -e CUDA_VISIBLE_DEVICES=0"), "=1");
  EXPECT_EQ(cudas("--privileged -e CUDA_VISIBLE_DEVICES=all"), "=1,3");
  EXPECT_THAT(cudas("--privileged --gpus device=3 -e CUDA_VISIBLE_DEVICES=1"), testing::StartsWith("Unsupported"));
  EXPECT_EQ(cudas("--privileged --gpus 0"), "=");
  EXPECT_EQ(cudas("--privileged --gpus all -e CUDA_VISIBLE_DEVICES=2"),
            "Unsupported value for 'CUDA_VISIBLE_DEVICES' (2)");
  EXPECT_EQ(cudas("--privileged=false"), "unchanged");
  EXPECT_THAT(confined("run --privileged img"), testing::HasSubstr("-e OLLAMA_VULKAN=0"));
}

TEST(ContainerCommand, RefusesWhatTheEnvironmentLacks) {
  EXPECT_EQ(confined("run --gpus 3 img"), "Requested 3 devices but only 2 are attached to environment");
  for (const char* option : {"--gpus device=0", "--gpus many", "--gpus colour=red",
                             "--gpus=", "--device nvidia.com/gpu=0", "-e NVIDIA_VISIBLE_DEVICES=1,2"})
    EXPECT_THAT(confined(fmt::format("run {} img", option)), testing::StartsWith("Unsupported value for '--"))
        << option;
}

}  // namespace
}  // namespace gpuyard::shim
