#include "base/child.h"

#include <fcntl.h>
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

std::string_view variable_name(std::string_view assignment) { return assignment.substr(0, assignment.find('=')); }

std::vector<std::string> child_variables(const std::vector<std::string>& changes) {
  std::vector<std::string> result;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (std::ranges::count(changes, variable_name(*inherited), variable_name) == 0) result.emplace_back(*inherited);
  }
  std::ranges::copy_if(changes, std::back_inserter(result),
                       [](const std::string& change) { return variable_name(change) != change; });
  return result;
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

void arrange_descriptors(std::vector<int>& passed) {
  int next = kFirstPassedFd;
  const int end = next + static_cast<int>(passed.size());
  for (int& fd : passed) fd = ::fcntl(fd, F_DUPFD, end);  // Out of each other's way first.
  for (const int fd : passed) ::dup2(fd, next++);
  const int null = ::open("/dev/null", O_RDWR);
  ::dup2(null, STDIN_FILENO);
  ::dup2(null, STDOUT_FILENO);
  close_from(end);
}

}  // namespace

Result<Pid> start_child(const ChildSpec& spec) {
  // Nothing may be allocated after fork, since another thread can hold the allocator's lock.
  const std::vector<std::string> variables = child_variables(spec.variables);
  const std::vector<char*> argv = exec_list(spec.arguments);
  const std::vector<char*> envp = exec_list(variables);
  std::vector<int> passed = spec.passed;
  const pid_t child = ::fork();
  if (child < 0) return fail_errno("cannot start a process");
  if (child > 0) return Pid{child};
  ::setsid();
  reset_signals();
  arrange_descriptors(passed);
  ::execve(spec.program.c_str(), argv.data(), envp.data());
  ::_exit(127);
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
