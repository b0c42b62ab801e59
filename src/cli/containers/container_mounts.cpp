#include "cli/containers/container_mounts.h"

#include "api/gpu_locks.h"
#include "api/sharing_messages.h"
#include "base/captured_run.h"
#include "base/child.h"
#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::string_view kContainersShims = "/opt/genv/shims";
// That of both engines, for an image that sets none.
constexpr std::string_view kUsualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// No engine can put a folder before an image's PATH, so the whole of it must be known.
std::string path_in_container(const shim::ContainerCommand& command, const std::string& engine) {
  if (auto own = command.variable("PATH")) return std::move(*own);
  if (command.is_on("--rootfs")) return std::string{kUsualPath};
  const std::string& image = command.rest.front();
  const auto ask = [&](const std::vector<std::string>& question) {
    std::vector<std::string> words{engine};
    // The engine's own options, such as `--context`.
    std::ranges::copy_if(command.before, std::back_inserter(words),
                         [](const std::string& word) { return word != "container" && word != "run"; });
    words.insert(words.end(), question.begin(), question.end());
    return run_captured(words).or_throw();
  };
  const std::vector<std::string> inspection{"image", "inspect", "--format", "{{range .Config.Env}}{{println .}}{{end}}",
                                            image};
  CapturedRun answer = ask(inspection);
  if (!answer.succeeded && command.value_of("--pull") != "never") {
    say("fetching {}", quote(image));
    const auto platform = command.value_of("--platform");
    answer = platform ? ask({"pull", "--quiet", "--platform", *platform, image}) : ask({"pull", "--quiet", image});
    if (answer.succeeded) answer = ask(inspection);
  }
  if (!answer.succeeded) {
    throw Failure{fail(Fault::kNotFound, "--shims needs the PATH of the image {}, and the engine says: {}",
                       quote(image), printable(answer.first_error()))};
  }
  for (const std::string_view setting : split(answer.output, '\n')) {
    if (setting.starts_with("PATH=")) return std::string{setting.substr(setting.find('=') + 1)};
  }
  return std::string{kUsualPath};
}

}  // namespace

std::vector<std::string> shim_mounts() {
  std::vector<std::string> words;
  for (const char* name : {"nvidia-smi", "genv"})
    words.insert(words.end(), {"-v", fmt::format("{}/gpuyard:{}/{}:ro", program_folder(), kContainersShims, name)});
  return words;
}

void add_mounts(shim::ContainerCommand& command, const std::string& engine, ContainerMounts mounts,
                const EnvironmentStatus& environment, std::span<const std::size_t> gpus) {
  if (!mounts.shims && !mounts.device_locks) return;
  std::vector<std::string> uuids;
  for (const std::size_t place : gpus) {
    const Attachment& gpu = environment.gpus[place];
    uuids.push_back(gpu.uuid);
    if (!mounts.device_locks) continue;
    open_lock_file(gpu.uuid).or_throw();
    command.add({"-v", fmt::format("{}:{}/{}.lock", lock_file_path(gpu.uuid), kContainersLocks, gpu.index)});
  }
  command.add(
      {"-e", fmt::format("{}=1", kContainerVariable), "-e", fmt::format("{}={}", kUuidsVariable, join(uuids, ","))});
  if (environment.config.gpu_memory) command.add({"-e", "GENV_GPU_MEMORY=" + *environment.config.gpu_memory});
  if (!mounts.shims) return;
  const std::string path = path_in_container(command, engine);
  command.drop_variable("PATH");
  command.add(shim_mounts());
  command.add({"-e", fmt::format("PATH={}:{}", kContainersShims, path)});
}

}  // namespace gpuyard
