#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuyard {

/// What decides whether logind ends a process when its user logs out.
struct LogoutFacts {
  std::string cgroups;  // The text of /proc/PID/cgroup.
  std::string user;
  bool lingers = false;
  std::vector<std::string> logind_files;  // The texts of logind.conf and of its drop-ins, in the order that they count.
};

/// One line with the remedy, if logind would kill the process at logout.
std::optional<std::string> logout_warning(const LogoutFacts& facts);
/// The same for this process and what it starts.
std::optional<std::string> logout_warning();

/// logind's files under `root`, which is empty for this machine's.
std::vector<std::string> read_logind_files(const std::string& root);

}  // namespace gpuyard
