#include "daemon/daemon.h"

#include <malloc.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "api/scrape.h"
#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "driver/simulation.h"
#include "node/enforcer_services.h"
#include "node/node_metrics.h"
#include "node/node_requests.h"
#include "node/slurm/slurm_files.h"
#include "server/daemon_process.h"
#include "server/state_folder.h"
#include "server/web_child.h"

namespace gpuyard {
namespace {

// What a crash can lose of running jobs' samples. Shorter would multiply the bytes written.
constexpr Duration kBetweenCheckpoints = 8s;
constexpr Duration kPersonalLingering = 1h;
constexpr Duration kTimeToStop = 5s;
// The slurm.conf that last made jobs private. After a boot, it may be out of reach or unknown at first.
constexpr const char* kPrivateSlurmConf = "private_slurm_conf";

GpuWatch::Options driver_options(const Config& config, const Locations& locations) {
  // Bookings go by the newest reading, so it stays fresh however rarely jobs are sampled.
  GpuWatch::Options options{.interval = std::min<Duration>(config.interval, 1s)};
  if (config.simulate) {
    Simulation simulation = prepare_simulation(*config.simulate, locations.state_dir + "/simulation").or_throw();
    options.library = std::move(simulation.library);
    options.variables = std::move(simulation.variables);
  }
  return options;
}

/// The node's name, and whether its jobs are private.
void follow_slurm(Config& config, const std::string& socket, History& history) {
  const std::string remembered = history.settings().get(kPrivateSlurmConf).value_or("");
  const SlurmSite site = read_slurm_site(PrologRecords{socket}, remembered);
  if (config.slurm.watch && !config.slurm.node) config.slurm.node = node_on_host(site.slurm, host_name());
  const bool is_whole = !site.path.empty() && site.slurm.unread().empty();
  const std::string hiding = site.hides_jobs() ? site.path : (is_whole ? "" : remembered);
  if (hiding != remembered) history.settings().stage(kPrivateSlurmConf, hiding);
  if (!hiding.empty()) hide_jobs_as_slurm_does(config, hiding);
  for (const std::string& path : site.slurm.unread())
    say("cannot read {}, which slurm.conf includes, so its settings are not followed", printable(path));
}

/// Everything that can fail at the start, gathered before any thread or child exists.
struct Start {
  Locations locations;
  bool on_demand = false;
  std::unique_ptr<History> history;
  Site site;
  Node::Setup node;
  UniqueFd control_listener;
};

class Daemon {
 public:
  explicit Daemon(Start start)
      : locations_(std::move(start.locations)),
        on_demand_(start.on_demand),
        interval_(start.node.config.interval),
        retention_(start.node.config.retention),
        accounts_(loop_),
        archive_(loop_, std::move(start.history)),
        node_(loop_, accounts_, archive_, std::move(start.node)),
        enforcer_(node_.config().policy, locations_.personal, enforcer_services(node_, accounts_, archive_)),
        metrics_(loop_, node_, archive_, accounts_),
        requests_(loop_, node_, enforcer_, archive_, accounts_, start.site.links),
        server_(loop_, std::move(start.control_listener),
                [this](const Caller& caller, const std::string& line, const ControlServer::Reply& reply) {
                  if (stopping_) return;
                  if (caller.web && line == kScrapeLine) return metrics_.scrape(reply);
                  requests_.handle(caller, line, reply);
                }),
        web_(std::move(start.site.listeners), start.site.settings) {
    loop_.when_told_to_stop([this] {
      wants_restart_ = false;
      stop();
    });
    if (SlurmJobs* slurm = node_.slurm()) {
      const Config& config = node_.config();
      slurm->start(archive_, {.job_link = job_link_template(config, start.site.links.base),
                              .chose_public = config.chose_privacy && !config.privacy.enabled,
                              .on_hidden_jobs = [this](const std::string& conf) { become_private(conf); }});
    }
    web_.keep_running(server_);
    say("pages at {}", start.site.links.overview());
  }

  [[nodiscard]] bool wants_restart() const { return wants_restart_; }

  void run() {
    loop_.post([this] { sample(); });
    loop_.post([this] { checkpoint(); });
    loop_.post([this] { look_around(); });
    loop_.run();
  }

 private:
  /// At whole multiples of the interval, which the driver process reads just ahead of.
  void sample() {
    if (stopping_) return;
    loop_.at(next_whole(interval_), [this] { sample(); });
    metrics_.sample();
    enforcer_.patrol();
  }

