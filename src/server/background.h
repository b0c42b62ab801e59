#pragma once

#include <type_traits>

#include "server/event_loop.h"

namespace gpuyard {

/// Calls `work`, and gives its value or the error that it threw.
template <class Work>
auto outcome_of(Work&& work) {
  using Value = std::invoke_result_t<Work>;
  using Outcome = Result<std::conditional_t<std::is_void_v<Value>, std::monostate, Value>>;
  try {
    if constexpr (std::is_void_v<Value>) {
      work();
      return Outcome{};
    } else {
      return Outcome{work()};
    }
  } catch (const Failure& failure) {
    return Outcome{failure.error};
  } catch (const std::exception& error) {
    return Outcome{Error{Fault::kUnavailable, error.what()}};
  }
}

/// Runs calls that may block on a thread of its own, in order. The thread starts with the first call.
///
/// Nothing ever waits for the thread, since it may be stuck in a file system, a driver or a directory server. So the
/// work must own all that it uses.
class Background {
 public:
  explicit Background(EventLoop loop) : loop_(std::move(loop)) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  /// Runs `work` on the thread, and then `done` with its value on the loop. Work that can throw uses outcome_of.
  template <class Work, class Done>
  void run(Work work, Done done) {
    if (!thread_) thread_ = loop_.start_thread();
    ++backlog_;
    thread_([this, loop = loop_, work = std::move(work), done = std::move(done)]() mutable {
      loop.post([this, done = std::move(done), value = work()]() mutable {
        --backlog_;
        done(std::move(value));
      });
    });
  }

  /// How many calls have not come back yet.
  [[nodiscard]] std::size_t backlog() const { return backlog_; }

 private:
  EventLoop loop_;
  EventLoop::Thread thread_;
  std::size_t backlog_ = 0;
};

}  // namespace gpuyard
