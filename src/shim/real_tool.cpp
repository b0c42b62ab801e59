#include "shim/real_tool.h"

#include <fcntl.h>
#include <sys/prctl.h>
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
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw Failure{fail_errno("cannot run {}", printable(path_))};
  const UniqueFd reading{ends[0]};
  UniqueFd writing{ends[1]};
  std::signal(SIGCHLD, SIG_DFL);  // If it is inherited as ignored, the status is lost.
  std::vector<std::string> arguments{path_};
  arguments.insert(arguments.end(), words.begin(), words.end());
  const std::vector<char*> argv = exec_list(arguments);
  // Copying this process would be a tenth of the view's time.
  volatile int cause = 0;
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions): posix_spawn cannot set the signal below.
  if (child < 0) throw Failure{fail_errno("cannot run {}", printable(path_))};
  if (child == 0) {
    // `timeout nvidia-smi` must not leave the real one behind in a hung driver.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(writing.get(), STDOUT_FILENO);
    ::execv(argv[0], argv.data());
    cause = errno;
    ::_exit(kCannotRun);
  }
  if (cause != 0) say("cannot run {}: {}", printable(path_), errno_text(cause));
  writing = {};
  Output output;
  std::array<char, 16384> block;
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(reading.get(), block.data(), block.size()))) > 0;)
    output.text.append(block.data(), static_cast<std::size_t>(count));
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  output.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return output;
}

int RealTool::become(std::span<const std::string> words) const {
  std::vector<std::string> arguments{path_};
  arguments.insert(arguments.end(), words.begin(), words.end());
  return become_program(arguments);
}

}  // namespace gpuyard::shim
