#include "exporter/genv_monitor.h"

#include "api/client.h"
#include "api/scrape.h"
#include "base/log.h"
#include "base/text.h"
#include "metrics/genv_families.h"
#include "server/background.h"
#include "server/server.h"

namespace gpuyard {
namespace {

// Less than the web process waits for us.
constexpr Duration kMonitorPatience = 4s;

Result<std::string> ask_for_genv_page() {
  try {
    return genv_metrics_page(Client{}.ask_for<Sharing>(SharingRequest{}, kMonitorPatience).or_throw());
  } catch (const Failure& failure) {
    return Error{Fault::kUnavailable, failure.error.message};
  }
}

/// Asks the daemon only when it is scraped. Without an answer the scrape fails, so old figures never pass for new.
class GenvMonitor {
 public:
  GenvMonitor(const EventLoop& loop, Duration interval, std::function<Result<std::string>()> source)
      : loop_(loop), interval_(interval), source_(std::move(source)), thread_(loop) {}

  /// The web process sends one scrape at a time.
  void scrape(const ControlServer::Reply& reply) {
    if (loop_.now() < good_until_) return reply(line_);
    line_ = error_line({Fault::kUnavailable, "the daemon does not answer: see its log"});
    answer_ = loop_.at_the_latest_after(kMonitorPatience, [this, reply] { reply(line_); });
    if (thread_.backlog() > 0) return;
    thread_.run(source_, [this](const Result<std::string>& page) {
      line_ = page ? page_as_line(*page) : error_line(page.error());
      if (page) good_until_ = loop_.now() + interval_;
      answer_();
    });
  }

 private:
  EventLoop loop_;
  Duration interval_;
  std::function<Result<std::string>()> source_;
  Background thread_;
  std::string line_;
  Instant good_until_;
  EventLoop::Task answer_;
};

Result<> write_monitor_files(const std::string& folder, Address target) {
  if (target.host == "0.0.0.0" || target.host == "::") target.host = "localhost";
  for (const MonitorFile& file : monitor_files(folder, target)) {
    auto written = make_folder(parent_folder(file.path), 0755);
    if (written) written = replace_file(file.path, file.text);
    if (!written) return fail(Fault::kUnavailable, "{}; choose another --config-dir", written.error().message);
  }
  return {};
}

}  // namespace

int run_genv_monitor(const MonitorFlags& flags) { return serve_genv_metrics(flags, ask_for_genv_page); }

int serve_genv_metrics(const MonitorFlags& flags, std::function<Result<std::string>()> source) {
  Site site = open_metrics_site(flags.listen, "--port or --listen").or_throw();
  site.settings.loopback = flags.listen.is_loopback();
  const std::string url = site.links.base;
  write_monitor_files(flags.config_dir, url_address(url).value_or(flags.listen)).or_throw();
  Server server{std::move(site)};
  GenvMonitor monitor{server.loop(), flags.interval, std::move(source)};
  say("Prometheus's and Grafana's files are in {}", flags.config_dir);
  say("metrics at {}/metrics", url);
  server.run({.scrape = std::bind_front(&GenvMonitor::scrape, &monitor)});
  return 0;
}

}  // namespace gpuyard
