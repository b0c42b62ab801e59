#include "server/daemon_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <climits>
#include <csignal>

#include "base/child.h"
#include "base/log.h"
#include "base/system.h"

namespace gpuyard {
namespace {

constexpr off_t kLongestLog = off_t{1} << 20U;

std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> here{};
  return path.starts_with('/') || ::getcwd(here.data(), here.size()) == nullptr
             ? path
             : fmt::format("{}/{}", here.data(), path);
}

}  // namespace

Locations daemon_locations(const DaemonFlags& flags) {
  Locations locations = own_uid() == kRoot && !flags.on_demand ? system_locations() : personal_locations();
  if (const auto socket = flags.socket ? flags.socket : environment_variable("GPUYARD_SOCKET")) {
    locations.socket = *socket;
    // Apart from this user's personal history, whose daemon may be running too.
    if (locations.personal) locations.state_dir += "-shared";
    locations.personal = false;
  }
  // Jobs are told of a simulated machine in it, and run elsewhere.
  if (flags.state_dir) locations.state_dir = absolute(*flags.state_dir);
  return locations;
}

DaemonProcess::DaemonProcess(bool on_demand) : on_demand_(on_demand) {
  if (on_demand_) {
    if (::fork() > 0 || ::chdir("/") != 0) ::_exit(0);
    ::prctl(PR_SET_NAME, "gpuyard");
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // With an arena for each thread, freed memory would stay with the daemon.
  ::mallopt(M_ARENA_MAX, 1);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

void DaemonProcess::log_into(const std::string& state_dir) const {
  if (!on_demand_) return;
  const std::string path = state_dir + "/daemon.log";
  const UniqueFd log = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (!log || (::lseek(log.get(), 0, SEEK_END) > kLongestLog && ::ftruncate(log.get(), 0) != 0)) {
    throw Failure{fail_errno("cannot write {}", path)};
  }
  ::dup2(log.get(), STDERR_FILENO);
}

void DaemonProcess::announce_ready() const {
  if (on_demand_) ::close(kFirstPassedFd);
}

void DaemonProcess::announce_failure(const Error& error) const {
  if (!on_demand_) throw Failure{error};
  // Whoever reads this gave no flags.
  write_all(kFirstPassedFd,
            "cannot start your daemon: " + boost::replace_all_copy(error.message, "--state-dir", "XDG_STATE_HOME"));
}

}  // namespace gpuyard
