// From an application to a grant on disk: the one path by which an environment gets GPUs.

#include "node/booking/bookings.h"

#include "base/system.h"
#include "base/text.h"
#include "probe/allowance.h"
#include "probe/procfs.h"
#include "share/quota.h"
#include "share/steering.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestName = 200;
constexpr std::size_t kLongestCommand = 4096;
constexpr std::size_t kLongestSetting = 64;
constexpr std::size_t kMostNamedGpus = 256;
constexpr std::ptrdiff_t kMostEnvironmentsOfAUser = 2000;
constexpr Duration kLongestTime = 24h * 3650;

std::optional<Bytes> fraction_of(const EnvironmentConfig& config) {
  return config.gpu_memory ? std::optional{parse_size(*config.gpu_memory).or_throw()} : std::nullopt;
}

void check_bounds(const EnvironmentConfig& config, const Terms& terms) {
  const auto is_long = [](const std::string& text) { return text.size() > kLongestSetting; };
  const std::vector<std::string> among = terms.among.value_or(std::vector<std::string>{});
  if (is_long(config.gpu_memory.value_or("")) || is_long(terms.gpu_type.value_or("")) ||
      std::ranges::any_of(terms.indices, is_long) || std::ranges::any_of(among, is_long) ||
      std::max(terms.indices.size(), among.size()) > kMostNamedGpus) {
    throw Failure{fail(Fault::kInvalid, "a size, a type or a GPU's name may have at most {} bytes, and {} may be named",
                       kLongestSetting, kMostNamedGpus)};
  }
  if (terms.time && (*terms.time <= 0s || *terms.time > kLongestTime))
    throw Failure{fail(Fault::kInvalid, "--time must be above 0 and under ten years: write one such as 8h")};
}

/// Genv lets an environment that has no GPU be configured with any size, so there only a forgotten unit is refused.
void check_fraction(const EnvironmentConfig& config, const Environment* known, bool books) {
  if (!config.gpu_memory) return;
  const bool is_new = known == nullptr || known->terms().config.gpu_memory != config.gpu_memory;
  const bool resizes = is_new && known != nullptr && !known->held_gpus().empty();
  const bool lacks_unit = to_number<double>(trim(*config.gpu_memory)).has_value();
  if (books || resizes || (is_new && lacks_unit)) parse_gpu_memory(*config.gpu_memory).or_throw();
}

/// What must be added to an environment for it to have `total` GPUs in all, of the named ones if any are. A total of 0
/// asks for all of those.
Demand demand_for(const NodeStatus& node, const GpuChoice& choice, std::size_t total, const std::string& job_id) {
  const auto is_held = [&](const GpuStatus& gpu) {
    return std::ranges::any_of(gpu.bookings, [&](const Booking& booking) { return booking.job_id == job_id; });
  };
  const auto held = static_cast<std::size_t>(std::ranges::count_if(node.gpus, is_held));
  Demand demand{choice, total > held ? total - held : 0};
  if (choice.indices.empty()) return demand;
  std::set<std::string> named;
  std::size_t missing = 0;
  for (const std::string& name : choice.indices) {
    const auto is_it = [&](const GpuStatus& gpu) { return is_named(gpu, name); };
    const auto found = std::ranges::find_if(node.gpus, is_it);
    if (found == node.gpus.end() && !node.gpus.empty())
      throw Failure{fail(Fault::kRefused, "{} has no GPU {}: `gpuyard gpus` lists them", node.node, quote(name))};
    const bool is_new = named.insert(found == node.gpus.end() ? name : found->uuid).second;
    if (is_new && std::ranges::none_of(node.gpus, [&](const GpuStatus& gpu) { return is_it(gpu) && is_held(gpu); }))
      ++missing;
  }
  if (demand.gpus > missing) {
    throw Failure{fail(Fault::kInvalid, "--index names {}, but {} are wanted: name them all, as in --index 0,1",
                       counted(named.size(), "GPU"), total)};
  }
  if (total == 0 || total >= named.size()) demand.gpus = missing;
  return demand;
}

