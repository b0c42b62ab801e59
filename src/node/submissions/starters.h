#pragma once

#include "node/booking/waiting_room.h"
#include "node/submissions/submissions.h"
#include "share/estimate.h"

namespace gpuyard {

/// Tells each user's runner which submitted job needs a *starter*: a process that waits in the queue like `run --wait`,
/// and then runs the command. Only the few jobs at the front of a user's submissions have one.
class Starters {
 public:
  using Reply = std::function<void(NextJob)>;

  Starters(Host& host, const Users& users, const Submissions& submissions, Environments& environments,
           WaitingRoom& waiting_room)
      : host_(host),
        users_(users),
        submissions_(submissions),
        environments_(environments),
        waiting_room_(waiting_room) {}

  void ask_next(const Caller& runner, const NextJobRequest& request, Reply reply);
  /// Call for each `book` of a submitted job. Throws Failure if that has another starter.
  void admit(const Caller& starter, const std::string& id);
  /// Call last in a step. Sends off the starters whose job was closed, and answers the runners that have news.
  void catch_up();

  /// The job that a process in the queue waits for, if it is a starter.
  [[nodiscard]] std::optional<std::string> job_of(Pid waiter) const;
  /// Gives the starters' entries their ids, and adds the submitted jobs that have no starter yet, with a row
  /// for the estimate of each.
  void complete(std::vector<QueueEntry>& queue, std::vector<WaitingRow>& rows) const;
  [[nodiscard]] std::string reason_to_wait(const Submission& submission) const;

 private:
  struct Parked {
    Uid user{};
    std::string seen;
    Instant since;
    Reply reply;
  };

  struct Starter {
    ProcessId process;
    bool is_in_queue = false;
  };

  [[nodiscard]] std::optional<std::string> next_to_start(Uid user) const;
  [[nodiscard]] std::size_t running_tasks(const Submission& array) const;
  [[nodiscard]] std::size_t in_queue(const Submission& submission) const;
  [[nodiscard]] bool is_near_a_limit(Uid user) const;
  [[nodiscard]] bool has_runner(Uid user) const;
  [[nodiscard]] bool is_in_queue(const std::string& id) const;
  [[nodiscard]] std::string version_for(const std::optional<std::string>& next) const;
  [[nodiscard]] NextJob answer(Uid user, const std::optional<std::string>& next) const;

  Host& host_;
  const Users& users_;
  const Submissions& submissions_;
  Environments& environments_;
  WaitingRoom& waiting_room_;
  std::map<std::string, Starter> starters_;  // By their job's id.
  std::map<Pid, Parked> parked_;
  std::set<Uid> full_disks_;
};

}  // namespace gpuyard
