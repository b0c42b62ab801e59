#include "shim/real_tool.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"

namespace gpuyard::shim {
namespace {

constexpr int kCannotRun = 126;

/// This program, another installation of it, or Genv's shim.
bool is_wrapper(const std::string& path, const struct stat& file) {
  struct stat own{};
  if (::stat(kThisProgram, &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino) return true;
  std::array<char, PATH_MAX> resolved{};
  const std::string_view target = ::realpath(path.c_str(), resolved.data()) == nullptr ? "" : resolved.data();
  return target.ends_with("/gpuyard") || target.ends_with("/genv/shims/nvidia-smi");
}

}  // namespace

Result<RealTool> RealTool::find() {
  const std::string search = environment_variable("PATH").value_or("/usr/bin:/bin");
  std::optional<std::string> found;
  std::vector<std::string> kept;
  for (const std::string_view folder : split(search, ':')) {
    const std::string path = fmt::format("{}/nvidia-smi", folder);
    struct stat file{};
    // Folders after the first real one are left unread: they can be on a slow network.
    if (!found && ::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && ::access(path.c_str(), X_OK) == 0) {
      if (is_wrapper(path, file)) continue;
      found = path;
    }
    kept.emplace_back(folder);
  }
  ::setenv("PATH", join(kept, ":").c_str(), 1);
  ::setenv("GENV_BYPASS", "1", 1);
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
  const pid_t child = ::fork();
  if (child < 0) throw Failure{fail_errno("cannot run {}", printable(path_))};
  if (child == 0) {
    // `timeout nvidia-smi` must not leave the real one behind in a hung driver.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(writing.get(), STDOUT_FILENO);
    ::_exit(become(words));
  }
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
  ::execv(path_.c_str(), exec_list(arguments).data());
  say("{}", fail_errno("cannot run {}", printable(path_)).message);
  return kCannotRun;
}

}  // namespace gpuyard::shim
