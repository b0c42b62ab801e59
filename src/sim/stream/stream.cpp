// A stream on a simulated GPU, with a C interface, so that a program in any language can queue work as it would with
// CUDA. docs/dev/simulator.md describes the calls.

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/log.h"
#include "sim/visible_gpus.h"
#include "sim/work_queue.h"

#define STREAM_EXPORT extern "C" __attribute__((visibility("default")))

namespace gpuyard::sim {
namespace {

/// With CUDA's numbers for the same cases.
enum class StreamStatus : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
};

constexpr Bytes kContextMemory = 256_MiB;
constexpr Duration kPublishingPeriod = 20ms;
constexpr double kLongestKernelSeconds = 1e6;

class Stream {
 public:
  Stream(const std::string& folder, GpuSettings gpu, const Use& use, Declaration declaration)
      : gpu_(std::move(gpu)),
        use_(use),
        declaration_(std::move(declaration)),
        all_declarations_(open_declarations(folder, O_RDONLY)) {
    // The program's signals are for its own threads.
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread{&Stream::keep_publishing, this}.detach();
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  /// As with CUDA, a forked child cannot use its parent's context.
  [[nodiscard]] bool is_ours() const { return owner_ == ::getpid(); }

  StreamStatus allocate(Bytes size) {
    const std::scoped_lock lock{mutex_};
    if (size > free_memory()) return StreamStatus::kOutOfMemory;
    use_.memory_bytes += size.count;
    publish();
    return StreamStatus::kSuccess;
  }

  StreamStatus release(Bytes size) {
    const std::scoped_lock lock{mutex_};
    if (size > Bytes{use_.memory_bytes} - kContextMemory) return StreamStatus::kInvalidValue;
    use_.memory_bytes -= size.count;
    publish();
    return StreamStatus::kSuccess;
  }

  void launch(Duration length) {
    const std::scoped_lock lock{mutex_};
    queue_.launch(instant_now(), length);
  }

  /// Keeps a core busy, as CUDA does by default. That is why a job that waits for its GPU looks busy on the CPU.
  void synchronize() {
    std::unique_lock lock{mutex_};
    const Instant drained = queue_.drained();
    lock.unlock();
    while (instant_now() < drained) continue;
  }

  Duration busy_time() {
    const std::scoped_lock lock{mutex_};
    return queue_.busy_time(instant_now());
  }

 private:
  [[nodiscard]] Bytes free_memory() const {
    const auto instance = use_.mig_slot == kWholeCard ? std::nullopt : gpu_.gpu_instance(use_.mig_slot);
    Bytes left = gpu_.usable_memory(instance.has_value());
    for (const auto& [pid, other] : read_declarations(all_declarations_.get())) {
      if (other.gpu == use_.gpu && (!instance || gpu_.gpu_instance(other.mig_slot) == instance))
        left = left - Bytes{other.memory_bytes};
    }
    return left;
  }

  void publish() {
    use_.load_percent = queue_.load_percent(instant_now());
    const auto written = declaration_.change({use_});
    if (!written && !std::exchange(has_complained_, true)) say("{}", written.error().message);
  }

  [[noreturn]] void keep_publishing() {
    for (;; std::this_thread::sleep_for(kPublishingPeriod)) {
      const std::scoped_lock lock{mutex_};
      if (use_.load_percent != queue_.load_percent(instant_now())) publish();
    }
  }

  pid_t owner_ = ::getpid();
  GpuSettings gpu_;
  std::mutex mutex_;
  Use use_;
  Declaration declaration_;
  UniqueFd all_declarations_;  // Never closed, since closing any descriptor of the file would drop our locks on it.
  WorkQueue queue_;
  bool has_complained_ = false;
};

std::atomic<Stream*> the_stream;  // Never destroyed: its thread runs until the process ends.

StreamStatus open_stream(int ordinal) {
  static std::mutex opening;
  const std::scoped_lock lock{opening};
  if (the_stream != nullptr) return StreamStatus::kInvalidValue;
  const auto folder = simulation_folder();
  if (!folder) return StreamStatus::kNoDevice;
  const std::vector<GpuSettings> gpus = parse_settings(read_settings(*folder)).gpus;
  const std::vector<Use> visible = gpus_visible_here(*folder, gpus);
  if (visible.empty()) return StreamStatus::kNoDevice;
  if (ordinal < 0 || ordinal >= std::ssize(visible)) return StreamStatus::kInvalidDevice;
  Use use = visible[static_cast<std::size_t>(ordinal)];
  use.memory_bytes = kContextMemory.count;
  auto declaration = Declaration::make(*folder, {use});
  if (!declaration) {
    say("{}", declaration.error().message);
    return StreamStatus::kNoDevice;
  }
  the_stream = new Stream{*folder, gpus[static_cast<std::size_t>(use.gpu)], use, std::move(*declaration)};
  return StreamStatus::kSuccess;
}

StreamStatus on_stream(const auto& act) {
  Stream* stream = the_stream;
  return stream != nullptr && stream->is_ours() ? act(*stream) : StreamStatus::kNotInitialized;
}

}  // namespace

STREAM_EXPORT StreamStatus gpuyardStreamOpen(int ordinal) { return open_stream(ordinal); }

STREAM_EXPORT StreamStatus gpuyardStreamAllocate(std::uint64_t bytes) {
  return on_stream([&](Stream& stream) { return stream.allocate(Bytes{bytes}); });
}

STREAM_EXPORT StreamStatus gpuyardStreamFree(std::uint64_t bytes) {
  return on_stream([&](Stream& stream) { return stream.release(Bytes{bytes}); });
}

STREAM_EXPORT StreamStatus gpuyardStreamLaunch(double seconds) {
  const bool is_possible = seconds >= 0 && seconds <= kLongestKernelSeconds;
  if (!is_possible) return StreamStatus::kInvalidValue;
  return on_stream([&](Stream& stream) {
    stream.launch(from_seconds(seconds));
    return StreamStatus::kSuccess;
  });
}

STREAM_EXPORT StreamStatus gpuyardStreamSynchronize() {
  return on_stream([](Stream& stream) {
    stream.synchronize();
    return StreamStatus::kSuccess;
  });
}

STREAM_EXPORT StreamStatus gpuyardStreamBusySeconds(double* seconds) {
  if (seconds == nullptr) return StreamStatus::kInvalidValue;
  return on_stream([&](Stream& stream) {
    *seconds = to_seconds(stream.busy_time());
    return StreamStatus::kSuccess;
  });
}

}  // namespace gpuyard::sim
