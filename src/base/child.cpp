#include "base/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

std::vector<std::string> child_variables(const std::vector<std::string>& changes) {
  std::vector<std::string> result;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (std::ranges::count(changes, variable_name(*inherited), variable_name) == 0) result.emplace_back(*inherited);
  }
  std::ranges::copy_if(changes, std::back_inserter(result),
                       [](const std::string& change) { return variable_name(change) != change; });
  return result;
}

/// `descriptors` are those that the child is to have, in the order of their numbers there.
void arrange_descriptors(std::vector<int>& descriptors) {
  const int end = static_cast<int>(descriptors.size());
  const int null = std::ranges::count(descriptors, kNoStream) > 0 ? ::open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
  // They are moved out of each other's way first.
  for (int& fd : descriptors) fd = ::fcntl(fd == kNoStream ? null : fd, F_DUPFD_CLOEXEC, end);
  int next = 0;
  for (const int fd : descriptors) ::dup2(fd, next++);
}

/// Runs between fork and exec, where another thread may hold the allocator's lock. Returns only if exec fails.
void become_child(const ChildSpec& spec, const char* path, char* const* argv, char* const* envp,
                  std::vector<int>& descriptors) {
  if (spec.dies_with_parent) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  arrange_descriptors(descriptors);
  if (spec.session != ChildSpec::Session::kParents) {
    ::setsid();
    close_from(static_cast<int>(descriptors.size()));
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  }
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execve(path, argv, envp);
}

}  // namespace

Result<Pid> start_child(const ChildSpec& spec) {
  const auto cannot_run = [&](int cause) {
    return fail(Fault::kNotFound, "cannot run {}: {}", printable(spec.program), errno_text(cause));
  };
  const auto path = spec.program.find('/') == std::string::npos ? find_program(spec.program) : spec.program;
  if (!path) return cannot_run(ENOENT);
  const std::vector<std::string> variables = child_variables(spec.variables);
  const std::vector<char*> argv = exec_list(spec.arguments);
  const std::vector<char*> envp = exec_list(variables);
  std::vector<int> descriptors{spec.streams.begin(), spec.streams.end()};
  descriptors.insert(descriptors.end(), spec.passed.begin(), spec.passed.end());
  volatile int cause = 0;
  // A daemon must not wait for a program's file system. Copying the process would be a tenth of the nvidia-smi view's
  // time.
  const pid_t child = spec.session == ChildSpec::Session::kOwnInBackground
                          ? ::fork()
                          : ::vfork();  // NOLINT(bugprone-unsafe-functions,*insecureAPI.vfork)
  if (child == 0) {
    become_child(spec, path->c_str(), argv.data(), envp.data(), descriptors);  // NOLINT(clang-analyzer-unix.Vfork)
    cause = errno;
    ::_exit(127);
  }
  if (child < 0) return fail_errno("cannot start a process");
  if (cause == 0) return Pid{child};
  await_child(Pid{child});
  return cannot_run(cause);
}

int await_child(Pid child) {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(raw(child), &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool reap_if_ended(Pid child) { return ::waitpid(raw(child), nullptr, WNOHANG) != 0; }

void close_from(int first) {
  constexpr long kCloseRange = 436;  // Linux 5.9; older headers lack the number.
  if (::syscall(kCloseRange, first, UINT_MAX, 0) == 0) return;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (auto fd = static_cast<rlim_t>(first); fd < std::min<rlim_t>(limit.rlim_cur, 65536); ++fd) {
    ::close(static_cast<int>(fd));
  }
}

std::vector<char*> exec_list(const std::vector<std::string>& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (const std::string& word : words) list.push_back(const_cast<char*>(word.c_str()));
  list.push_back(nullptr);
  return list;
}

std::optional<std::string> find_program(const std::string& name) {
  const auto runs = [](const std::string& path) {
    struct stat file{};
    return ::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && ::access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runs(name) ? std::optional{name} : std::nullopt;
  const std::string search = environment_variable("PATH").value_or("/bin:/usr/bin");
  for (const std::string_view folder : split(search, ':')) {
    if (std::string path = fmt::format("{}/{}", folder, name); runs(path)) return path;
  }
  return std::nullopt;
}

int become_program(const std::vector<std::string>& words) {
  ::execvp(words.at(0).c_str(), exec_list(words).data());
  const int cause = errno;
  say("cannot run {}: {}", quote(words[0]), errno_text(cause));
  return cause == ENOENT ? 127 : 126;
}

std::string program_folder() {
  std::array<char, PATH_MAX> path{};
  const ssize_t length = ::readlink(kThisProgram, path.data(), path.size());
  return parent_folder({path.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))});
}

}  // namespace gpuyard
