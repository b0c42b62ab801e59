#pragma once

#include <deque>
#include <list>
#include <map>
#include <vector>

#include "server/event_loop.h"

namespace gpuyard {

/// A loop and its threads, all on the test's own thread. Nothing runs until the test says so.
class FakeEngine : public EventLoop::Engine {
 public:
  using Task = EventLoop::Task;
  using Queue = std::deque<Task>;

  explicit FakeEngine(const Instant& clock) : clock_(clock) {}

  [[nodiscard]] Instant now() const override { return clock_; }
  void post(Task task) override { loop_.push_back(std::move(task)); }
  void at(Instant time, Task task) override { timers_.emplace(time, std::move(task)); }
  /// No descriptor ever becomes ready, so what the kernel would announce is found by the next sample.
  void when_ready(int /*fd*/, EventLoop::Readiness /*readiness*/, Task /*task*/) override {}
  EventLoop::Thread start_thread() override {
    return [&queue = threads_.emplace_back()](Task task) { queue.push_back(std::move(task)); };
  }

  /// The queues whose first task could run now.
  std::vector<Queue*> runnable() {
    while (!timers_.empty() && timers_.begin()->first <= clock_)
      post(std::move(timers_.extract(timers_.begin()).mapped()));
    std::vector<Queue*> queues;
    if (!loop_.empty()) queues.push_back(&loop_);
    for (Queue& thread : threads_) {
      if (!thread.empty() && !threads_are_stuck) queues.push_back(&thread);
    }
    return queues;
  }

  [[nodiscard]] Instant next_timer() const { return timers_.empty() ? Instant::max() : timers_.begin()->first; }

  /// As the daemon's death does.
  void drop_tasks() {
    loop_.clear();
    timers_.clear();
    for (Queue& thread : threads_) thread.clear();
  }

  bool threads_are_stuck = false;

 private:
  const Instant& clock_;
  Queue loop_;
  std::multimap<Instant, Task> timers_;
  std::list<Queue> threads_;
};

}  // namespace gpuyard