  void checkpoint() {
    if (stopping_) return;
    loop_.at(next_whole(kBetweenCheckpoints), [this] { checkpoint(); });
    if (!archive_.stuck()) archive_.checkpoint(node_.take_updates(), retention_);
    ::malloc_trim(0);
  }

  void look_around() {
    if (stopping_) return;
    loop_.at(next_whole(1s), [this] { look_around(); });
    const Instant now = instant_now();
    server_.drop_idle(now);
    enforcer_.keep_time();
    if (SlurmJobs* slurm = node_.slurm()) {
      // The pulse by which Slurm's hooks know that waiting for us is worth it.
      ::utimes(locations_.socket.c_str(), nullptr);
      slurm->write_notice();
    }
    if (!node_.live_jobs().empty()) last_job_ = now;
    if (on_demand_ && now - std::max(last_job_, requests_.last_use()) > kPersonalLingering) return stop();
    // A cleaner of /tmp has taken the socket. The next client starts a daemon that it can reach.
    if (on_demand_ && ::access(locations_.socket.c_str(), F_OK) != 0) return stop();
    web_.keep_running(server_);
  }

  /// Every part is given its privacy when it starts. Jobs do not notice a restart.
  void become_private(const std::string& slurm_conf) {
    if (stopping_ || node_.config().chose_privacy || node_.config().privacy.enabled) return;
    say("{} has PrivateData=jobs: restarting to make jobs private", printable(slurm_conf));
    archive_.submit([slurm_conf](History& history) {
      history.settings().stage(kPrivateSlurmConf, slurm_conf);
      return "";
    });
    wants_restart_ = true;
    stop();
  }

  void stop() {
    if (std::exchange(stopping_, true)) return;
    // The system's socket is left, as the sign that this machine has a daemon.
    if (locations_.personal) ::unlink(locations_.socket.c_str());
    archive_.close(node_.take_updates(), [this] { loop_.stop(); });
    loop_.after(kTimeToStop, [this] { loop_.stop(); });
  }

  Locations locations_;
  bool on_demand_;
  Duration interval_;
  Retention retention_;
  EventLoop loop_;
  Accounts accounts_;
  Archive archive_;
  Node node_;
  Enforcer enforcer_;
  NodeMetrics metrics_;
  NodeRequests requests_;
  ControlServer server_;
  WebChild web_;
  Instant last_job_;
  bool stopping_ = false;
  bool wants_restart_ = false;
};

/// True if the daemon is to start again.
bool start_and_run(const DaemonFlags& flags, const DaemonProcess& process) {
  Start start{.locations = daemon_locations(flags), .on_demand = flags.on_demand};
  start.node.config = load_config(flags, start.locations.config).or_throw();
  auto locks = lock_state(start.locations);
  // Another client was quicker to start one.
  if (!locks && flags.on_demand && locks.error().fault == Fault::kRefused) return false;
  const StateLocks held = std::move(locks).or_throw();
  process.log_into(start.locations.state_dir);
  start.node.config.slurm.watch &= !start.locations.personal;
  start.node.config.privacy.enabled &= !start.locations.personal;
  start.node.socket = start.locations.socket;
  start.node.driver = driver_options(start.node.config, start.locations);
  start.history = open_history(start.locations.state_dir, start.node.config.thresholds);
  if (!start.locations.personal) follow_slurm(start.node.config, start.locations.socket, *start.history);
  start.node.inheritance = Inheritance::read(*start.history, start.locations.state_dir);
  start.site = open_site(start.node.config, start.locations.personal, *start.history).or_throw();
  start.node.links = start.site.links;
  start.control_listener = listen_on_path(start.locations.socket, start.locations.personal ? 0600 : 0666).or_throw();
  Daemon daemon{std::move(start)};
  process.announce_ready();
  daemon.run();
  return daemon.wants_restart();
}

/// In the same process, so that a service manager sees no failure.
int start_again() {
  const std::string line = read_file("/proc/self/cmdline").value_or("");
  std::vector<std::string> words{program_folder() + "/gpuyard"};
  for (std::size_t end = line.find('\0'); end != std::string::npos && end + 1 < line.size();
       end = line.find('\0', end + 1))
    words.emplace_back(line.c_str() + end + 1);
  return become_program(words);
}

}  // namespace

int run_daemon(const DaemonFlags& flags) {
  const DaemonProcess process{flags.on_demand};
  try {
    return start_and_run(flags, process) ? start_again() : 0;
  } catch (const Failure& failure) {
    process.announce_failure(failure.error);
    return failure.error.fault == Fault::kInvalid ? 2 : 1;
  }
}

}  // namespace gpuyard
