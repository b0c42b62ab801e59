#pragma once

#include <map>
#include <set>

#include "base/worker.h"
#include "jobs/membership.h"
#include "probe/process_table.h"
#include "probe/usage_reader.h"
#include "server/event_loop.h"

namespace gpuyard {

using Containers = std::map<std::string, std::set<ProcessId>>;

struct ShownTicket {
  std::string container;
  ProcessId first_process;
  std::string secret;
};

/// Finds each environment's processes and reads what they use.
class ProcessWatch {
 public:
  ProcessWatch(EventLoop loop, std::string socket) : loop_(std::move(loop)), socket_(std::move(socket)) {}

  /// Members known from before a restart, to be confirmed by the next discovery.
  void recall(Members members);
  /// Makes a new holder its job's first member, without the cost of a discovery.
  void adopt(ProcessId holder, JobKey job);
  void expel(ProcessId process, JobKey job);
  void forget(JobKey job);

  /// Catches up with the machine's processes, and decides whose they are.
  void discover(std::span<const Claim> claims);
  /// In order of birth, so that a child that is reaped meanwhile is missed for a moment rather than counted twice.
  std::vector<ProcessUsage> usage_of(JobKey job);
  [[nodiscard]] std::optional<JobKey> job_of(Pid pid) const;
  std::vector<ProcessId> members_of(JobKey job);
  /// Whether a process of the user's may yet turn out to name a job in its variables.
  [[nodiscard]] bool has_unread_stranger(Uid user, std::uint64_t born_by_ticks) const;
  /// Tells later, if at all, of the user's oldest process that has a file of this name among its arguments.
  void find_by_argument(Uid user, std::string file_name, std::function<void(ProcessId)> found);

  /// The processes of each container, oldest first. They are known only while there is a ticket.
  [[nodiscard]] Containers containers() const;
  /// Tells later the tickets that these have among their variables, the oldest container's first.
  /// False if it is too busy to look.
  bool read_tickets(Containers containers, std::function<void(std::vector<ShownTicket>)> found);
  /// Call when a claim is no longer what the last discovery was given.
  void reconsider() { claims_changed_ = true; }

 private:
  /// Processes of a job's owner that are in no job, with their users.
  using Strangers = std::map<ProcessId, Uid>;

  void sort_into_jobs();
  void note_strangers(std::span<const Claim> claims);
  void read_claims_of_strangers();

  EventLoop loop_;
  std::string socket_;
  Worker worker_;
  ProcessTable table_;
  Members members_;
  std::map<JobKey, std::map<ProcessId, UsageReader>> readers_;
  Strangers unread_;
  Strangers being_read_;
  bool claims_changed_ = true;
};

}  // namespace gpuyard
