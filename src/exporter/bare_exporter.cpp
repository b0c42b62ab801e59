#include "exporter/bare_exporter.h"

#include "api/messages.h"
#include "api/scrape.h"
#include "base/log.h"
#include "base/system.h"
#include "driver/gpu_processes.h"
#include "driver/gpu_watch.h"
#include "exporter/exporter.h"
#include "server/web_child.h"

namespace gpuyard {
namespace {

class BareExporter {
 public:
  BareExporter(const ExporterFlags& flags, Site site)
      : interval_(flags.interval),
        accounts_(loop_),
        gpus_({.interval = flags.interval}),
        occupants_(accounts_),
        exporter_(loop_, accounts_, host_name(), [this]() -> const DriverView& { return gpus_.view(); }, flags.interval,
                  {.nvitop = true, .hostname = flags.hostname}),
        server_(loop_, {},
                [this](const Caller& /*caller*/, const std::string& line, const ControlServer::Reply& reply) {
                  answer(line, reply);
                }),
        web_(std::move(site.listeners), site.settings) {
    loop_.when_told_to_stop([this] { loop_.stop(); });
  }

  void run() {
    loop_.post([this] { begin(); });
    loop_.run();
  }

 private:
  /// The port is open already, so a scrape that comes before the first readings waits for them.
  void begin() {
    if (!gpus_.update(instant_now()).settled) return loop_.after(10ms, [this] { begin(); });
    sample();
    look_after_web();
  }

  void sample() {
    loop_.at(next_whole(interval_), [this] { sample(); });
    exporter_.sample([this] { gpus_.update(instant_now()); });
    // So that a new process's owner has a name by the next scrape.
    occupants_.update(gpus_.view());
  }

  void look_after_web() {
    loop_.at(next_whole(1s), [this] { look_after_web(); });
    web_.keep_running(server_);
  }

  void answer(const std::string& line, const ControlServer::Reply& reply) {
    if (line != kScrapeLine) return reply(to_json(Pong{}));
    exporter_.answer(reply, [this] { return exporter_.page({}); });
  }

  Duration interval_;
  EventLoop loop_;
  Accounts accounts_;
  GpuWatch gpus_;
  Occupants occupants_;
  Exporter exporter_;
  ControlServer server_;
  WebChild web_;
};

}  // namespace

int run_bare_exporter(const ExporterFlags& flags) {
  auto site = open_metrics_site(flags.listen);
  if (!site) {
    say("{}", site.error().message);
    return 1;
  }
  const std::string url = site->links.base;
  BareExporter exporter{flags, std::move(*site)};
  say("metrics at {}/metrics", url);
  exporter.run();
  return 0;
}

}  // namespace gpuyard
