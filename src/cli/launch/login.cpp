#include "cli/launch/login.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/child.h"
#include "base/text.h"
#include "base/time.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestLogin = 20s;
constexpr std::size_t kLargestLogin = std::size_t{8} << 20U;

/// The script is also the shell's stdin: csh logs in only without arguments, and a start-up file may end with
/// `exec zsh`. Paths under /proc need no quotes in any shell.
std::optional<Login> try_login(const LoginShell& shell, bool interactive) {
  const UniqueFd record{::memfd_create("login", MFD_CLOEXEC)};
  const UniqueFd input{::memfd_create("script", MFD_CLOEXEC)};
  const std::string script =
      fmt::format("exec /proc/{0}/exe internal-launch login /proc/{0}/fd/{1}\n", ::getpid(), record.get());
  write_all(input.get(), script);
  ::lseek(input.get(), 0, SEEK_SET);
  std::vector<std::string> words{"-" + shell.name};
  if (!shell.is_csh() && interactive) words.emplace_back("-i");
  if (!shell.is_csh()) words.insert(words.end(), {"-l", "-c", script});

  const auto child = start_child({.program = shell.path,
                                  .arguments = words,
                                  .streams = {input.get(), kNoStream, kNoStream},
                                  .dies_with_parent = true});
  if (!child) return std::nullopt;
  for (const Instant began = instant_now(); !reap_if_ended(*child); std::this_thread::sleep_for(5ms)) {
    if (instant_now() - began > kLongestLogin) ::kill(-raw(*child), SIGKILL);
  }

  const std::string bytes = read_rest(record, kLargestLogin).value_or("");
  Login login;
  if (bytes.size() <= sizeof login.limits) return std::nullopt;
  std::memcpy(&login.limits, bytes.data(), sizeof login.limits);
  for (const std::string_view variable : split(std::string_view{bytes}.substr(sizeof login.limits), '\0'))
    login.variables.emplace_back(variable);
  return login;
}

void set_variable(const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals != std::string::npos) ::setenv(assignment.substr(0, equals).c_str(), &assignment[equals + 1], 1);
}

}  // namespace

LoginShell LoginShell::own() {
  const std::string path = environment_variable("SHELL").value_or("/bin/sh");
  return {path, path.substr(path.rfind('/') + 1)};
}

/// Interactive first, since conda's lines come after the one in .bashrc that sends other shells away.
std::optional<Login> log_in(const LoginShell& shell) {
  auto login = try_login(shell, true);
  return login || shell.is_csh() ? login : try_login(shell, false);
}

int record_login(const std::string& path) {
  Login::Limits limits{.umask = ::umask(0)};
  for (std::size_t resource = 0; resource < limits.resources.size(); ++resource)
    ::getrlimit(static_cast<int>(resource), &limits.resources[resource]);
  std::string bytes{reinterpret_cast<const char*>(&limits), sizeof limits};
  for (char** variable = environ; *variable != nullptr; ++variable) bytes.append(*variable).push_back('\0');
  return write_all(open_file(path, O_WRONLY).get(), bytes) ? 0 : 1;
}

void adopt(const Login& login) {
  ::umask(login.limits.umask);
  for (std::size_t resource = 0; resource < login.limits.resources.size(); ++resource)
    ::setrlimit(static_cast<int>(resource), &login.limits.resources[resource]);
  ::clearenv();
  std::ranges::for_each(login.variables, set_variable);
}

void adopt_daemon(const Login& login) {
  for (const std::string& variable : login.variables) {
    if (variable.starts_with("GPUYARD_SOCKET=") || variable.starts_with("XDG_STATE_HOME=")) set_variable(variable);
  }
}

}  // namespace gpuyard
