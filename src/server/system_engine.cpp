#include "server/system_engine.h"

#include <utility>  // Boost 1.74 needs it first.

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/log.h"
#include "base/worker.h"

namespace gpuyard {
namespace asio = boost::asio;

struct SystemEngine::Context {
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

SystemEngine::SystemEngine() : context_(std::make_unique<Context>()) {}

SystemEngine::~SystemEngine() = default;

void SystemEngine::run() {
  const auto keep_running = asio::make_work_guard(context_->io);
  while (!context_->io.stopped()) {
    try {
      context_->io.run();
    } catch (const std::exception& error) {
      say("{}", error.what());
    }
  }
}

void SystemEngine::stop() { context_->io.stop(); }

void SystemEngine::post(Task task) { asio::post(context_->io, std::move(task)); }

void SystemEngine::at(Instant time, Task task) {
  const auto timer = std::make_shared<asio::steady_timer>(context_->io, time);
  timer->async_wait([timer, task = std::move(task)](const boost::system::error_code& /*error*/) { task(); });
}

void SystemEngine::when_ready(int fd, EventLoop::Readiness readiness, Task task) {
  using Descriptor = asio::posix::descriptor_base;
  const bool reads = readiness == EventLoop::Readiness::kReadable;
  context_->wait(fd, reads ? Descriptor::wait_read : Descriptor::wait_write, std::move(task));
}

EventLoop::Thread SystemEngine::start_thread() {
  return [worker = std::make_shared<Worker>()](Task task) { worker->post(std::move(task)); };
}

void SystemEngine::when_told_to_stop(Task task) {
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