std::vector<std::string> notes_on(const NodeStatus& node, const Placement& placement, Uid owner) {
  std::vector<std::string> notes;
  for (const std::size_t at : placement.gpus) {
    const GpuStatus& gpu = node.gpus[at];
    const auto own = std::ranges::find(gpu.unbooked, owner, &UnbookedUse::uid);
    if (own == gpu.unbooked.end() || !own->pid) continue;
    notes.push_back(fmt::format("GPU {} already runs your process {} ({}), outside any booking",
                                gpu_label(gpu.index, gpu.mig_slot), raw(*own->pid), own->name.value_or("?")));
  }
  return notes;
}

}  // namespace

Bookings::Bookings(const EventLoop& loop, Accounts& accounts, Archive& archive, Environments& environments, Setup setup,
                   Services services)
    : loop_(loop),
      accounts_(accounts),
      archive_(archive),
      environments_(environments),
      setup_(std::move(setup)),
      services_(std::move(services)),
      waiting_room_(loop, archive, [this] { return services_.survey(services_.snapshot()).gpus; }) {}

std::optional<Quota> Bookings::quota_of(Uid user) {
  const Account& account = accounts_.of(user);
  return account.known ? std::optional{quota_for(setup_.limits, account.user, account.groups)} : std::nullopt;
}

Process Bookings::asking_process(const Caller& caller) {
  if (auto asker = read_process(caller.pid); asker && asker->uid == caller.uid) return std::move(*asker);
  throw Failure{fail(Fault::kRefused,
                     "the daemon cannot see your process: run it in the same PID namespace, and as a user whom /proc "
                     "shows others' processes")};
}

bool Bookings::stays_in_line(const Process& asker, const Terms& terms, const EventLoop::Task& again, const Done& done) {
  return terms.wait &&
         waiting_room_.hold(asker.id, again, [done](Waiting waiting) { done(Grant{.waiting = std::move(waiting)}); });
}

void Bookings::apply(const Application& application, const Admit& admit, const Done& done) {
  check_bounds(application.config, application.terms);
  check_fraction(application.config, application.environment,
                 application.gpus > 0 || !application.terms.indices.empty());
  const auto decision = decide(application);
  if (!decision) {
    // A holder may have died a moment ago.
    if (environments_.notice_lost_holders(services_.snapshot())) return loop_.after(10ms, application.again);
    return done(decision.error());
  }
  if (!*decision) {
    return waiting_room_.tell_place(application.asker.id,
                                    [done](Waiting waiting) { done(Grant{.waiting = std::move(waiting)}); });
  }
  const auto [environment, turn_away] = admit();
  const auto undo = [this, key = environment->job().key, before = environment->terms(), held = environment->held_gpus(),
                     turn_away = turn_away] {
    if (const auto found = environments_.all().find(key); found != environments_.all().end()) {
      Environment& changed = found->second;
      const Instant now = instant_now();
      for (const std::string& uuid : changed.held_gpus()) {
        if (std::ranges::count(held, uuid) == 0) changed.live().detach(uuid, now);
      }
      changed.terms() = before;
      changed.live().rebook(fraction_of(before.config), now);
      turn_away();
    }
    waiting_room_.look_again();
  };
  carry_out(*environment, application, **decision);
  std::vector<std::string> notes = (*decision)->notes;
  if (application.terms.time && own_uid() != kRoot && own_uid() != application.owner) {
    notes.emplace_back(
        "this daemon is not root's, so it cannot signal your processes: "
        "when --time is over, it only takes the booking back");
  }
  if (const Job& job = environment->job(); job.until && !environment->terms().deadline && !(*decision)->more.empty())
    notes.push_back(fmt::format("your quota allows this booking until {}", local_time_text(*job.until)));
  acknowledge(*environment, std::move(notes), undo, done);
}

Asker Bookings::asker_for(const Application& application, const Demand& demand) {
  const Account& account = accounts_.of(application.owner);
  Asker asker{.uid = application.owner,
              .user = account.user,
              .quota = quota_for(setup_.limits, account.user, account.groups),
              .may_crowd_others = setup_.limits.over_subscribe};
  if (const Environment* known = application.environment) {
    asker.job_id = known->job().id;
    asker.slurm_job = known->job().slurm_job;
  }
  if (asker.slurm_job.empty()) {
    auto around = services_.slurm_job_around(application.asker.id.pid);
    if (around || demand.gpus > 0 || !demand.indices.empty()) asker.slurm_job = std::move(around).or_throw();
  }
  return asker;
}

