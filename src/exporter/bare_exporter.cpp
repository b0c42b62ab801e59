#include "exporter/bare_exporter.h"

#include "base/log.h"
#include "base/system.h"
#include "driver/gpu_watch.h"
#include "exporter/exporter.h"
#include "server/server.h"

namespace gpuyard {
namespace {

class BareExporter {
 public:
  BareExporter(Server& server, const ExporterFlags& flags)
      : loop_(server.loop()),
        gpus_({.interval = flags.interval}),
        exporter_(loop_, accounts_, host_name(), {gpus_.view(), processes_}, flags.interval,
                  {.nvitop = true, .hostname = flags.hostname}) {
    server.every(flags.interval, [this] { exporter_.sample([this] { read_gpus(); }); });
  }

  /// A scrape that comes before the first readings waits for them.
  void scrape(const ControlServer::Reply& reply) {
    if (!gpus_.view().settled) read_gpus();
    if (!gpus_.view().settled) return loop_.after(kBetweenLooks, [this, reply] { scrape(reply); });
    exporter_.answer(reply, [this] { return exporter_.page({}); });
  }

 private:
  static constexpr Duration kBetweenLooks = 10ms;

  void read_gpus() {
    // The look-up starts now, so that a new process's owner has a name by the next scrape.
    for (const Process& process : processes_.update(gpus_.update(loop_.now()), loop_.now())) accounts_.of(process.uid);
  }

  EventLoop loop_;
  Accounts accounts_{loop_};
  GpuWatch gpus_;
  GpuProcesses processes_{system_processes()};
  Exporter exporter_;
};

}  // namespace

int run_bare_exporter(const ExporterFlags& flags) {
  auto site = open_metrics_site(flags.listen);
  // nvitop's exporter exits with 1 whatever the cause.
  if (!site) throw Failure{{Fault::kUnavailable, site.error().message}};
  Server server{std::move(*site)};
  BareExporter exporter{server, flags};
  say("metrics at {}/metrics", server.links().base);
  server.run({.scrape = std::bind_front(&BareExporter::scrape, &exporter)});
  return 0;
}

}  // namespace gpuyard
