#include "node/stacks/stack_watch.h"

#include "base/text.h"
#include "server/randomness.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostSamplers = 64;
constexpr double kSamplersAtFullPace = 4;
constexpr std::size_t kMostObservers = 8;
// Starting a sampler costs as much as many seconds of sampling, so it is kept for the next dip.
constexpr Duration kTimeToKeepASampler = 2min;
// A program that is not called Python seldom has one inside, so a short wait is not worth finding out.
constexpr Duration kTimeBeforeTryingAnyProgram = 10s;
constexpr Duration kBetweenLooksForAnObserver = 200ms;

/// The oldest of each role, up to what a sampler should hold open.
std::vector<CrewMember> chosen_crew(const LiveJob& live) {
  constexpr std::size_t kMostOfARole = 32;
  std::array<std::size_t, names(CrewMember::Role{}).size()> counts{};
  std::vector<CrewMember> crew;
  for (CrewMember member : live.crew()) {
    member.blocked_on_io = false;  // It would make each order differ from the last.
    if (counts.at(static_cast<std::size_t>(member.role))++ < kMostOfARole) crew.push_back(member);
  }
  std::ranges::stable_sort(crew, {}, &CrewMember::role);
  return crew;
}

void give_owner_key(Job& job) {
  if (job.owner_key.empty()) job.owner_key = random_secret();
}

void count_mount_wait(Job& job, const Mount& mount) {
  constexpr std::size_t kMostMounts = 8;
  auto known = std::ranges::find(job.mount_waits, mount, &MountWait::mount);
  if (known == job.mount_waits.end() && job.mount_waits.size() >= kMostMounts) return;
  if (known == job.mount_waits.end()) known = job.mount_waits.insert(known, {mount});
  if (++known->samples >= MountWait::kFewestThatTell) give_owner_key(job);
}

}  // namespace

LiveJob* StackWatch::find(JobKey job) const {
  const std::vector<LiveJob*> jobs = jobs_();
  const auto found = std::ranges::find(jobs, job, [](const LiveJob* live) { return live->job().key; });
  return found == jobs.end() ? nullptr : *found;
}

void StackWatch::collect() {
  if (samplers_ == 0) return;
  for (LiveJob* live : jobs_()) {
    if (const auto watched = watched_.find(live->job().key); watched != watched_.end()) collect(*live, watched->second);
  }
}

void StackWatch::collect(LiveJob& live, Watched& watched) {
  constexpr std::size_t kLongestProblem = 300;
  if (!watched.sampler) return;
  for (const StackReport& report : watched.sampler->take_reports()) {
    if (!report.problem.empty()) live.job().stacks_problem = valid_utf8(report.problem, kLongestProblem);
    if (report.stacks.empty()) continue;
    give_owner_key(live.job());
    live.add_stacks(report.stacks);
    for (auto& [number, observer] : watched.observers) observer.stacks.add_all(report.stacks);
  }
}

void StackWatch::steer() {
  const Instant now = host_.now();
  std::map<JobKey, Watched> ended = std::exchange(watched_, {});
  for (LiveJob* live : jobs_()) {
    const Job& job = live->job();
    if (auto known = ended.extract(job.key)) watched_.insert(std::move(known));
    if (job.gpus.empty() && !watched_.contains(job.key)) continue;
    Watched& watched = watched_[job.key];
    const double seconds = to_seconds(job.elapsed - std::exchange(watched.elapsed, job.elapsed));
    const bool is_wanted = watched.underuse.update(job, live->latest(), seconds, config_.thresholds);
    watched.wanted_since = is_wanted ? std::optional{watched.wanted_since.value_or(now)} : std::nullopt;
    if (is_wanted) look_for_mount(*live);
    order(*live, watched);
  }
  for (auto& [key, watched] : ended) {
    samplers_ -= watched.sampler ? 1 : 0;
    for (auto& [number, observer] : watched.observers) answer(observer, "it ended first");
  }
}