Result<std::optional<Bookings::Decision>> Bookings::decide(const Application& application) {
  const Terms& terms = application.terms;
  const Environment* const known = application.environment;
  const Asker asker = asker_for(application, {terms, application.gpus});
  const std::optional<Bytes> fraction = fraction_of(application.config);
  const bool holds_any = known != nullptr && !known->held_gpus().empty();
  Decision decision{.slurm_job = asker.slurm_job};
  if (!holds_any && application.gpus == 0 && terms.indices.empty()) return std::optional{decision};

  const Snapshot snapshot = services_.snapshot();
  NodeStatus node = services_.survey(snapshot);
  Demand demand = demand_for(node, terms, application.gpus, asker.job_id);
  demand.fraction = fraction;
  if (known != nullptr && known->terms().among) demand.among = known->terms().among;
  if (!asker.slurm_job.empty()) {
    demand.among.emplace();
    for (const GpuStatus& gpu : node.gpus) {
      if (std::ranges::count(gpu.bookings, asker.slurm_job, &Booking::job_id) > 0) demand.among->push_back(gpu.uuid);
    }
  }
  const Duration so_far = known == nullptr ? 0s : known->booked_for(snapshot.now).value_or(0s);
  std::optional<Duration> time = terms.time;
  // A --time that was given with no GPU meets the quota when the first is booked.
  if (!time && known != nullptr && !holds_any) time = known->status(snapshot.now).time_left;
  if (time && asker.quota.max_time && so_far + *time > *asker.quota.max_time) {
    return fail(Fault::kRefused, "cannot book for {}: your quota allows a booking of at most {}. Ask for less time.",
                duration_text(so_far + *time), duration_text(*asker.quota.max_time));
  }

  std::vector<GpuStatus> gpus = node.gpus;
  // From here on, `node` only serves to explain.
  if (!setup_.privacy.shows_all_to(asker.user, asker.uid)) hide_others(node, asker.user);
  const bool resizes = holds_any && fraction != fraction_of(known->terms().config);
  const bool lines_up = terms.wait && demand.gpus > 0 && !resizes;
  const std::set<std::size_t> kept = lines_up ? std::set<std::size_t>{} : waiting_room_.serve_first(gpus);
  if (resizes) {
    if (const Placement resized = rebook(gpus, fraction, asker, kept); resized.obstacle != Obstacle::kNone)
      return refusal(node, {{}, known->held_gpus().size(), fraction}, {Obstacle::kNever, {}, resized.reason});
  }
  const Placement placement =
      lines_up
          ? waiting_room_
                .try_turn({application.asker.id, asker, demand, valid_utf8(application.name, kLongestName), node.time},
                          gpus)
                .or_throw()
          : place(gpus, demand, asker, kept);
  if (placement.obstacle != Obstacle::kNone) {
    if (lines_up && placement.obstacle != Obstacle::kNever) return std::optional<Decision>{};
    return refusal(node, demand, placement);
  }
  for (const std::size_t at : placement.gpus) decision.more.push_back(snapshot.driver->gpus[at]);
  decision.simulated = snapshot.driver->simulated;
  decision.notes = notes_on(node, placement, application.owner);
  return std::optional{std::move(decision)};
}

