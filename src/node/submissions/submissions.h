#pragma once

#include "api/submit_messages.h"
#include "node/environments/environments.h"

namespace gpuyard {

/// A submitted job or array, of which something has yet to start.
struct Submission {
  std::int64_t number = 0;
  Uid uid{};
  WallTime time;
  /// Its `tasks` are those that still wait, and its `after` the jobs that have yet to succeed.
  SubmitRequest request;

  [[nodiscard]] std::string id() const { return SubmittedId{number}.text(); }
  [[nodiscard]] bool is_array() const { return !request.tasks.empty(); }
  [[nodiscard]] std::size_t waiting() const { return std::max<std::size_t>(request.tasks.size(), 1); }
  /// The id of the job at that place among those that wait.
  [[nodiscard]] std::string waiting_id(std::size_t place) const {
    return SubmittedId{number, is_array() ? std::optional{request.tasks.at(place)} : std::nullopt}.text();
  }
};

/// The submitted jobs that wait. Each leaves in one of two ways, and either puts it into the history: it is booked, or
/// it is closed without having run. So a job that the history has never waits again, whatever a crash has cut short.
class Submissions {
 public:
  /// What an earlier daemon saved, less the jobs that the history has.
  static std::vector<Submission> read(History& history);

  Submissions(const Host& host, const Users& users, const Environments& environments, JobKeeper& keeper,
              std::vector<Submission> saved, EventLoop::Task wake);

  /// Checks the jobs that it is to come after, and saves it. Its number must be the highest that any job has.
  void add(const Submission& submission, std::function<void(Result<std::int64_t>)> done);
  /// Call in each step in which no booking is being saved.
  void catch_up();
  /// Records as ended, without having run, those of the waiting jobs that `id` covers. Returns how many those were.
  std::size_t close(const std::string& id, JobState state, const std::string& remark);
  void progress(Uid caller, const std::string& id, std::function<void(Result<Progress>)> done) const;

  /// Null unless that job, or a task of that array, waits.
  [[nodiscard]] const Submission* find(std::string_view id) const;
  /// For the job's booking. Throws Failure unless it is the user's, and free to start.
  [[nodiscard]] SubmittedFacts release_for(Uid user, const std::string& id, const std::string& token) const;
  /// The job or its array as it will be recorded.
  [[nodiscard]] Job job_of(const Submission& submission, std::optional<std::uint32_t> task) const;
  [[nodiscard]] const std::map<std::int64_t, Submission>& all() const { return waiting_; }
  /// Grows whenever a job is submitted, starts or ends.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }

 private:
  void take_out(Submission& submission, const TaskNumbers& tasks, std::vector<Job> ended);
  void notice_end(const std::string& id, JobState state);
  void check_awaited();
  void settle(const std::string& awaited, const Result<Progress>& progress);

  const Host& host_;
  const Users& users_;
  const Environments& environments_;
  JobKeeper& keeper_;
  EventLoop::Task wake_;
  std::map<std::int64_t, Submission> waiting_;
  std::map<std::string, std::pair<Uid, std::size_t>> being_saved_;  // By token, with how many jobs each has.
  std::multimap<std::string, std::int64_t> awaited_by_;
  std::set<std::string> to_check_;  // The awaited jobs that may have ended.
  std::uint64_t changes_ = 0;
};

Error not_a_job_of_yours(std::string_view id);

}  // namespace gpuyard
