#include "daemon/daemon.h"

#include <malloc.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/child.h"
#include "base/guarded.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "driver/simulation.h"
#include "history/erasure.h"
#include "history/mentions.h"
#include "insight/diagnosis.h"
#include "node/host/system_host.h"
#include "node/node_metrics.h"
#include "node/node_requests.h"
#include "server/daemon_process.h"
#include "server/server.h"
#include "server/state_folder.h"
#include "service/history_upkeep.h"
#include "service/reloader.h"

namespace gpuyard {
namespace {

constexpr Duration kPersonalLingering = 1h;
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

/// What Slurm's files add to the configuration.
struct SlurmFacts {
  std::optional<std::string> node;
  std::string hiding;  // The slurm.conf that makes jobs private, if any.
};

/// What the daemon's other threads need of what can change.
struct SharedSettings {
  Guarded<Thresholds> thresholds{Thresholds{}};
  Guarded<SlurmFacts> slurm{SlurmFacts{}};
};

void complete_config(Config& config, bool personal, const SlurmFacts& slurm) {
  config.slurm.watch &= !personal;
  config.privacy.enabled &= !personal;
  if (config.slurm.watch && !config.slurm.node) config.slurm.node = slurm.node;
  if (!slurm.hiding.empty()) hide_jobs_as_slurm_does(config, slurm.hiding);
}

SlurmFacts read_slurm_facts(const std::string& socket, History& history) {
  const std::string remembered = history.settings().get(kPrivateSlurmConf).value_or("");
  const SlurmSite site = read_slurm_site(PrologRecords{socket}, remembered);
  const bool is_whole = !site.path.empty() && site.slurm.unread().empty();
  const std::string hiding = site.hides_jobs() ? site.path : (is_whole ? "" : remembered);
  if (hiding != remembered) history.settings().stage(kPrivateSlurmConf, hiding);
  for (const std::string& path : site.slurm.unread())
    say("cannot read {}, which slurm.conf includes, so its settings are not followed", printable(path));
  return {node_on_host(site.slurm, host_name()), hiding};
}

/// Everything that can fail at the start, gathered before any thread or child exists.
struct Start {
  Locations locations;
  DaemonFlags flags;
  Config as_read;
  std::shared_ptr<SharedSettings> shared = std::make_shared<SharedSettings>();
  StateLocks locks;
  std::unique_ptr<History> history;
  Site site;
  SystemHost::Setup host;
  Node::Setup node;
  UniqueFd listener;
};

void set_up_host(const Config& config, const Locations& locations, SystemHost::Setup& host) {
  host.name = config.slurm.node.value_or(host_name());
  host.driver = driver_options(config, locations);
  host.notify = config.policy.notify;
  host.wall.settings = config.wall;
  host.wall.socket = locations.socket;
  if (config.simulate && config.wall.enabled)
    host.wall.device_files = make_simulated_device_files(locations.state_dir + "/simulation");
  host.claims = {
      .socket = locations.socket,
      .simulation = config.simulate ? locations.state_dir + "/simulation" : environment_variable("GPUYARD_SIMULATION"),
      .slurm_job = locations.personal ? environment_variable("SLURM_JOB_ID") : std::nullopt,
      .outlast_daemon = locations.personal || own_uid() != kRoot};
}

class Daemon {
 public:
  explicit Daemon(Start start)
      : locations_(std::move(start.locations)),
        on_demand_(start.flags.on_demand),
        shared_(std::move(start.shared)),
        locks_(std::move(start.locks)),
        server_(std::move(start.site)),
        host_(server_.loop(), std::move(start.host)),
        accounts_(server_.loop()),
        archive_(server_.loop(), std::move(start.history)),
        node_(host_, accounts_, archive_, std::move(start.node)),
        metrics_(node_, archive_, accounts_),
        service_(server_.loop(), accounts_, archive_, node_.config().privacy),
        requests_(service_, node_, archive_, server_.links()),
        upkeep_(server_.loop(), service_, archive_,
                {.take_updates = [this] { return node_.take_updates(); },
                 .check_is_done = std::bind_front(&Daemon::check_is_done, this),
                 .forget = std::bind_front(&Daemon::forget, this)}),
        reloader_(server_, service_,
                  {.flags = std::move(start.flags),
                   .locations = locations_,
                   .started_with = std::move(start.as_read),
                   .complete = [shared = shared_, personal = locations_.personal](
                                   Config& config) { complete_config(config, personal, shared->slurm.get()); },
                   .apply = std::bind_front(&Daemon::reconfigure, this)}) {
    const Duration interval = node_.config().interval;
    // The driver's process reads just ahead of each whole multiple of the interval.
    server_.every(interval, [this] { metrics_.sample(); });
    if (interval > 1s) server_.every(1s, [this] { node_.keep_time(); });
    server_.every(kBetweenCheckpoints, [this] { checkpoint(); });
    server_.every(1s, [this] { look_around(); });
    server_.listen(std::move(start.listener));
    if (!locations_.personal && own_uid() != kRoot) {
      say("running without root: other users' processes cannot be stopped, nor their terminals written to. They are "
          "warned in their jobs' reports, in `gpuyard enforce --log` and through [enforce] notify");
    }
    say("pages at {}", server_.links().overview());
  }

  /// True if the daemon is to start again.
  bool run() {
    server_.run({.scrape = std::bind_front(&NodeMetrics::scrape, &metrics_, false),
                 .answer = std::bind_front(&Service::answer, &service_),
                 .wind_up = std::bind_front(&Daemon::wind_up, this),
                 .collect = std::bind_front(&NodeMetrics::scrape, &metrics_, true)});
    return wants_restart_ && !server_.was_told_to_stop();
  }

