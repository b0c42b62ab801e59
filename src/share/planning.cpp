#include "share/planning.h"

#include "base/text.h"
#include "model/privacy.h"
#include "share/refusal.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestSetting = 64;
constexpr std::size_t kMostNamedGpus = 256;
constexpr Duration kLongestTime = 24h * 3650;

[[noreturn]] void refuse_long_names() {
  throw Failure{fail(Fault::kInvalid, "a size, a type or a GPU's name may have at most {} bytes, and {} may be named",
                     kLongestSetting, kMostNamedGpus)};
}

void check_bounds(const Application& application) {
  if (application.config.gpu_memory.value_or("").size() > kLongestSetting) refuse_long_names();
  check_choice(application.choice);
  if (application.time && (*application.time <= 0s || *application.time > kLongestTime))
    throw Failure{fail(Fault::kInvalid, "--time must be above 0 and under ten years: write one such as 8h")};
}

/// Genv lets an environment that has no GPU be configured with any size, so there only a forgotten unit is refused.
void check_fraction(const EnvironmentConfig& config, const std::optional<EnvironmentStatus>& known, bool books) {
  if (!config.gpu_memory) return;
  const bool is_new = !known || known->config.gpu_memory != config.gpu_memory;
  const bool resizes = is_new && known && !known->gpus.empty();
  const bool lacks_unit = to_number<double>(trim(*config.gpu_memory)).has_value();
  if (books || resizes || (is_new && lacks_unit)) parse_gpu_memory(*config.gpu_memory).or_throw();
}

/// What must be added to an environment for it to have `total` GPUs in all, of the named ones if any are. A total of 0
/// asks for all of those.
Demand demand_for(const NodeStatus& node, const GpuChoice& choice, std::size_t total,
                  std::span<const std::string> held_uuids) {
  const auto is_held = [&](const GpuStatus& gpu) { return std::ranges::count(held_uuids, gpu.uuid) > 0; };
  const std::size_t held = held_uuids.size();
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

/// Leaves in the demand the GPUs that the asker may have at all.
void restrict_choice(const BookingScene& scene, Demand& demand) {
  const std::vector<GpuStatus>& gpus = scene.node.gpus;
  if (scene.environment) {
    if (scene.environment->among) demand.among = scene.environment->among;
    demand.visible = scene.environment->visible;
  }
  // An inherited list guides gpuyard's choice. With --index, the user has chosen.
  const auto is_visible = [&](const GpuStatus& gpu) { return named_by_any(gpu, demand.visible); };
  if (!demand.indices.empty() || std::ranges::none_of(gpus, is_visible)) demand.visible.clear();
  if (scene.asker.slurm_job.empty()) return;
  demand.visible.clear();
  demand.among.emplace();
  for (const GpuStatus& gpu : gpus) {
    if (std::ranges::count(gpu.bookings, scene.asker.slurm_job, &Booking::job_id) > 0)
      demand.among->push_back(gpu.uuid);
  }
}

Result<> check_time(const BookingScene& scene, std::optional<Duration> time) {
  const std::optional<EnvironmentStatus>& known = scene.environment;
  const Duration so_far = known ? known->booked_for.value_or(0s) : 0s;
  // A --time that was given with no GPU meets the quota when the first is booked.
  if (!time && known && known->gpus.empty()) time = known->time_left;
  const std::optional<Duration> longest = scene.asker.quota.max_time;
  if (!time || !longest || so_far + *time <= *longest) return {};
  return fail(Fault::kRefused, "cannot book for {}: your quota allows a booking of at most {}. Ask for less time.",
              duration_text(so_far + *time), duration_text(*longest));
}

/// Takes the highest GPUs beyond `total` out of the scene, and returns their UUIDs.
std::vector<std::string> give_up_beyond(std::size_t total, BookingScene& scene) {
  std::vector<std::string>& held = scene.asker.held;
  if (total >= held.size()) return {};
  std::vector<std::string> dropped{held.begin() + static_cast<std::ptrdiff_t>(total), held.end()};
  held.resize(total);
  for (GpuStatus& gpu : scene.node.gpus) {
    if (std::ranges::count(dropped, gpu.uuid) == 0) continue;
    std::erase_if(gpu.bookings, [&](const Booking& booking) { return booking.job_id == scene.asker.job_id; });
  }
  return dropped;
}

Placement resize(const BookingScene& scene, std::vector<GpuStatus>& gpus, std::optional<Bytes> fraction,
                 const KeptGpus& kept) {
  for (const Attachment& gpu : scene.environment->gpus) {
    if (gpu.lent == Bytes{}) continue;
    return {Obstacle::kNever,
            {},
            fmt::format("a `run` inside job {} is using GPU {}", scene.environment->id,
                        gpu_label(gpu.index, gpu.mig_slot))};
  }
  // The job is on its GPUs already, so a reservation that has yet to begin loses nothing more by this.
  Access access = access_for(gpus, scene.schedule, kept, scene.asker.uid, kNoEnd);
  access.reserved = access_for(gpus, scene.schedule, {}, scene.asker.uid, scene.schedule.now + 1s).reserved;
  Placement placement = rebook(gpus, fraction, scene.asker, access);
  if (placement.obstacle == Obstacle::kReserved) placement.reason = "the rest of your GPU is reserved for another user";
  return placement;
}

/// The node as a refusal shows it.
NodeStatus explained(const BookingScene& scene) {
  NodeStatus node = scene.node;
  show_what_is_kept(node, scene.queue.waiters(), scene.schedule);
  if (scene.hides_others) hide_others(node, scene.asker.user);
  return node;
}

/// For how long the GPUs would be held at most.
std::optional<Duration> time_limit_of(const BookingScene& scene, const Application& application) {
  if (application.time || !scene.environment || !scene.environment->time_left) return application.time;
  return std::max<Duration>(*scene.environment->time_left, 1s);
}

Error refuse_later_end(const EnvironmentStatus& environment, const std::string& cause, WallTime latest, WallTime now) {
  const Duration spare = latest - now - environment.time_left.value_or(0s);
  return fail(
      Fault::kRefused, "job {} cannot have that much more time: {}. {}", environment.id, cause,
      spare >= 1min ? fmt::format("It can have {}m more.", spare / 1min) : "Save its work, and start it again later.");
}

void add_placement(const BookingScene& scene, const Placement& placement, BookingChange& change) {
  for (const std::size_t at : placement.gpus)
    change.attach.push_back({scene.node.gpus[at].uuid, std::ranges::count(placement.borrowed, at) > 0});
  change.notes = notes_on(scene.node, placement, scene.asker.uid);
  change.goes_ahead = placement.goes_ahead;
  if (!placement.fraction || change.config->gpu_memory) return;
  change.config->gpu_memory = scene.asker.lender.gpu_memory;
  change.notes.push_back(fmt::format("this runs in the {} that job {} has booked", asked_size_text(*placement.fraction),
                                     scene.asker.lender.job_id));
}

}  // namespace

