#pragma once

#include <sys/resource.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace gpuyard {

/// The user's login shell.
struct LoginShell {
  std::string path;
  std::string name;  // `bash`

  static LoginShell own();
  [[nodiscard]] bool is_csh() const { return name.ends_with("csh"); }
};

/// What the user's login files leave for the programs that they start.
struct Login {
  struct Limits {
    mode_t umask = 0;
    std::array<rlimit, RLIM_NLIMITS> resources{};
  };

  Limits limits;
  std::vector<std::string> variables;  // `NAME=value`
};

/// Logs in with a shell of its own, so the files can neither print into the command's output nor read its input.
/// Nothing if they do not finish.
std::optional<Login> log_in(const LoginShell& shell);
/// What that shell runs last.
int record_login(const std::string& path);

/// Gives this process all of it.
void adopt(const Login& login);
/// Only the choice of a daemon, for a shell that will read the files itself.
void adopt_daemon(const Login& login);

}  // namespace gpuyard
