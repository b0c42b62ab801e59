#include "node/submissions/submissions.h"

#include "base/text.h"
#include "history/submitted_jobs.h"
#include "node/booking/booking_commit.h"

namespace gpuyard {

// These names are stored.
static void describe(Json& json, Submission& submission) {
  json("number", submission.number);
  json("uid", submission.uid);
  json("time", submission.time);
  json("request", submission.request);
}

namespace {

std::string submission_setting(std::int64_t number) { return fmt::format("{}/{}", kSubmissionsFolder, number); }

bool has_failed_task(const Progress& progress) {
  return std::ranges::any_of(progress.tasks, [](const TaskGroup& group) { return group.state > JobState::kSucceeded; });
}

/// `waiting` is what the daemon still has on record for that id.
Progress read_progress(History& history, Uid caller, const std::string& id, const std::optional<Submission>& waiting) {
  const std::optional<StoredJobs> stored = find_stored(history, id);
  Progress progress{.id = id};
  if (stored) {
    progress = {id, stored->first.uid, stored->first.state()};
    if (stored->first.submitted) progress.token = stored->first.submitted->token;
  } else if (waiting) {
    progress = {id, waiting->uid, JobState::kWaiting, waiting->request.token};
  }
  if ((!stored && !waiting) || (progress.uid != caller && caller != kRoot)) throw Failure{not_a_job_of_yours(id)};
  if (stored && stored->first.kind == JobKind::kSlurm)
    throw Failure{fail(Fault::kInvalid, "job {} is Slurm's, so ask Slurm: see `sbatch --wait` and `scontrol show job`",
                       printable(id))};
  if (id != whole_id(id)) return progress;
  progress.tasks = group_tasks(stored.value_or(StoredJobs{}).tasks, waiting ? waiting->request.tasks : TaskNumbers{});
  if (!progress.tasks.empty()) progress.state = state_of_array(progress.tasks);
  return progress;
}

}  // namespace

Error not_a_job_of_yours(std::string_view id) {
  return fail(Fault::kNotFound,
              "there is no job {} of yours on this machine: `gpuyard jobs` and `gpuyard queue` list them", quote(id));
}

std::vector<Submission> Submissions::read(History& history) {
  std::vector<Submission> found;
  for (const std::string& text : history.settings().in_folder(kSubmissionsFolder)) {
    auto submission = from_json<Submission>(text);
    if (const auto stored = find_stored(history, submission.id())) {
      std::set<std::uint32_t> begun;
      for (const auto& [task, state] : stored->tasks) begun.insert(task);
      std::erase_if(submission.request.tasks, [&](std::uint32_t task) { return begun.contains(task); });
      if (submission.request.tasks.empty()) {
        history.settings().stage(submission_setting(submission.number), std::nullopt);
        continue;
      }
    }
    found.push_back(std::move(submission));
  }
  return found;
}

Submissions::Submissions(const Host& host, const Users& users, const Environments& environments, JobKeeper& keeper,
                         std::vector<Submission> saved, EventLoop::Task wake)
    : host_(host), users_(users), environments_(environments), keeper_(keeper), wake_(std::move(wake)) {
  for (Submission& submission : saved) {
    for (const std::string& id : submission.request.after)
      awaited_by_.emplace(*to_check_.insert(id).first, submission.number);
    const std::int64_t number = submission.number;
    waiting_.emplace(number, std::move(submission));
  }
  keeper_.when_job_ends([this](const Job& job) { notice_end(job.id, job.state()); });
}

void Submissions::add(const Submission& submission, std::function<void(Result<std::int64_t>)> done) {
  const std::string token = submission.request.token;
  std::size_t count = submission.waiting();
  for (const auto& [number, other] : waiting_) {
    if (other.uid != submission.uid) continue;
    if (other.request.token == token) return done(number);
    count += other.waiting();
  }
  if (being_saved_.contains(token)) return done(fail(Fault::kPending, "the job is being saved: ask again in a moment"));
  for (const auto& [other, jobs] : being_saved_) count += jobs.first == submission.uid ? jobs.second : 0;
  if (count > kMostWaitingJobs) {
    return done(fail(Fault::kRefused,
                     "you would have {} jobs waiting, and the limit is {}: cancel some, or submit later", count,
                     kMostWaitingJobs));
  }
  std::vector<std::pair<std::string, std::optional<Submission>>> awaited;
  awaited.reserve(submission.request.after.size());
  for (const std::string& id : submission.request.after)
    awaited.emplace_back(id, find(id) != nullptr ? std::optional{*find(id)} : std::nullopt);
  being_saved_[token] = {submission.uid, submission.waiting()};
  const auto save = [submission, awaited](History& history) {
    for (const auto& [id, waiting] : awaited) {
      const Progress progress = read_progress(history, submission.uid, id, waiting);
      if (progress.state <= JobState::kSucceeded && !has_failed_task(progress)) continue;
      throw Failure{fail(Fault::kRefused,
                         "job {0} has not succeeded, so this could never start: `gpuyard rerun {0}` tries it again",
                         id)};
    }
    HistorySettings& settings = history.settings();
    settings.stage(BookingCommit::kLastIdSetting, std::to_string(submission.number));
    settings.stage(submission_setting(submission.number), to_json(submission, Json::Times::kExact));
    const auto saved = outcome_of([&] { history.commit(); });
    if (!saved) settings.stage(submission_setting(submission.number), std::nullopt);
    if (!saved) throw Failure{saved.error()};
    note_last_submitted(history, submission.uid, submission.id(), submission.time);
    (void)outcome_of([&] { history.commit(History::Outlasting::kTheDaemon); });
  };
  keeper_.archive().submit(save, [this, submission, done = std::move(done)](const Result<>& saved) {
    being_saved_.erase(submission.request.token);
    if (!saved) return done(saved.error());
    for (const std::string& id : submission.request.after)
      awaited_by_.emplace(*to_check_.insert(id).first, submission.number);
    waiting_.emplace(submission.number, submission);
    ++changes_;
    wake_();
    done(submission.number);
  });
}

const Submission* Submissions::find(std::string_view id) const {
  const auto parsed = parse_submitted_id(id);
  if (!parsed) return nullptr;
  const auto found = waiting_.find(parsed->number);
  if (found == waiting_.end()) return nullptr;
  return !parsed->task || std::ranges::binary_search(found->second.request.tasks, *parsed->task) ? &found->second
                                                                                                 : nullptr;
}

SubmittedFacts Submissions::release_for(Uid user, const std::string& id, const std::string& token) const {
  const Submission* submission = find(id);
  const bool is_free = submission != nullptr && submission->uid == user && submission->request.token == token &&
                       submission->request.after.empty() && submission->is_array() == (id != whole_id(id)) &&
                       environments_.with_id(id) == nullptr;
  if (!is_free) throw Failure{fail(Fault::kNotFound, "no job {} of yours waits to start", quote(id))};
  return {submission->request.token, submission->time};
}

Job Submissions::job_of(const Submission& submission, std::optional<std::uint32_t> task) const {
  Job job{.is_run = true,
          .cluster = host_.facts().name,
          .id = SubmittedId{submission.number, task}.text(),
          .node = host_.facts().name,
          .name = submission.request.name,
          .command = submission.request.command,
          .uid = submission.uid,
          .array = array_task_in(SubmittedId{submission.number, task}.text()),
          .start = submission.time,
          .submitted = SubmittedFacts{submission.request.token, submission.time, false}};
  users_.name_owner(job);
  return job;
}

void Submissions::catch_up() {
  if (waiting_.empty()) return;
  for (const auto& [key, environment] : environments_.all()) {
    const Job& job = environment.job();
    const Submission* submission = job.submitted ? find(job.id) : nullptr;
    if (submission != nullptr)
      take_out(waiting_.at(submission->number), job.array ? TaskNumbers{job.array->task} : TaskNumbers{}, {});
  }
  check_awaited();
}

/// With no `tasks`, it takes out a job that is no array.
void Submissions::take_out(Submission& submission, const TaskNumbers& tasks, std::vector<Job> ended) {
  std::erase_if(submission.request.tasks, [&](std::uint32_t task) { return std::ranges::binary_search(tasks, task); });
  const std::int64_t number = submission.number;
  std::optional<std::string> text;
  if (submission.request.tasks.empty()) {
    waiting_.erase(number);
  } else {
    text = to_json(submission, Json::Times::kExact);
  }
  keeper_.archive().save([number, text = std::move(text), ended = std::move(ended)](History& history) mutable {
    for (Job& job : ended) history.jobs().stage({std::move(job)});
    history.settings().stage(submission_setting(number), text);
  });
  ++changes_;
}

std::size_t Submissions::close(const std::string& id, JobState state, const std::string& remark) {
  const Submission* submission = find(id);
  if (submission == nullptr) return 0;
  // One whose booking is being saved just now counts as running.
  std::set<std::string> booked;
  for (const auto& [key, environment] : environments_.all()) booked.insert(environment.job().id);
  TaskNumbers tasks;
  std::vector<Job> ended;
  for (std::size_t place = 0; place < submission->waiting(); ++place) {
    const std::string one = submission->waiting_id(place);
    if (!is_covered_by(one, id) || booked.contains(one)) continue;
    if (submission->is_array()) tasks.push_back(submission->request.tasks[place]);
    Job& job = ended.emplace_back(job_of(*submission, tasks.empty() ? std::nullopt : std::optional{tasks.back()}));
    job.key = keeper_.new_key();
    job.end = job.start = host_.date();
    job.ending = {.remark = remark, .state = state};
    if (job.array) job.command.clear();  // Ten thousand copies would push real jobs out of the history.
    notice_end(one, state);
  }
  const std::size_t count = ended.size();
  if (count > 0) take_out(waiting_.at(submission->number), tasks, std::move(ended));
  return count;
}

void Submissions::progress(Uid caller, const std::string& id, std::function<void(Result<Progress>)> done) const {
  const std::optional<Submission> waiting = find(id) != nullptr ? std::optional{*find(id)} : std::nullopt;
  keeper_.archive().submit([=](History& history) { return read_progress(history, caller, id, waiting); },
                           std::move(done));
}

void Submissions::notice_end(const std::string& id, JobState state) {
  ++changes_;
  if (awaited_by_.contains(id)) to_check_.insert(id);
  // One task's success says nothing of an array that has others left.
  const std::string whole = whole_id(id);
  if (awaited_by_.contains(whole) && (state != JobState::kSucceeded || find(whole) == nullptr)) to_check_.insert(whole);
  if (!to_check_.empty()) wake_();
}

void Submissions::check_awaited() {
  // A restart has every awaited job checked, and the history must stay free for bookings meanwhile.
  constexpr std::size_t kLongestBacklog = 16;
  while (!to_check_.empty() && keeper_.archive().backlog() < kLongestBacklog) {
    const std::string id = std::move(to_check_.extract(to_check_.begin()).value());
    if (const Submission* waiting = find(id); waiting != nullptr && !waiting->is_array()) continue;
    progress(kRoot, id, [this, id](const Result<Progress>& progress) { settle(id, progress); });
  }
}

void Submissions::settle(const std::string& awaited, const Result<Progress>& progress) {
  if (!progress && progress.error().fault != Fault::kNotFound) {
    to_check_.insert(awaited);
    return;
  }
  wake_();
  if (progress && !progress->is_over() && !has_failed_task(*progress)) return;
  const bool succeeded = progress && progress->state == JobState::kSucceeded;
  while (const auto entry = awaited_by_.extract(awaited)) {
    const auto found = waiting_.find(entry.mapped());
    if (found == waiting_.end()) continue;
    Submission& submission = found->second;
    if (!succeeded) {
      close(submission.id(), JobState::kCancelled,
            fmt::format("job {}, which it waited for, did not succeed", awaited));
      continue;
    }
    std::erase(submission.request.after, awaited);
    keeper_.archive().save([number = submission.number, text = to_json(submission, Json::Times::kExact)](
                               History& history) { history.settings().stage(submission_setting(number), text); });
    ++changes_;
  }
}

}  // namespace gpuyard
