#include "node/submissions/starters.h"

#include "base/text.h"

namespace gpuyard {
namespace {

// Several, so that a user gets their share when a large job frees many GPUs at once.
constexpr std::size_t kMostStartersAlike = 4;
constexpr std::size_t kStartersBeforeOneOfAKind = 8;
constexpr std::size_t kMostStartersOfARunner = 40;
constexpr Duration kLongestRunnerHold = 4s;
constexpr std::size_t kMostRowsOfAUser = 100;

/// Jobs that ask for the same keep their order. One that asks for something else may be able to start before them.
bool ask_alike(const BookRequest& one, const BookRequest& other) {
  return std::tie(one.gpus, one.gpu_memory, one.time) == std::tie(other.gpus, other.gpu_memory, other.time) &&
         static_cast<const GpuChoice&>(one) == static_cast<const GpuChoice&>(other);
}

}  // namespace

void Starters::ask_next(const Caller& caller, const NextJobRequest& request, Reply reply) {
  const RunnerKey runner{caller.uid, request.runner};
  environments_.set_apart(caller.pid);
  if (has_full_disk(runner)) full_disks_.erase(caller.uid);
  if (request.disk_is_full) full_disks_[caller.uid] = request.runner;
  const std::optional<std::string> next = next_to_start(runner);
  if (request.seen != version_for(next)) return reply(answer(runner, next));
  // It is that of an earlier process, which has gone.
  if (const auto earlier = parked_.extract(runner)) earlier.mapped().reply(answer(runner, next));
  parked_[runner] = {request.seen, host_.now(), std::move(reply)};
}

bool Starters::has_full_disk(const RunnerKey& runner) const {
  const auto found = full_disks_.find(runner.first);
  return found != full_disks_.end() && found->second == runner.second;
}

void Starters::admit(const Caller& starter, const std::string& id, const std::string& token) {
  const auto process = host_.processes()->process(starter.pid);
  const Submission* submission = submissions_.find(id);
  if (!process || submission == nullptr || submission->uid != starter.uid || submission->request.token != token) return;
  Starter& known = starters_.try_emplace(id, Starter{process->id}).first->second;
  if (known.process != process->id && host_.processes()->is_alive(known.process))
    throw Failure{fail(Fault::kNotFound, "another process is waiting to start job {}", id)};
  known.process = process->id;
  environments_.set_apart(starter.pid);
}

void Starters::catch_up() {
  std::set<ProcessId> waiters;
  if (!starters_.empty()) {
    for (const Waiter& waiter : waiting_room_.waiters()) waiters.insert(waiter.process);
  }
  for (auto entry = starters_.begin(); entry != starters_.end();) {
    auto& [id, starter] = *entry;
    starter.is_in_queue = waiters.contains(starter.process);
    const bool still_waits = submissions_.find(id) != nullptr;
    if (!still_waits && starter.is_in_queue) waiting_room_.leave(starter.process.pid, false);
    const bool stays = still_waits && (starter.is_in_queue || host_.processes()->is_alive(starter.process));
    entry = stays ? std::next(entry) : starters_.erase(entry);
  }
  for (auto entry = parked_.begin(); entry != parked_.end();) {
    const auto& [runner, parked] = *entry;
    const std::optional<std::string> next = next_to_start(runner);
    const bool is_due = parked.seen != version_for(next) || host_.now() - parked.since >= kLongestRunnerHold;
    if (is_due) parked.reply(answer(runner, next));
    entry = is_due ? parked_.erase(entry) : std::next(entry);
  }
}

/// The first job without a place in the queue. The next is named only once that has one, so they join in order.
std::optional<std::string> Starters::next_to_start(const RunnerKey& runner) const {
  if (is_near_a_limit(runner.first)) return std::nullopt;
  std::vector<const BookRequest*> ahead;
  for (const auto& [number, submission] : submissions_.all()) {
    const SubmitRequest& request = submission.request;
    if (submission.uid != runner.first || request.runner != runner.second || !request.after.empty()) continue;
    std::size_t wanted = submission.waiting();
    if (request.most_at_once)
      wanted = std::min(
          wanted, *request.most_at_once - std::min<std::size_t>(*request.most_at_once, running_tasks(submission)));
    const auto is_alike = [&](const BookRequest* other) { return ask_alike(request, *other); };
    for (std::size_t place = 0; place < wanted; ++place) {
      if (ahead.size() >= kMostStartersOfARunner) return std::nullopt;
      const std::size_t most_alike = ahead.size() < kStartersBeforeOneOfAKind ? kMostStartersAlike : 1;
      if (std::cmp_greater_equal(std::ranges::count_if(ahead, is_alike), most_alike)) break;
      if (std::string id = submission.waiting_id(place); !is_in_queue(id)) return id;
      ahead.push_back(&request);
    }
  }
  return std::nullopt;
}

/// Past it, a starter would be refused, which fails its job.
bool Starters::is_near_a_limit(Uid user) const {
  constexpr auto kMargin = static_cast<std::ptrdiff_t>(2 * kMostStartersOfARunner);
  const auto environments =
      std::ranges::count_if(environments_.all(), [&](const auto& entry) { return entry.second.job().uid == user; });
  const auto waiters =
      std::ranges::count_if(waiting_room_.waiters(), [&](const Waiter& waiter) { return waiter.asker.uid == user; });
  return environments + kMargin > kMostEnvironmentsOfAUser || waiters + kMargin > kMostWaitersOfAUser;
}

bool Starters::is_in_queue(const std::string& id) const {
  const auto starter = starters_.find(id);
  return starter != starters_.end() && starter->second.is_in_queue;
}

std::size_t Starters::running_tasks(const Submission& array) const {
  return static_cast<std::size_t>(std::ranges::count_if(environments_.all(), [&](const auto& entry) {
    const Job& job = entry.second.job();
    return job.array && job.array->job == array.number;
  }));
}

std::size_t Starters::in_queue(const Submission& submission) const {
  const std::string whole = submission.id();
  return static_cast<std::size_t>(std::ranges::count_if(
      starters_, [&](const auto& entry) { return entry.second.is_in_queue && is_covered_by(entry.first, whole); }));
}

std::string Starters::version_for(const std::optional<std::string>& next) const {
  return fmt::format("{} {} {}", raw(host_.facts().pid), submissions_.changes(), next.value_or(""));
}

NextJob Starters::answer(const RunnerKey& runner, const std::optional<std::string>& next) const {
  NextJob reply{.version = version_for(next), .id = next};
  if (next) reply.token = submissions_.find(*next)->request.token;
  std::set<std::string> unfinished;
  for (const auto& [number, submission] : submissions_.all()) {
    if (submission.uid != runner.first) continue;
    if (submission.request.runner == runner.second) reply.waiting += submission.waiting();
    unfinished.insert(submission.id());
  }
  for (const auto& [key, environment] : environments_.all()) {
    if (environment.job().uid == runner.first) unfinished.insert(whole_id(environment.job().id));
  }
  reply.unfinished.assign(unfinished.begin(), unfinished.end());
  return reply;
}

std::optional<std::string> Starters::job_of(Pid waiter) const {
  const auto found = std::ranges::find(starters_, waiter, [](const auto& entry) { return entry.second.process.pid; });
  return found == starters_.end() ? std::nullopt : std::optional{found->first};
}

bool Starters::is_there(const RunnerKey& runner) const {
  const auto is_its_starter = [&](const auto& entry) {
    const Submission* submission = submissions_.find(entry.first);
    return submission != nullptr && runner_of(*submission) == runner;
  };
  return parked_.contains(runner) || std::ranges::any_of(starters_, is_its_starter);
}

std::string Starters::reason_to_wait(const Submission& submission) const {
  const SubmitRequest& request = submission.request;
  if (!request.after.empty()) return fmt::format("it starts when {} has succeeded", join(request.after, " and "));
  if (request.most_at_once && running_tasks(submission) + in_queue(submission) >= *request.most_at_once)
    return fmt::format("its array runs at most {} at a time", *request.most_at_once);
  if (has_full_disk(runner_of(submission))) return "the disk that has its owner's logs is full: make room there";
  if (request.gpus > 0 && host_.driver().has_started() && host_.driver().gpus.empty()) return "the driver lists no GPU";
  // A new runner takes a moment to ask.
  if (is_there(runner_of(submission)) || host_.date() - submission.time < kLongestRunnerHold)
    return "its owner's earlier jobs are ahead";
  return "it can start once its owner runs any gpuyard command on this machine";
}

void Starters::complete(std::vector<QueueEntry>& queue, std::vector<WaitingRow>& rows) const {
  for (QueueEntry& entry : queue) {
    entry.id = job_of(entry.pid);
    if (const Submission* submission = entry.id ? submissions_.find(*entry.id) : nullptr)
      entry.since = submission->time;
  }
  struct Listed {
    std::size_t count = 0;
    std::size_t last = 0;
  };
  std::map<Uid, Listed> listed;
  for (const auto& [number, submission] : submissions_.all()) {
    const SubmitRequest& request = submission.request;
    const std::size_t left = submission.waiting() - std::min(submission.waiting(), in_queue(submission));
    if (left == 0) continue;
    Listed& own = listed[submission.uid];
    if (own.count > kMostRowsOfAUser) {
      QueueEntry& rest = queue[own.last];
      rest.tasks += left;
      rows[own.last].count += left;
      rest.reason = "this and its owner's later jobs: `gpuyard jobs --state waiting` lists them";
      continue;
    }
    own = {own.count + 1, queue.size()};
    const std::optional<Bytes> fraction = EnvironmentConfig{.gpu_memory = request.gpu_memory}.fraction();
    rows.push_back({.uid = submission.uid,
                    .name = request.name,
                    .demand = {static_cast<const GpuChoice&>(request), request.gpus, fraction, true},
                    .time = request.time,
                    .count = left,
                    .cannot_tell = !request.after.empty() || request.most_at_once || !is_there(runner_of(submission)) ||
                                   has_full_disk(runner_of(submission)),
                    .quota = users_.assumed_quota_of(submission.uid)});
    queue.push_back({.place = queue.size() + 1,
                     .uid = submission.uid,
                     .user = users_.account_of(submission.uid).user,
                     .name = request.name,
                     .gpus = request.gpus,
                     .fraction = fraction,
                     .since = submission.time,
                     .reason = reason_to_wait(submission),
                     .id = submission.id(),
                     .tasks = left,
                     .time = request.time});
  }
}

}  // namespace gpuyard