void check_choice(const GpuChoice& choice) {
  const auto is_long = [](const std::string& text) { return text.size() > kLongestSetting; };
  const std::vector<std::string> among = choice.among.value_or(std::vector<std::string>{});
  if (is_long(choice.gpu_type.value_or("")) || std::ranges::any_of(choice.indices, is_long) ||
      std::ranges::any_of(among, is_long) || std::ranges::any_of(choice.visible, is_long) ||
      std::max({choice.indices.size(), among.size(), choice.visible.size()}) > kMostNamedGpus)
    refuse_long_names();
}

Result<> check_later_end(const BookingScene& scene, WallTime end) {
  const WallTime now = scene.schedule.now;
  if (!scene.environment || !scene.environment->time_left || end <= now + *scene.environment->time_left) return {};
  const EnvironmentStatus& environment = *scene.environment;
  std::vector<GpuStatus> gpus = scene.node.gpus;
  const KeptGpus kept = environment.went_ahead ? plan(scene.queue.waiters(), gpus, scene.schedule).kept : KeptGpus{};
  WallTime latest = end;
  std::string cause;
  for (const Attachment& held : environment.gpus) {
    const std::string label = gpu_label(held.index, held.mig_slot);
    if (const Reservation* next = reservation_in_the_way(scene.schedule, held.uuid, environment.uid, latest)) {
      latest = next->from;
      cause = fmt::format("GPU {} is reserved from {}", label, local_time_text(next->from));
    }
    const auto keep =
        kept.find(static_cast<std::size_t>(std::ranges::find(gpus, held.uuid, &GpuStatus::uuid) - gpus.begin()));
    const auto was_passed = [&](const Waiter& waiter) { return waiter.present && waiter.since <= held.since; };
    if (keep == kept.end() || keep->second.open_until >= latest ||
        std::ranges::none_of(scene.queue.waiters(), was_passed))
      continue;
    latest = keep->second.open_until.value_or(now);
    cause = fmt::format("it went ahead of the queue, which waits for GPU {}", label);
  }
  if (cause.empty()) return {};
  return refuse_later_end(environment, cause, latest, now);
}

