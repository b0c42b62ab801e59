#include "exporter/genv_monitor.h"

#include "api/client.h"
#include "api/scrape.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "metrics/genv_families.h"
#include "server/web_child.h"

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
  GenvMonitor(Duration interval, Site site, std::function<Result<std::string>()> source)
      : interval_(interval),
        source_(std::move(source)),
        server_(loop_, {},
                [this](const Caller& /*caller*/, const std::string& line, const ControlServer::Reply& reply) {
                  answer(line, reply);
                }),
        web_(std::move(site.listeners), site.settings) {
    loop_.when_told_to_stop([this] { loop_.stop(); });
  }

  void run() {
    loop_.post([this] { look_after_web(); });
    loop_.run();
  }

 private:
  void look_after_web() {
    loop_.at(next_whole(1s), [this] { look_after_web(); });
    web_.keep_running(server_);
  }

  void answer(const std::string& line, const ControlServer::Reply& reply) {
    if (line != kScrapeLine) return reply(to_json(Pong{}));
    if (instant_now() < good_until_) return reply(page_);
    waiting_ = reply;
    loop_.after(kMonitorPatience, [this, scrape = ++scrapes_] {
      if (scrape == scrapes_) tell(error_line({Fault::kUnavailable, "the daemon does not answer: see its log"}));
    });
    if (std::exchange(asking_, true)) return;
    worker_.post([this, loop = loop_, source = source_] { loop.post([this, page = source()] { take(page); }); });
  }

  void take(const Result<std::string>& page) {
    asking_ = false;
    if (!page) return tell(error_line(page.error()));
    page_ = page_as_line(*page);
    good_until_ = instant_now() + interval_;
    tell(page_);
  }

  void tell(std::string line) {
    if (waiting_) std::exchange(waiting_, {})(std::move(line));
  }

  Duration interval_;
  std::function<Result<std::string>()> source_;
  EventLoop loop_;
  ControlServer server_;
  WebChild web_;
  Worker worker_;
  std::string page_;
  Instant good_until_;
  ControlServer::Reply waiting_;  // The web process sends one scrape at a time.
  std::uint64_t scrapes_ = 0;
  bool asking_ = false;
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
  GenvMonitor monitor{flags.interval, std::move(site), std::move(source)};
  say("Prometheus's and Grafana's files are in {}", flags.config_dir);
  say("metrics at {}/metrics", url);
  monitor.run();
  return 0;
}

}  // namespace gpuyard
