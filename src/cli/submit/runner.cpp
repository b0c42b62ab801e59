#include "cli/submit/runner.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/notify/owner_notices.h"

namespace gpuyard {
namespace {

// After that, the user's next command starts a new runner.
constexpr Duration kLongestAbsenceOfTheDaemon = 24h;
constexpr Duration kBetweenTriesOfAJob = 5s;
constexpr Duration kBetweenPrunings = 1h;
constexpr off_t kLongestRunnerLog = off_t{1} << 20U;

/// It exists while jobs may be waiting.
std::string work_sign(const JobFolders& folders) { return folders.path() + "/has-work"; }
std::string pruning_stamp(const JobFolders& folders) { return folders.path() + "/pruned"; }

bool put_up(const std::string& sign) { return static_cast<bool>(open_file(sign, O_WRONLY | O_CREAT | O_TRUNC, 0600)); }
bool is_there(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_pruning_due(const JobFolders& folders) {
  struct stat stamp{};
  if (::stat(pruning_stamp(folders).c_str(), &stamp) != 0) return false;
  return std::chrono::abs(wall_now() - WallTime{std::chrono::seconds{stamp.st_mtime}}) > kBetweenPrunings;
}

Result<> start_runner(const Locations& daemon, const JobFolders& folders) {
  const UniqueFd lock = open_file(folders.path() + "/runner.lock", O_RDWR | O_CREAT, 0600);
  if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (lock && errno == EWOULDBLOCK) return {};
    return fail_errno("cannot lock {}/runner.lock", printable(folders.path()));
  }
  const UniqueFd log = open_file(folders.path() + "/runner.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (log && ::lseek(log.get(), 0, SEEK_END) > kLongestRunnerLog && ::ftruncate(log.get(), 0) != 0)
    return fail_errno("cannot write {}/runner.log", printable(folders.path()));
  ChildSpec runner{.arguments = {"gpuyard", "internal-runner"},
                   .variables = {kJobVariable, kJobUrlVariable, kDaemonVariable, "GENV_ENVIRONMENT_ID"},
                   .passed = {lock.get()},
                   .streams = {kNoStream, kNoStream, log ? log.get() : kNoStream},
                   .session = ChildSpec::Session::kOwn};
  if (!daemon.personal)
    runner.variables.push_back("GPUYARD_SOCKET=" + std::filesystem::absolute(daemon.socket).native());
  const auto child = start_child(runner);
  if (!child) return child.error();
  await_child(*child);
  return {};
}

class Runner {
 public:
  /// Returns once nothing is left to do, or the daemon stays away.
  void run() {
    Instant last_answered = instant_now();
    // Without its folder there is no command to start.
    while (is_there(folders_.path()) && instant_now() - last_answered < kLongestAbsenceOfTheDaemon) {
      std::erase_if(starters_, [](const auto& starter) { return reap_if_ended(starter.first); });
      const auto next = client_.ask_for<NextJob>(NextJobRequest{std::exchange(seen_, ""), disk_is_full_});
      if (!next) {
        std::this_thread::sleep_for(std::clamp<Duration>((instant_now() - last_answered) / 4, 200ms, 10s));
        continue;
      }
      last_answered = instant_now();
      if (!serve(*next)) return;
    }
  }

 private:
  /// False if it is time to exit.
  bool serve(const NextJob& next) {
    // One job after another would fail on its first line of output.
    disk_is_full_ = next.id && !folders_.has_room();
    if (next.id && !disk_is_full_) start(*next.id, next.token);
    if (!is_there(pruning_stamp(folders_))) put_up(pruning_stamp(folders_));
    if (is_pruning_due(folders_) && put_up(pruning_stamp(folders_))) folders_.prune(client_, next.waiting > 0);
    const bool has_notices_to_come = notices_.look(client_, next.unfinished);
    if (next.waiting > 0 || has_notices_to_come) {
      if (std::exchange(is_leaving_, false)) put_up(work_sign(folders_));
      seen_ = next.version;
      return true;
    }
    // `submit` tells the daemon, puts the sign up, and then tries the lock. So a job that comes now is either in the
    // next answer, or has its sign up when the lock is let go, or finds the lock free.
    if (!std::exchange(is_leaving_, true)) {
      ::unlink(work_sign(folders_).c_str());
      return true;
    }
    is_leaving_ = false;
    ::flock(kFirstPassedFd, LOCK_UN);
    return is_there(work_sign(folders_)) && ::flock(kFirstPassedFd, LOCK_EX | LOCK_NB) == 0;
  }

  void start(const std::string& id, const std::string& token) {
    std::erase_if(starters_, [](const auto& starter) { return reap_if_ended(starter.first); });
    const bool has_one = std::ranges::any_of(starters_, [&](const auto& starter) { return starter.second == id; });
    if (has_one || (last_started_ == id && instant_now() - last_start_ < kBetweenTriesOfAJob)) return;
    last_started_ = id;
    last_start_ = instant_now();
    const auto child =
        start_child({.arguments = {"gpuyard", "internal-starter", id, token}, .session = ChildSpec::Session::kOwn});
    if (!child) return say("job {} keeps waiting: {}", id, child.error().message);
    starters_[*child] = id;
  }

  Client client_;
  JobFolders folders_{client_.locations()};
  OwnerNotices notices_{folders_.path()};
  std::map<Pid, std::string> starters_;  // With their job's id.
  std::string seen_;
  std::string last_started_;
  Instant last_start_;
  bool is_leaving_ = false;
  bool disk_is_full_ = false;
};

}  // namespace

Result<> wake_runner(const Locations& daemon) {
  const JobFolders folders{daemon};
  if (auto made = folders.create(); !made) return made;
  if (!put_up(work_sign(folders))) return fail_errno("cannot write in {}", printable(folders.path()));
  return start_runner(daemon, folders);
}

Result<> have_owner_told(const Locations& daemon, const std::string& job_id) {
  const auto watched = watch_for_notices(JobFolders{daemon}.path(), job_id);
  if (watched && !*watched) return {};
  const Result<> woken = watched ? wake_runner(daemon) : watched.error();
  if (woken) return {};
  return fail(woken.error().fault, "you will not be told of job {}: {}", job_id, woken.error().message);
}

void resume_runner() {
  const Locations daemon = chosen_locations();
  const JobFolders folders{daemon};
  // Under `sudo -E`, HOME is another user's.
  if (is_own_private_folder(folders.path()) && (is_there(work_sign(folders)) || is_pruning_due(folders)))
    (void)start_runner(daemon, folders);
}

int runner_main() {
  // It leaves the tree of the command that needed it, which waits only for this.
  if (::fork() > 0 || ::chdir("/") != 0) ::_exit(0);
  ::prctl(PR_SET_NAME, "gpuyard");
  ::fcntl(kFirstPassedFd, F_SETFD, FD_CLOEXEC);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Runner{}.run();
  return 0;
}

}  // namespace gpuyard
