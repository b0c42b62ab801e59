#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/time.h"

namespace gpuyard {

/// A server's one thread of decisions, and its clock. Each task runs once, on that thread. Copies are the same loop.
class EventLoop {
 public:
  using Task = std::function<void()>;
  /// Gives a task to a thread that runs its tasks in order.
  using Thread = std::function<void(Task)>;
  enum class Readiness { kReadable, kWritable };

  /// What the loop runs on. Tests have one whose clock they move, and whose threads they step.
  class Engine {
   public:
    virtual ~Engine() = default;
    [[nodiscard]] virtual Instant now() const = 0;
    virtual void post(Task task) = 0;
    virtual void at(Instant time, Task task) = 0;
    virtual void when_ready(int fd, Readiness readiness, Task task) = 0;
    virtual Thread start_thread() = 0;
  };

  explicit EventLoop(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  [[nodiscard]] Instant now() const { return engine_->now(); }
  /// The only call that other threads may make.
  void post(Task task) const { engine_->post(std::move(task)); }
  void at(Instant time, Task task) const { engine_->at(time, std::move(task)); }
  void after(Duration wait, Task task) const { at(now() + wait, std::move(task)); }
  /// `fd` must stay open until the task has run, and can have one wait at a time.
  void when_readable(int fd, Task task) const { engine_->when_ready(fd, Readiness::kReadable, std::move(task)); }
  void when_writable(int fd, Task task) const { engine_->when_ready(fd, Readiness::kWritable, std::move(task)); }
  /// For Background, which is how everything else leaves the loop.
  [[nodiscard]] Thread start_thread() const { return engine_->start_thread(); }

  /// The next whole multiple of `period`. Work on whole multiples shares its wake-ups.
  [[nodiscard]] Instant next_whole(Duration period) const {
    return Instant{(now().time_since_epoch() / period + 1) * period};
  }

  /// Has `task` run after `patience`, unless the task that this returns has run it before. It runs only once.
  [[nodiscard]] Task at_the_latest_after(Duration patience, Task task) const {
    Task once = [waiting = std::make_shared<Task>(std::move(task))] {
      if (*waiting) std::exchange(*waiting, nullptr)();
    };
    after(patience, once);
    return once;
  }

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace gpuyard