void StackWatch::order(LiveJob& live, Watched& watched) {
  const Instant now = host_.now();
  const bool is_urgent = !watched.observers.empty();
  const bool is_wanted = config_.samples_stacks && (is_urgent || watched.wanted_since);
  if (is_wanted) watched.last_wanted = now;
  if (watched.sampler && now - watched.last_wanted > kTimeToKeepASampler) {
    watched.sampler.reset();
    --samplers_;
  }
  if (!watched.sampler && !is_wanted) return;
  if (!watched.sampler && samplers_ >= kMostSamplers) {
    live.job().stacks_problem = fmt::format("{} other jobs on this node were being sampled", kMostSamplers);
    return;
  }
  if (!watched.sampler) {
    watched.sampler = host_.sample_stacks({live.job().uid, wrapper_of_(live.job())});
    ++samplers_;
  }
  watched.sampler->follow(
      {.crew = chosen_crew(live),
       .sampling = is_wanted,
       .urgent = is_urgent,
       .tries_any_program = is_urgent || now - watched.wanted_since.value_or(now) >= kTimeBeforeTryingAnyProgram,
       .interval = config_.interval,
       .gpu_load = rounded(watched.underuse.present_load() / 100, 1),
       .slowdown = std::ceil(static_cast<double>(samplers_) / kSamplersAtFullPace)});
}

/// The kernel waits for the thread to be off its core before it tells, so this is done off the loop.
void StackWatch::look_for_mount(const LiveJob& live) {
  std::vector<Pid> blocked;
  for (const CrewMember& member : live.crew()) {
    if (member.blocked_on_io) blocked.push_back(member.id.pid);
  }
  if (blocked.empty() || thread_.backlog() >= kMostSamplers) return;
  thread_.run([reader = host_.processes(),
               pid = blocked[mount_turn_++ % blocked.size()]] { return reader->blocking_mount(pid); },
              [this, job = live.job().key](const std::optional<Mount>& mount) {
                if (LiveJob* still_live = mount ? find(job) : nullptr) count_mount_wait(still_live->job(), *mount);
              });
}

void StackWatch::observe(LiveJob& live, Duration time, Done done) {
  if (!config_.samples_stacks)
    throw Failure{
        fail(Fault::kRefused, "this daemon reads no stacks: its configuration has `[stacks] enabled = false`")};
  Watched& watched = watched_[live.job().key];
  if (watched.observers.size() >= kMostObservers)
    throw Failure{fail(Fault::kRefused, "{} others are looking at job {}: try again when one is done", kMostObservers,
                       live.job().id)};
  // What was sampled before is not where the job is now.
  collect(live, watched);
  Observer& observer =
      watched.observers[++last_observer_] = {.job_id = live.job().id, .since = host_.now(), .done = std::move(done)};
  const WallTime from = live.time_at(host_.now());
  observer.stacks.begin_slice(from, from + time);
  keep_observing(live.job().key, last_observer_, host_.now() + time);
}

void StackWatch::answer(Observer& observer, std::string_view why_none) const {
  Profile stacks = bounded(observer.stacks.take());
  stacks.slices.front().to = stacks.slices.front().from + (host_.now() - observer.since);
  if (!stacks.slices.front().samples.empty()) return observer.done(std::move(stacks));
  observer.done(fail(Fault::kUnavailable, "there are no stacks of job {}: {}", observer.job_id, why_none));
}

void StackWatch::keep_observing(JobKey job, std::uint64_t number, Instant until) {
  const auto watched = watched_.find(job);
  LiveJob* live = find(job);
  // The next sample answers for a job that has ended.
  if (watched == watched_.end() || live == nullptr) return;
  collect(*live, watched->second);
  if (host_.now() < until) {
    host_.loop().at(std::min(until, host_.now() + kBetweenLooksForAnObserver),
                    [=, this] { keep_observing(job, number, until); });
  } else if (auto observer = watched->second.observers.extract(number)) {
    const std::string& problem = live->job().stacks_problem;
    answer(observer.mapped(), problem.empty()
                                  ? "none of its processes runs Python. `gpuyard export` has the states of its threads"
                                  : problem);
  }
  order(*live, watched->second);
}

}  // namespace gpuyard
