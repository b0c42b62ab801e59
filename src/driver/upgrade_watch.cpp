#include "driver/upgrade_watch.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

namespace gpuyard {
namespace {

constexpr int kIntervalsBetweenTrials = 30;
/// Where the library is slow to start, trials are spaced out so that they take at most this part of one core.
constexpr int kPausePerCpuTime = 1000;
constexpr Duration kLongestPause = 10min;
constexpr Duration kLongestWaitForTrial = 2s;
constexpr Duration kTrialPollPeriod = 50ms;

// A trial's exit statuses.
constexpr int kTrialStarted = 0;
constexpr int kTrialInconclusive = 1;
constexpr int kTrialMismatch = 18;

std::string file_of(const nvml::Library& library) {
  const link_map* loaded = nullptr;
  return ::dlinfo(library.handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name : "";
}

Duration cpu_time(const rusage& usage) {
  return std::chrono::seconds{usage.ru_utime.tv_sec + usage.ru_stime.tv_sec} +
         std::chrono::microseconds{usage.ru_utime.tv_usec + usage.ru_stime.tv_usec};
}

}  // namespace

UpgradeWatch::UpgradeWatch(const nvml::Library& library, std::string path, Duration interval, std::string program)
    : program_(std::move(program)),
      path_(std::move(path)),
      file_(file_of(library)),
      file_at_last_trial_(file_id()),
      shortest_pause_(interval * kIntervalsBetweenTrials),
      next_trial_(instant_now() + shortest_pause_) {}

UpgradeWatch::FileId UpgradeWatch::file_id() const {
  struct stat status{};
  return ::stat(file_.c_str(), &status) == 0 ? FileId{{status.st_dev, status.st_ino}} : std::nullopt;
}

bool UpgradeWatch::check() {
  const FileId file = file_id();
  // A trial that hangs in the driver is left there: more of them would only queue behind it.
  if (!trial_ && (file != file_at_last_trial_ || instant_now() >= next_trial_)) {
    file_at_last_trial_ = file;
    next_trial_ = instant_now() + shortest_pause_;
    const auto started = start_child(
        {.program = program_, .arguments = {"gpuyard", "internal-driver", path_, std::string{kTrialArgument}}});
    if (started) trial_ = *started;
    for (const Instant end = instant_now() + kLongestWaitForTrial; trial_ && instant_now() < end; collect_trial())
      std::this_thread::sleep_for(kTrialPollPeriod);
  }
  if (trial_) collect_trial();
  return mismatch_;
}

void UpgradeWatch::collect_trial() {
  int status = 0;
  rusage usage{};
  const pid_t ended = ::wait4(raw(*trial_), &status, WNOHANG, &usage);
  if (ended == 0) return;
  trial_.reset();
  if (ended < 0 || !WIFEXITED(status)) return;
  if (WEXITSTATUS(status) == kTrialMismatch) mismatch_ = true;
  if (WEXITSTATUS(status) == kTrialStarted) mismatch_ = false;
  // Nothing is handed out during a mismatch, so its end is worth a quick notice.
  const Duration thrifty = mismatch_ ? Duration{} : std::min(cpu_time(usage) * kPausePerCpuTime, kLongestPause);
  next_trial_ = instant_now() + std::max(shortest_pause_, thrifty);
}

void run_trial(const std::string& path) {
  ::prctl(PR_SET_NAME, "gpuyard-trial");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const auto library = nvml::load(path);
  const nvml::Status status = library ? library->init() : nvml::Status::kUnknown;
  if (status == nvml::Status::kLibraryMismatch) ::_exit(kTrialMismatch);
  ::_exit(status == nvml::Status::kSuccess ? kTrialStarted : kTrialInconclusive);
}

}  // namespace gpuyard
