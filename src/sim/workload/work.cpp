#include "sim/workload/work.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <ctime>
#include <thread>

#include "base/time.h"
#include "sim/visible_gpus.h"

namespace gpuyard::sim {
namespace {

constexpr double kSliceSeconds = 0.02;
constexpr double kChangeSeconds = 0.1;
/// CPU time that others took is made up for, but not so much of it that a long burst follows.
constexpr double kLargestDebtSeconds = 0.5;
constexpr double kLongestSleepSeconds = 3600;

class Stopwatch {
 public:
  explicit Stopwatch(std::optional<double> limit) : limit_(limit.value_or(INFINITY)) {}

  [[nodiscard]] double elapsed() const { return to_seconds(instant_now() - start_); }
  [[nodiscard]] bool running() const { return elapsed() < limit_; }
  void sleep(double seconds) const { std::this_thread::sleep_for(from_seconds(std::min(seconds, limit_ - elapsed()))); }

 private:
  Instant start_ = instant_now();
  double limit_;
};

double thread_cpu_seconds() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

void spin() {
  volatile double sink = 1;
  for (int step = 0; step < 20'000; ++step) sink = sink * 1.000001;
}

/// Uses one part in `parts` of the plan's cores, by the kernel's account of this thread.
void burn(const Plan& plan, const Stopwatch& watch, int parts) {
  double due = thread_cpu_seconds();
  for (double last = watch.elapsed(); watch.running();) {
    const double now = watch.elapsed();
    const double used = thread_cpu_seconds();
    due = std::min(due + (now - std::exchange(last, now)) * plan.cores_at(now) / parts, used + kLargestDebtSeconds);
    if (used < due) {
      spin();
    } else {
      watch.sleep(plan.cores > 0 ? kSliceSeconds : kLongestSleepSeconds);
    }
  }
}

/// Held until exit. Workers share it with their parent, as a data loader's do.
Result<> occupy(Bytes size) {
  if (size.count == 0) return {};
  void* memory = ::mmap(nullptr, size.count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return fail_errno("cannot get {} of RAM", size_text(size));
  std::memset(memory, 1, size.count);
  return {};
}

Result<> start_workers(const Plan& plan, const Stopwatch& watch) {
  const pid_t parent = ::getpid();
  for (int worker = 0; worker < plan.workers; ++worker) {
    const pid_t child = ::fork();
    if (child < 0) return fail_errno("cannot start a worker");
    if (child > 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() == parent) burn(plan, watch, plan.workers);
    ::_exit(0);
  }
  return {};
}

void start_threads(const Plan& plan, const Stopwatch& watch) {
  const auto threads = static_cast<int>(std::ceil(plan.cores));
  for (int thread = 0; thread < threads; ++thread) std::thread{burn, plan, watch, threads}.detach();
}

Result<std::vector<Use>> find_gpus(const std::string& folder) {
  std::vector<Use> uses = gpus_visible_here(folder, parse_settings(read_settings(folder)).gpus);
  if (uses.empty()) return fail(Fault::kUnavailable, "no GPU is visible: check CUDA_VISIBLE_DEVICES");
  return uses;
}

void fill_all(const Plan& plan, std::vector<Use>& uses, double time) {
  for (std::size_t ordinal = 0; ordinal < uses.size(); ++ordinal) plan.fill(uses[ordinal], ordinal, time);
}

}  // namespace

Result<> work(const Plan& plan) try {
  const Stopwatch watch{plan.seconds};
  std::vector<Use> uses;
  Declaration declaration;
  if ((plan.lists & kServesMps) != 0) ::prctl(PR_SET_NAME, "nvidia-cuda-mps-server");
  if (plan.uses_gpus) {
    const auto folder = simulation_folder();
    if (!folder) {
      return fail(
          Fault::kUnavailable,
          "there are no simulated GPUs: run this as a job of gpuyard daemon --simulate, or set GPUYARD_SIMULATION");
    }
    uses = find_gpus(*folder).or_throw();
    fill_all(plan, uses, 0);
    declaration = Declaration::make(*folder, uses).or_throw();
  }
  occupy(plan.memory).or_throw();
  start_workers(plan, watch).or_throw();
  if (plan.workers == 0) start_threads(plan, watch);
  while (watch.running()) {
    fill_all(plan, uses, watch.elapsed());
    declaration.change(uses).or_throw();
    watch.sleep(plan.is_steady() ? kLongestSleepSeconds : kChangeSeconds);
  }
  while (::wait(nullptr) > 0) continue;
  return {};
} catch (const Failure& failure) {
  return failure.error;
}

}  // namespace gpuyard::sim
