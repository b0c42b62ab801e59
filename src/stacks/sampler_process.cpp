#include "stacks/sampler_process.h"

#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <random>

#include "base/child.h"
#include "base/descriptor_message.h"
#include "base/text.h"
#include "stacks/job_sampler.h"

namespace gpuyard {
namespace {

// Eight rounds a second fix a share to 5 points within a minute.
constexpr Duration kUsualGap = 125ms;
constexpr Duration kUrgentGap = 25ms;
constexpr Duration kGapOfALongJob = 330ms;
constexpr Duration kGapOfAStillJob = 1s;
constexpr double kSecondsOfALongJob = 600;
constexpr double kSecondsOfAStillJob = 30;
// Rounds are put off for as long as they would take more than this share of a core.
constexpr double kMostOfACore = 0.003;
constexpr double kCpuSecondsInHand = 0.03;
constexpr Duration kLeadOfAReport = 20ms;
constexpr Duration kBetweenUrgentReports = 100ms;

/// What it parses is untrusted. So it can gain no rights, start no process, and not be traced by others of its user.
bool confine(std::span<const std::string> ids) {
  if (ids.size() == 2) {
    const auto uid = to_number<uid_t>(ids[0]);
    const auto gid = to_number<gid_t>(ids[1]);
    if (!uid || !gid || ::setgroups(0, nullptr) != 0 || ::setgid(*gid) != 0 || ::setuid(*uid) != 0) return false;
  }
  const rlimit none{};
  return ::prctl(PR_SET_DUMPABLE, 0) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::setrlimit(RLIMIT_NPROC, &none) == 0 && ::chdir("/") == 0;
}

double own_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
}

class SamplerProcess {
 public:
  void run() {
    while (wait() && take_orders()) {
      const Instant now = instant_now();
      if (!is_at_work()) {
        last_round_ = next_round_ = next_report_ = now;
        continue;
      }
      if (now >= next_round_) sample(now);
      if (now >= next_report_ || !sampler_.has_targets()) report(now);
    }
  }

 private:
  [[nodiscard]] bool is_at_work() const { return order_.sampling && sampler_.has_targets(); }

  [[nodiscard]] bool wait() const {
    const Duration left = std::max(Duration{}, std::min(next_round_, next_report_) - instant_now());
    const timespec time{.tv_sec = left / 1s, .tv_nsec = left % 1s / 1ns};
    pollfd orders{.fd = kFirstPassedFd, .events = POLLIN};
    return ::ppoll(&orders, 1, is_at_work() ? &time : nullptr, nullptr) >= 0 || errno == EINTR;
  }

  /// False once the daemon has let go.
  bool take_orders() {
    const bool was_at_work = is_at_work();
    while (auto message = receive_message(kFirstPassedFd, kLongestStackMessage)) {
      const auto said = from_json<ToSampler>(message->text);
      if (said.opened && message->descriptors.size() == 3)
        sampler_.add(said.opened->pid, subject_of(*said.opened, std::move(message->descriptors)));
      if (!said.order) continue;
      if (said.order->urgent && !order_.urgent) next_round_ = next_report_ = instant_now();
      sampler_.follow(order_ = *said.order);
    }
    if (errno != EAGAIN) return false;
    if (!was_at_work) last_round_ = instant_now() - kUrgentGap;
    return true;
  }

  void sample(Instant now) {
    const double seconds = to_seconds(now - std::exchange(last_round_, now));
    // After this process was stopped or starved, one round must not stand for all that time.
    sampler_.sample(std::min(seconds, 3 * order_.slowdown));
    sampled_seconds_ += seconds;
    const double cpu = own_cpu_time();
    const double spent = cpu - std::exchange(cpu_before_, cpu);
    cpu_in_hand_ = std::min(kCpuSecondsInHand, cpu_in_hand_ + (seconds * kMostOfACore) - (order_.urgent ? 0 : spent));
    Duration gap = sampled_seconds_ > kSecondsOfALongJob ? kGapOfALongJob : kUsualGap;
    if (sampler_.seconds_unchanged() > kSecondsOfAStillJob) gap = kGapOfAStillJob;
    const double mean = order_.urgent ? to_seconds(kUrgentGap)
                                      : std::max(to_seconds(gap) * order_.slowdown, -cpu_in_hand_ / kMostOfACore);
    // At random, so as to keep no beat with the job's steps.
    next_round_ = now + from_seconds(mean * std::uniform_real_distribution{0.5, 1.5}(random_));
  }

  void report(Instant now) {
    const Duration interval = order_.urgent ? kBetweenUrgentReports : order_.interval;
    const Duration lead = std::min(kLeadOfAReport, interval / 4);
    next_report_ = Instant{((now + lead).time_since_epoch() / interval + 1) * interval} - lead;
    StackReport report = sampler_.take_report();
    if (report.stacks.empty() && report.unreadable.empty()) return;
    std::string text = to_json(report, Json::Times::kExact);
    for (ProfileBounds bounds{.samples = 500, .bytes = kLongestStackMessage / 2};
         text.size() > kLongestStackMessage && bounds.bytes > 0; bounds.bytes /= 2) {
      report.stacks = bounded(report.stacks, bounds);
      text = to_json(report, Json::Times::kExact);
    }
    // A daemon that is too busy to take it has no use for it later.
    send_message(kFirstPassedFd, std::move(text));
  }

  JobSampler sampler_;
  StackOrder order_;
  Instant last_round_;
  Instant next_round_;
  Instant next_report_;
  double sampled_seconds_ = 0;
  double cpu_before_ = own_cpu_time();
  double cpu_in_hand_ = kCpuSecondsInHand;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace

int stack_sampler_main(std::span<const std::string> words) {
  ::prctl(PR_SET_NAME, "gpuyard-stacks");
  if (!confine(words)) return 1;
  SamplerProcess{}.run();
  return 0;
}

}  // namespace gpuyard
