#include "node/wall/wall_keeper.h"

#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestWaitForAccounts = 3s;
// Between a greeter and its user's desktop, a card can be without a screen for a moment.
constexpr Duration kLongestGapInADisplay = 10s;
// An image may have to be fetched first.
constexpr Duration kLongestArrival = 10min;
// `docker run -d` ends before the daemon has found its container.
constexpr Duration kArrivalAfterTheClient = 3s;

}  // namespace

bool WallKeeper::can_stand() const {
  return parts_.config.wall.enabled && !parts_.host.wall().facts().problem && !parts_.is_slurm_node();
}

bool WallKeeper::stands_before(Uid user) const {
  const auto has_user = [&](IdRange range) { return range.first <= raw(user) && raw(user) <= range.last; };
  return can_stand() && std::ranges::none_of(spared_users(), has_user);
}

std::vector<IdRange> WallKeeper::spared_users() const {
  std::vector<IdRange> users{{0, parts_.host.wall().facts().first_ordinary_uid - 1}};
  for (const Uid user : exempt_.uids().value_or(std::vector<Uid>{})) users.push_back(IdRange::of(raw(user)));
  return users;
}

std::optional<std::string> WallKeeper::problem() const {
  if (parts_.is_slurm_node()) return "this is a Slurm node, where ConstrainDevices does its work";
  if (const auto& missing = parts_.host.wall().facts().problem) return missing;
  if (!exempt_.uids()) return "the list of exempt users has not been looked up yet; see whether `getent` answers";
  return failure_;
}

/// An earlier daemon's wall stands until then, and is right until something is booked.
bool WallKeeper::knows_enough(const Snapshot& snapshot) const {
  if (!snapshot.driver->has_started() || !exempt_.uids()) return false;
  const auto is_unknown = [&](const Environment& one) { return !parts_.accounts.of(one.job().uid).known; };
  return snapshot.now - started_ > kLongestWaitForAccounts || parts_.environments.find(is_unknown) == nullptr;
}

void WallKeeper::follow(const Snapshot& snapshot, bool can_book, bool for_grant) {
  was_enabled_ |= parts_.config.wall.enabled;
  if (!was_enabled_) return;
  can_book_ = can_book;
  WallPlan plan;
  if (can_stand()) {
    exempt_.follow({parts_.config.policy.exempt_users, parts_.config.policy.exempt_groups});
    if (!has_followed_ && !(for_grant && snapshot.driver->has_started()) && !knows_enough(snapshot)) {
      if (snapshot.now - started_ > kLongestWaitForAccounts && problem()) log_changes();
      return;
    }
    notice_displays(snapshot);
    notice_arrivals(snapshot.now);
    if (exempt_.uids()) plan = plan_wall(scene(snapshot));
  }
  has_followed_ = true;
  const auto held = parts_.host.wall().hold(plan, parts_.config.wall.open_after);
  failure_ = held ? std::nullopt : std::optional{held.error().message};
  log_changes();
}

void WallKeeper::log_changes() {
  std::string text = "the wall is off";
  if (parts_.config.wall.enabled) {
    const auto cause = problem();
    text = cause ? "the wall is open, and keeps nobody out: " + *cause
                 : fmt::format("the wall is up on {}", printable(parts_.host.wall().facts().cgroup));
  }
  if (std::exchange(last_said_, text) != text) say("{}", text);
}

/// The driver's word comes first, since X takes a little of every card, also of those that have no screen.
void WallKeeper::notice_displays(const Snapshot& snapshot) {
  const std::vector<Gpu>& gpus = snapshot.driver->gpus;
  const auto needs_a_guess = [](const Gpu& gpu) {
    return !gpu.identity.mig && !listed_on(gpu).empty() && !gpu.reading->has_display;
  };
  const NodeStatus node = std::ranges::any_of(gpus, needs_a_guess) ? parts_.survey.status(snapshot) : NodeStatus{};
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    if (gpus[at].reading && gpus[at].reading->has_display.value_or(!node.gpus.empty() && node.gpus[at].drives_display))
      displays_[gpus[at].identity.uuid] = snapshot.now;
  }
  std::erase_if(displays_, [&](const auto& entry) { return snapshot.now - entry.second > kLongestGapInADisplay; });
}

void WallKeeper::notice_arrivals(Instant now) {
  std::map<std::string, Arrival> arrivals;
  for (const auto& [key, environment] : parts_.environments.all()) {
    for (const ContainerTicket& ticket : environment.booking().tickets) {
      if (!ticket.container.empty() || !ticket.client) continue;
      auto known = arrivals_.extract(ticket.secret);
      Arrival arrival{.announced = now, .client_last_seen = now};
      if (known) {
        arrival = known.mapped();
      } else if (const auto ids = parts_.host.wall().cgroup_ids(""); !ids.empty()) {
        arrival.newest_cgroup = std::ranges::max(ids);
      }
      if (now - arrival.announced < kLongestArrival && parts_.host.processes()->is_alive(*ticket.client))
        arrival.client_last_seen = now;
      arrivals[ticket.secret] = arrival;
    }
  }
  arrivals_ = std::move(arrivals);
}

