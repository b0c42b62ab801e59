#include "shim/real_tool.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "shim/wrapped.h"

namespace gpuyard::shim {

constexpr int kCannotRun = 126;

Result<RealTool> RealTool::find() {
  const auto found = find_wrapped("nvidia-smi");
  // NVIDIA's program knows nothing of simulated GPUs. A script is somebody's own stand-in.
  if (environment_variable("GPUYARD_SIMULATION") && (!found || read_file(*found, 2) != "#!"))
    return RealTool{parent_folder(program_folder()) + "/lib/gpuyard/nvidia-smi"};
  if (found) return RealTool{*found};
  return fail(Fault::kNotFound,
              "the only nvidia-smi on the PATH is gpuyard's view of it: add the folder of NVIDIA's, which comes with "
              "the driver");
}

RealTool::Output RealTool::run(std::span<const std::string> words) const {
  auto [reading, writing] = open_pipe().or_throw();
  std::signal(SIGCHLD, SIG_DFL);  // If it is inherited as ignored, the status is lost.
  std::vector<std::string> arguments{path_};
  arguments.insert(arguments.end(), words.begin(), words.end());
  // `timeout nvidia-smi` must not leave the real one behind in a hung driver.
  const auto child = start_child({.program = path_,
                                  .arguments = arguments,
                                  .streams = {STDIN_FILENO, writing.get(), STDERR_FILENO},
                                  .session = ChildSpec::Session::kParents,
                                  .dies_with_parent = true});
  if (!child) {
    say("{}", child.error().message);
    return {.status = kCannotRun};
  }
  writing = {};
  Output output;
  std::array<char, 16384> block;
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(reading.get(), block.data(), block.size()))) > 0;)
    output.text.append(block.data(), static_cast<std::size_t>(count));
  output.status = await_child(*child);
  return output;
}

int RealTool::become(std::span<const std::string> words) const {
  std::vector<std::string> arguments{path_};
  arguments.insert(arguments.end(), words.begin(), words.end());
  return become_program(arguments);
}

}  // namespace gpuyard::shim
