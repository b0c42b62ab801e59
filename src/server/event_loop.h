#pragma once

#include <functional>
#include <memory>

#include "base/time.h"

namespace gpuyard {

/// The daemon's one thread of decisions. Each callback runs once, on that thread. Copies are the same loop.
class EventLoop {
 public:
  using Task = std::function<void()>;

  EventLoop();

  /// Until stop(). An exception is logged and ends only the callback that threw it.
  void run() const;
  void stop() const;

  /// The only call that other threads may make.
  void post(Task task) const;
  void at(Instant time, Task task) const;
  void after(Duration wait, Task task) const { at(instant_now() + wait, std::move(task)); }
  /// `fd` must stay open until the callback has run, and can have one wait at a time.
  void when_readable(int fd, Task task) const;
  void when_writable(int fd, Task task) const;
  /// On SIGINT, SIGTERM or SIGHUP.
  void when_told_to_stop(Task task) const;

 private:
  struct Context;
  std::shared_ptr<Context> context_;
};

/// Work on whole multiples shares its wake-ups.
inline Instant next_whole(Duration period) { return Instant{(instant_now().time_since_epoch() / period + 1) * period}; }

}  // namespace gpuyard
