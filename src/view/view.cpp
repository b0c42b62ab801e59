#include "view/view.h"

#include <malloc.h>

#include "api/scrape.h"
#include "base/log.h"
#include "base/system.h"
#include "server/daemon_process.h"
#include "server/state_folder.h"
#include "server/web_child.h"
#include "view/view_requests.h"

namespace gpuyard {
namespace {

/// Apart from the account's personal daemon, which may be running too.
Locations view_locations(DaemonFlags flags) {
  if (!flags.state_dir) flags.state_dir = personal_locations().state_dir + "-view";
  if (!flags.socket && !environment_variable("GPUYARD_SOCKET")) flags.socket = *flags.state_dir + "/socket";
  return daemon_locations(flags);
}

class View {
 public:
  View(const Config& config, std::unique_ptr<History> history, ClusterWatch::Inheritance inheritance, Site site,
       UniqueFd control_listener)
      : retention_(config.retention),
        archive_(loop_, std::move(history)),
        cluster_(loop_, archive_, config, std::move(inheritance)),
        requests_(cluster_, archive_, config, site.links),
        server_(loop_, std::move(control_listener),
                [this](const Caller& caller, const std::string& line, const ControlServer::Reply& reply) {
                  if (caller.web && line == kScrapeLine) return reply(page_as_line(cluster_.metrics()));
                  requests_.handle(caller, line, reply);
                }),
        web_(std::move(site.listeners), site.settings) {
    loop_.when_told_to_stop([this] {
      archive_.close({}, [this] { loop_.stop(); });
      loop_.after(5s, [this] { loop_.stop(); });
    });
    web_.keep_running(server_);
    say("pages at {}", site.links.overview());
  }

  void run() {
    loop_.post([this] { look_around(); });
    loop_.post([this] { tidy(); });
    loop_.run();
  }

 private:
  void look_around() {
    loop_.at(next_whole(1s), [this] { look_around(); });
    server_.drop_idle(instant_now());
    web_.keep_running(server_);
  }

  void tidy() {
    loop_.at(next_whole(8s), [this] { tidy(); });
    if (!archive_.stuck()) archive_.checkpoint({}, retention_);
    ::malloc_trim(0);
  }

  Retention retention_;
  EventLoop loop_;
  Archive archive_;
  ClusterWatch cluster_;
  ViewRequests requests_;
  ControlServer server_;
  WebChild web_;
};

void start_view(const DaemonFlags& flags) {
  if (own_uid() == kRoot) {
    throw Failure{fail(Fault::kInvalid,
                       "a cluster view reads from the network, so it does not run as root: start it under any other "
                       "account, as gpuyard-view.service does")};
  }
  const Locations locations = view_locations(flags);
  const Config config = load_config(flags, locations.config).or_throw();
  if (const auto usable = check_access_files(config.view.server); !usable)
    throw Failure{{Fault::kInvalid, usable.error().message}};
  const StateLocks held = lock_state(locations).or_throw();
  auto history = open_history(locations.state_dir,
                              [](const JobPart& part) { return part.job.findings.value_or(std::vector<Finding>{}); });
  auto inheritance = ClusterWatch::Inheritance::read(*history, config);
  Site site = open_site(config, false, *history).or_throw();
  site.links.names_cluster = true;
  UniqueFd control_listener = listen_on_path(locations.socket, 0666).or_throw();
  say("commands reach this view with GPUYARD_SOCKET={}", locations.socket);
  View view{config, std::move(history), std::move(inheritance), std::move(site), std::move(control_listener)};
  view.run();
}

}  // namespace

int run_view(const DaemonFlags& flags) {
  const DaemonProcess process{false};
  try {
    start_view(flags);
    return 0;
  } catch (const Failure& failure) {
    process.announce_failure(failure.error);
    return failure.error.fault == Fault::kInvalid ? 2 : 1;
  }
}

}  // namespace gpuyard