Result<BookingPlan> plan_booking(BookingScene scene, const Application& application) {
  const Asker& asker = scene.asker;
  const bool books = application.gpus > 0 || !application.choice.indices.empty();
  check_bounds(application);
  check_fraction(application.config, scene.environment, books);
  const std::optional<Bytes> fraction = application.config.fraction();
  BookingChange change{
      .job_id = asker.job_id, .config = application.config, .slurm_job = asker.slurm_job, .time = application.time};
  if (application.shrink) change.detach = give_up_beyond(application.gpus, scene);
  if (asker.held.empty() && !books) return BookingPlan{std::move(change)};

  Demand demand = demand_for(scene.node, application.choice, application.gpus, asker.held);
  demand.fraction = fraction;
  restrict_choice(scene, demand);
  if (const auto allowed = check_time(scene, application.time); !allowed) return allowed.error();
  if (const auto allowed =
          application.time ? check_later_end(scene, scene.schedule.now + *application.time) : Result<>{};
      !allowed)
    return allowed.error();
  const bool resizes = !asker.held.empty() && fraction != scene.environment->config.fraction();
  demand.waits = application.wait && demand.gpus > 0 && !resizes;

  std::vector<GpuStatus> gpus = scene.node.gpus;
  const std::span<const Waiter> ahead =
      demand.waits ? scene.queue.ahead_of(application.process, asker.uid) : scene.queue.waiters();
  const KeptGpus kept = plan(scene.queue.waiters(), gpus, scene.schedule, ahead.size()).kept_from(asker);
  if (const Placement resized = resizes ? resize(scene, gpus, fraction, kept) : Placement{};
      resized.obstacle != Obstacle::kNone)
    return refusal(explained(scene), {{}, asker.held.size(), fraction}, {Obstacle::kNever, {}, resized.reason});
  const std::optional<Duration> time = time_limit_of(scene, application);
  const Placement placement = place_in_time(gpus, demand, asker, time, scene.schedule, kept);
  if (demand.waits && placement.must_wait()) return BookingPlan{Postponement{demand, placement.reason, time}};
  if (placement.obstacle != Obstacle::kNone) return refusal(explained(scene), demand, placement);
  add_placement(scene, placement, change);
  return BookingPlan{std::move(change)};
}

Result<BookingChange> plan_detachment(const NodeStatus& node, const EnvironmentStatus& environment,
                                      std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::none_of(node.gpus, [&](const GpuStatus& gpu) { return is_named(gpu, name); }))
      return fail(Fault::kNotFound, "{} has no GPU {}: `gpuyard gpus` lists them", node.node, quote(name));
  }
  BookingChange change{.job_id = environment.id};
  for (const Attachment& held : environment.gpus) {
    const auto gpu = std::ranges::find(node.gpus, held.uuid, &GpuStatus::uuid);
    const bool is_listed = gpu != node.gpus.end();
    if (!names.empty() && !(is_listed && named_by_any(*gpu, names))) continue;
    change.detach.push_back(held.uuid);
    if (!is_listed) continue;
    const auto left = std::ranges::find(gpu->processes, environment.id, &GpuUse::job_id);
    if (left == gpu->processes.end()) continue;
    change.notes.push_back(fmt::format("process {} ({}) is still on GPU {}, now without a booking",
                                       raw(left->process.pid), left->name, gpu_label(held.index, held.mig_slot)));
  }
  return change;
}

Result<BookingChange> plan_extension(const EnvironmentStatus& environment, WallTime until, WallTime now,
                                     const Quota& quota) {
  // A job's clock does not follow a step of the date.
  const Duration left = environment.time_left ? until - *environment.until + *environment.time_left : until - now;
  if (environment.booked_for && quota.max_time && *environment.booked_for + left > *quota.max_time) {
    return fail(Fault::kRefused, "job {} would be booked for {}, and the quota allows at most {}", environment.id,
                duration_text(*environment.booked_for + left), duration_text(*quota.max_time));
  }
  if (!environment.time_left)
    return fail(Fault::kInvalid, "job {} was booked without --time, so it has no end to move", environment.id);
  if (left <= 0s) return fail(Fault::kInvalid, "job {} would still be over its time: give it more", environment.id);
  return BookingChange{.job_id = environment.id, .deadline = until};
}

}  // namespace gpuyard