/// A container can open its card before it has been found. Until then it is known only to be in a new cgroup.
WallHolder WallKeeper::holder_of(const Environment& environment, Instant now) const {
  const EnvironmentBooking& booking = environment.booking();
  WallHolder holder{.users = parts_.accounts.of(environment.job().uid).subordinate_uids};
  holder.users.push_back(IdRange::of(raw(environment.job().uid)));
  for (const EnvironmentBooking::Card& card : booking.cards) {
    holder.uuids.push_back(card.uuid);
    if (!card.behind_wall) holder.counted_uuids.push_back(card.uuid);
  }
  for (const ContainerTicket& ticket : booking.tickets) {
    if (!ticket.container.empty()) {
      // It is named by a line of /proc/PID/cgroup, and has the same path in every hierarchy.
      const std::string path = ticket.container.substr(std::min(ticket.container.find('/'), ticket.container.size()));
      std::ranges::transform(parts_.host.wall().cgroup_ids(path), std::back_inserter(holder.cgroups), IdRange::of);
    } else if (const auto arrival = arrivals_.find(ticket.secret);
               arrival != arrivals_.end() && now - arrival->second.client_last_seen < kArrivalAfterTheClient) {
      holder.cgroups.push_back({arrival->second.newest_cgroup + 1, UINT32_MAX});
    }
  }
  return holder;
}

WallScene WallKeeper::scene(const Snapshot& snapshot) const {
  WallScene scene{.gpus = snapshot.driver->gpus, .spared_users = spared_users(), .can_book = can_book_};
  for (const auto& [key, environment] : parts_.environments.all()) {
    if (!environment.booking().cards.empty()) scene.holders.push_back(holder_of(environment, snapshot.now));
  }
  for (const auto& [uuid, seen] : displays_) scene.displays.insert(uuid);
  if (parts_.host.wall().facts().knows_processes) return scene;
  std::map<Pid, Uid> users;
  for (const auto& [pid, entry] : parts_.gpu_processes.all()) {
    if (entry.process && !entry.gone_since) users[pid] = entry.process->uid;
  }
  scene.users_of_processes = std::move(users);
  return scene;
}

WallStatus WallKeeper::status(const Snapshot& snapshot, Uid asker) const {
  if (parts_.config.wall.awaits_restart)
    return {.enabled = true, .problem = "it was turned on after the daemon's start: `systemctl restart gpuyard`"};
  if (!parts_.config.wall.enabled) return {};
  const DeviceWall::Facts& facts = parts_.host.wall().facts();
  WallStatus status{true, problem(), parts_.is_slurm_node(), facts.cgroup, {asker}};
  if (!status.problem && !has_followed_)
    status.problem = "the daemon is still starting; if that lasts, see whether `nvidia-smi` answers";
  if (status.problem) return status;
  const WallScene present = scene(snapshot);
  const WallPlan plan = plan_wall(present);
  if (asker == kRoot) {
    std::uint32_t stranger = 65533;
    const auto is_admitted = [&](int minor) { return admits(plan, Uid{stranger}, minor); };
    while (stranger > facts.first_ordinary_uid && std::ranges::any_of(plan.shut, is_admitted)) --stranger;
    status.users = {Uid{stranger}};
  }
  for (const auto& [key, environment] : parts_.environments.all()) {
    const Uid owner = environment.job().uid;
    if (environment.booking().cards.empty() || !stands_before(owner) || (asker != kRoot && asker != owner)) continue;
    if (std::ranges::count(status.users, owner) == 0) status.users.push_back(owner);
    if (!std::ranges::all_of(environment.booking().cards, &EnvironmentBooking::Card::behind_wall))
      status.earlier_jobs.push_back(environment.job().id);
  }
  for (const Gpu& gpu : snapshot.driver->gpus) {
    if (gpu.identity.mig) continue;
    const int minor = gpu.identity.minor.value_or(0);
    WallStatus::Card card{gpu.identity.index, facts.device_files + std::to_string(minor)};
    if (const auto reason = reason_to_leave_open(present, gpu)) card.open_because = *reason;
    std::ranges::copy_if(status.users, std::back_inserter(card.admitted),
                         [&](Uid user) { return admits(plan, user, minor); });
    status.cards.push_back(std::move(card));
  }
  return status;
}

}  // namespace gpuyard
