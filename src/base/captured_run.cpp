#include "base/captured_run.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/child.h"
#include "base/text.h"

namespace gpuyard {
namespace {

/// Returns an errno. A daemon's thread has signals blocked, which the program must not inherit.
int spawn_with_streams(pid_t& child, const std::vector<std::string>& words, const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int number = STDIN_FILENO;
  for (const int stream : streams) ::posix_spawn_file_actions_adddup2(&actions, stream, number++);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int problem =
      ::posix_spawnp(&child, words.at(0).c_str(), &actions, &attributes, exec_list(words).data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return problem;
}

}  // namespace

Result<CapturedRun> run_captured(const std::vector<std::string>& words, std::string_view input, Bytes most_output) {
  // Files for two of the streams, so that neither side can block on one while the other waits on the next.
  const UniqueFd given{::memfd_create("input", MFD_CLOEXEC)};
  const UniqueFd errors{::memfd_create("errors", MFD_CLOEXEC)};
  std::array<int, 2> ends{};
  if (!given || !errors || !write_all(given.get(), input) || ::pipe2(ends.data(), O_CLOEXEC) != 0)
    return fail_errno("cannot run {}", printable(words.at(0)));
  UniqueFd reading{ends[0]};
  UniqueFd writing{ends[1]};
  ::lseek(given.get(), 0, SEEK_SET);
  pid_t child = 0;
  if (const int problem = spawn_with_streams(child, words, {given.get(), writing.get(), errors.get()}); problem != 0)
    return fail(Fault::kNotFound, "cannot run {}: {}; install it", printable(words[0]), errno_text(problem));
  writing = {};
  std::string output = read_rest(reading, most_output.count + 1).value_or("");
  reading = {};
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (output.size() > most_output.count) return fail(Fault::kRefused, "its answer is over {}", size_text(most_output));
  ::lseek(errors.get(), 0, SEEK_SET);
  return CapturedRun{status == 0, std::move(output), read_rest(errors).value_or("")};
}

}  // namespace gpuyard
