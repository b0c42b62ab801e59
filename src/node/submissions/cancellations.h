#pragma once

#include "node/booking/booking_commit.h"
#include "node/submissions/starters.h"

namespace gpuyard {

/// Ends the jobs that their owner cancels: it closes those that wait, and signals the processes of those that run.
class Cancellations {
 public:
  struct Parts {
    Host& host;
    Environments& environments;
    BookingCommit& commit;
    WaitingRoom& waiting_room;
    Submissions& submissions;
    const Starters& starters;
  };

  explicit Cancellations(Parts parts) : parts_(parts) {}

  /// Throws Failure, having changed nothing, if an id is a shell's. The ids must be known to be the caller's to cancel.
  Cancelled cancel(Uid caller, const CancelRequest& request, const Snapshot& snapshot);
  /// Call in each step. Sends the signals that are due.
  void patrol(const Snapshot& snapshot);
  /// Throws Failure if this is a `run --wait` that was cancelled while it was not listening.
  void check_waiter(Pid waiter);

 private:
  [[nodiscard]] std::vector<std::string> chosen_by(Uid caller, const CancelRequest& request) const;
  std::size_t dismiss_waiting_runs(Uid caller, const CancelRequest& request);
  [[nodiscard]] std::vector<ProcessId> processes_of(const Environment& job, const Snapshot& snapshot) const;
  void follow(const Environment& job, const Cancellation& order, const Snapshot& snapshot);

  Parts parts_;
  std::set<JobKey> terminated_;  // They have had their SIGTERM.
  std::set<ProcessId> dismissed_;
};

}  // namespace gpuyard