Environment& Bookings::create(const Application& application, std::string eid, Pid first_process,
                              std::string_view command) {
  const auto is_owners = [&](const auto& entry) { return entry.second.job().uid == application.owner; };
  if (std::ranges::count_if(environments_.all(), is_owners) >= kMostEnvironmentsOfAUser) {
    throw Failure{
        fail(Fault::kRefused, "you have {} environments, which is the most: end some first", kMostEnvironmentsOfAUser)};
  }
  // What an earlier activation of the same shell left running gives up the name.
  if (Environment* earlier = environments_.with_eid(application.owner, eid)) earlier->terms().eid = earlier->job().id;
  const Account& account = accounts_.of(application.owner);
  Environment& environment = environments_.start({.key = services_.new_key(),
                                                  .cluster = setup_.node,
                                                  .id = fmt::format("e{}", ++setup_.last_id),
                                                  .node = setup_.node,
                                                  .name = valid_utf8(application.name, kLongestName),
                                                  .command = valid_utf8(command, kLongestCommand),
                                                  .uid = application.owner,
                                                  .user = account.user,
                                                  .partition = account.group,
                                                  .start = wall_now(),
                                                  .allowance = read_allowance(first_process)},
                                                 instant_now());
  environment.terms().eid = std::move(eid);
  environment.terms().among = application.terms.among;
  return environment;
}

void Bookings::carry_out(Environment& environment, const Application& application, const Decision& decision) {
  const Instant now = instant_now();
  const std::optional<Bytes> fraction = fraction_of(application.config);
  LiveJob& live = environment.live();
  EnvironmentTerms& terms = environment.terms();
  const std::optional<std::string> name = application.config.name.has_value()
                                              ? std::optional{valid_utf8(*application.config.name, kLongestName)}
                                              : std::nullopt;
  if (name != terms.config.name) live.job().name = name.value_or("");
  terms.config = application.config;
  terms.config.name = name;
  live.job().slurm_job = decision.slurm_job;
  live.rebook(fraction, now);
  for (const Gpu& gpu : decision.more) {
    live.attach(gpu, decision.simulated, fraction, now);
    // On an over-subscribed card, the device's readings are no longer one job's.
    for (auto& [key, other] : environments_.all()) {
      if (&other == &environment || !other.live().holds(gpu.identity.uuid)) continue;
      other.live().share(gpu.identity.uuid);
      live.share(gpu.identity.uuid);
    }
  }
  if (application.terms.time) terms.deadline = live.time_at(now) + *application.terms.time;
  environment.settle_end(now, quota_of(application.owner).value_or(Quota{}).max_time);
}

void Bookings::acknowledge(Environment& environment, std::vector<std::string> notes, EventLoop::Task undo,
                           const Done& done) {
  Grant grant = grant_of(environment);
  grant.notes = std::move(notes);
  archive_.submit(
      [update = environment.take_update(), last = setup_.last_id](History& history) mutable {
        history.jobs().stage(std::move(update));
        history.settings().stage(kLastIdSetting, std::to_string(last));
        history.commit();
        return "";
      },
      [grant = std::move(grant), undo = std::move(undo), done](const Result<std::string>& saved) {
        if (saved) return done(grant);
        undo();
        done(saved.error());
      });
}

Grant Bookings::grant_of(const Environment& environment) {
  const Job& job = environment.job();
  const EnvironmentTerms& terms = environment.terms();
  const Snapshot snapshot = services_.snapshot();
  Grant grant{.id = job.id,
              .url = setup_.links.job(job),
              .variables = setup_.job_variables,
              .defaults = framework_defaults(job.gpus),
              .environment = environment.status(snapshot.now)};
  std::vector<std::string> uuids;
  for (const Attachment& gpu : grant.environment->gpus) uuids.push_back(gpu.uuid);
  // A caller that is kept to some GPUs may number them differently from us.
  const bool numbered_alike = !terms.among || terms.among->size() >= snapshot.driver->gpus.size();
  const auto set = [&](const char* name, const std::optional<std::string>& value) {
    (value ? grant.variables : grant.unset).push_back(value ? fmt::format("{}={}", name, *value) : name);
  };
  set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  set("CUDA_VISIBLE_DEVICES", visible_devices(numbered_alike ? snapshot.driver->gpus : std::span<const Gpu>{}, uuids));
  set(kJobVariable, job.id);
  set("GENV_ENVIRONMENT_ID", terms.eid);
  set("GENV_ENVIRONMENT_NAME", terms.config.name);
  set("GENV_GPUS", terms.config.gpus ? std::optional{std::to_string(*terms.config.gpus)} : std::nullopt);
  set("GENV_GPU_MEMORY", terms.config.gpu_memory);
  return grant;
}

}  // namespace gpuyard