 private:
  void reconfigure(const Config& config) {
    shared_->thresholds.set(config.thresholds);
    host_.set_notify_command(config.policy.notify);
    node_.reconfigure(config, server_.links());
    metrics_.follow_config();
  }

  void check_is_done(const std::string& user) {
    const auto refuse = [&](std::string_view what) {
      throw Failure{fail(Fault::kRefused, "{} still has {}: end that with `gpuyard cancel`, or wait until it has ended",
                         quote(user), what)};
    };
    node_.look();
    for (const WaitingJobs& waiting : node_.waiting_jobs(std::nullopt)) {
      if (waiting.job.user == user)
        refuse(waiting.job.id.empty() ? "a place in the queue" : "the waiting job " + waiting.job.id);
    }
    for (const Reservation& reservation : node_.status().reservations) {
      if (reservation.user == user) refuse("the reservation " + reservation.id);
    }
    for (const LiveJob* live : node_.live_jobs()) {
      if (live->job().user == user) throw Failure{still_running(live->job().id, user)};
    }
  }

  void forget(const std::string& user) {
    for (LiveJob* live : node_.live_jobs()) erase_mentions(live->job(), user);
    metrics_.forget(user);
  }

  void checkpoint() {
    if (!archive_.stuck()) archive_.checkpoint(node_.take_updates(), node_.config().retention);
    ::malloc_trim(0);
  }

  void look_around() {
    host_.tend_children();
    if (const SlurmJobs* slurm = node_.slurm()) {
      // Slurm's hooks know by this pulse that waiting for the daemon is worth it.
      ::utimes(locations_.socket.c_str(), nullptr);
      if (slurm->site().hides_jobs()) become_private(slurm->site().path);
    }
    if (!on_demand_) return;
    const Instant now = host_.now();
    if (!node_.live_jobs().empty() || !node_.submissions().all().empty()) last_job_ = now;
    if (now - std::max(last_job_, service_.last_use()) > kPersonalLingering) return server_.stop();
    stay_in_reach();
  }

  /// A cleaner of /tmp may have taken the socket, or the folder that clients choose may have changed.
  void stay_in_reach() {
    const std::string socket = personal_socket(locations_.state_dir);
    if (socket == locations_.socket && ::access(socket.c_str(), F_OK) == 0) return;
    const std::string lost = std::exchange(locations_.socket, socket);
    if (lost != socket && is_own_private_folder(parent_folder(lost))) ::unlink(lost.c_str());
    const auto listening = outcome_of([&] {
      locks_.socket = {};
      locks_.socket = lock_socket(locations_).or_throw();
      server_.listen(listen_on_path(socket, 0600).or_throw());
    });
    if (listening) return;
    say("{}", listening.error().message);
    server_.stop();
  }

  /// Jobs do not notice a restart.
  void become_private(const std::string& slurm_conf) {
    // For a reload that takes `[web] private` away.
    shared_->slurm.set({shared_->slurm.get().node, slurm_conf});
    if (node_.config().chose_privacy || node_.config().privacy.enabled) return;
    say("{} has PrivateData=jobs: restarting to make jobs private", printable(slurm_conf));
    archive_.save([slurm_conf](History& history) { history.settings().stage(kPrivateSlurmConf, slurm_conf); });
    wants_restart_ = true;
    server_.stop();
  }

  void wind_up(EventLoop::Task done) {
    // The system's socket is left, as the sign that this machine has a daemon.
    if (locations_.personal && locks_.socket) ::unlink(locations_.socket.c_str());
    archive_.close(node_.take_updates(), std::move(done));
  }

  Locations locations_;
  bool on_demand_;
  std::shared_ptr<SharedSettings> shared_;
  StateLocks locks_;
  Server server_;
  SystemHost host_;
  Accounts accounts_;
  Archive archive_;
  Node node_;
  NodeMetrics metrics_;
  Service service_;
  NodeRequests requests_;
  HistoryUpkeep upkeep_;
  Reloader reloader_;
  Instant last_job_;
  bool wants_restart_ = false;
};

/// True if the daemon is to start again.
bool start_and_run(const DaemonFlags& flags, const DaemonProcess& process) {
  Start start{.locations = daemon_locations(flags), .flags = flags};
  const Locations& locations = start.locations;
  start.as_read = load_config(flags, locations.config).or_throw();
  auto locks = lock_state(locations);
  // Another client was quicker to start one.
  if (!locks && flags.on_demand && locks.error().fault == Fault::kRefused) return false;
  start.locks = std::move(locks).or_throw();
  process.log_into(locations.state_dir);

  Config config = start.as_read;
  start.shared->thresholds.set(config.thresholds);
  start.history = open_history(locations.state_dir, [shared = start.shared](const JobPart& part) {
    return diagnose({&part, 1}, shared->thresholds.get());
  });
  if (!locations.personal) start.shared->slurm.set(read_slurm_facts(locations.socket, *start.history));
  complete_config(config, locations.personal, start.shared->slurm.get());
  set_up_host(config, locations, start.host);
  Inheritance inheritance = Inheritance::read(*start.history, locations.state_dir);
  start.site = open_site(config, locations.personal, *start.history).or_throw();
  if (const WebSettings& web = start.site.settings; web.uid && web.gid) start.host.unprivileged = {*web.uid, *web.gid};
  start.node = {std::move(config), locations.personal, std::move(inheritance),
                locations.socket,  start.site.links,   start.host.driver.variables};
  start.node.is_slurm_node = start.shared->slurm.get().node.has_value();
  start.listener = listen_on_path(locations.socket, locations.personal ? 0600 : 0666).or_throw();

  Daemon daemon{std::move(start)};
  process.announce_ready();
  return daemon.run();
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
