#include "server/event_loop.h"

#include <utility>  // Boost 1.74 needs it first.

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/log.h"

namespace gpuyard {
namespace asio = boost::asio;

struct EventLoop::Context {
  asio::io_context io{1};
  asio::signal_set signals{io};

  void wait(int fd, asio::posix::descriptor_base::wait_type kind, Task task) {
    const std::shared_ptr<asio::posix::stream_descriptor> borrowed{new asio::posix::stream_descriptor{io, fd},
                                                                   [](auto* descriptor) {
                                                                     if (descriptor->is_open()) descriptor->release();
                                                                     delete descriptor;
                                                                   }};
    borrowed->async_wait(kind, [borrowed, task = std::move(task)](const boost::system::error_code& /*error*/) {
      borrowed->release();
      task();
    });
  }
};

EventLoop::EventLoop() : context_(std::make_shared<Context>()) {}

void EventLoop::run() const {
  const auto keep_running = asio::make_work_guard(context_->io);
  while (!context_->io.stopped()) {
    try {
      context_->io.run();
    } catch (const std::exception& error) {
      say("{}", error.what());
    }
  }
}

void EventLoop::stop() const { context_->io.stop(); }

void EventLoop::post(Task task) const { asio::post(context_->io, std::move(task)); }

void EventLoop::at(Instant time, Task task) const {
  const auto timer = std::make_shared<asio::steady_timer>(context_->io, time);
  timer->async_wait([timer, task = std::move(task)](const boost::system::error_code& /*error*/) { task(); });
}

void EventLoop::when_readable(int fd, Task task) const {
  context_->wait(fd, asio::posix::descriptor_base::wait_read, std::move(task));
}

void EventLoop::when_writable(int fd, Task task) const {
  context_->wait(fd, asio::posix::descriptor_base::wait_write, std::move(task));
}

void EventLoop::when_told_to_stop(Task task) const {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    ::sigaction(number, nullptr, &inherited);
    // Under nohup, a hang-up stays ignored.
    if (number != SIGHUP || inherited.sa_handler != SIG_IGN) context_->signals.add(number);
  }
  context_->signals.async_wait(
      [task = std::move(task)](const boost::system::error_code& /*error*/, int /*number*/) { task(); });
}

}  // namespace gpuyard
