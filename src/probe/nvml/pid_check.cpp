#include "probe/nvml/pid_check.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "base/file.h"
#include "base/text.h"

namespace gpuyard::nvml {
namespace {

/// Nothing if the process's files cannot be seen, as with another user's, or one that is ending.
std::optional<bool> has_open(Pid pid, std::string_view path_start) {
  const std::string folder = fmt::format("/proc/{}/fd/", raw(pid));
  std::optional<bool> found;
  std::array<char, PATH_MAX> path;
  for (const std::string& descriptor : list_folder(folder)) {
    const ssize_t length = ::readlink((folder + descriptor).c_str(), path.data(), path.size());
    if (length < 0) continue;
    found = std::string_view{path.data(), static_cast<std::size_t>(length)}.starts_with(path_start);
    if (*found) break;
  }
  return found;
}

}  // namespace

void PidCheck::examine(ListedProcess& process) {
  if (auto earlier = earlier_.extract(process.pid)) current_.insert(std::move(earlier));
  const auto [known, is_new] = current_.try_emplace(process.pid);
  if (is_new) known->second = look_at(process.pid);
  process.is_foreign = known->second.is_foreign;
  process.is_mps_server = known->second.is_mps_server;
}

PidCheck::Finding PidCheck::look_at(Pid pid) const {
  if (is_foreign(pid)) return {.is_foreign = true};
  const std::string name = read_file(fmt::format("/proc/{}/comm", raw(pid))).value_or("");
  return {.is_mps_server = trim(name) == kMpsServerName};
}

bool PidCheck::is_foreign(Pid pid) const {
  if (!translation_.in_container) return false;
  if (!translation_.lists) return true;
  // Not by /proc, which may hide other users' processes.
  if (::getpgid(raw(pid)) < 0 && errno == ESRCH) return true;
  // A sandbox that passes the driver's calls on, such as gVisor, gets PIDs that are not its own from any version.
  // The test holds only if the driver makes its users open such a file, and this process is one of them.
  return has_open(pid, driver_files_) == false && has_open(Pid{::getpid()}, driver_files_) == true;
}

}  // namespace gpuyard::nvml
