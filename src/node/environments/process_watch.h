#pragma once

#include <set>

#include "jobs/membership.h"
#include "node/host.h"
#include "probe/process_table.h"
#include "server/background.h"

namespace gpuyard {

/// Finds each environment's processes and reads what they use.
///
/// A process of a job's owner that is in no job is a *stranger* until its variables have been read, which is done off
/// the loop: it may be an orphan, or another parent may have started it for a job.
class ProcessWatch {
 public:
  /// `wake` is called when strangers have been read.
  ProcessWatch(Host& host, std::string socket, EventLoop::Task wake);

  /// Makes a process a member without the cost of a discovery. The next one confirms that.
  void adopt(ProcessId process, JobKey job);
  void expel(ProcessId process, JobKey job);
  void forget(JobKey job);
  /// Keeps a user's runner or starter out of the job in which it happened to be started.
  void set_apart(Pid pid);
  /// Call when the ties are no longer those that the last discovery was given.
  void reconsider() { ties_changed_ = true; }
  /// Has the next discovery read a process afresh, since it may have called exec.
  void read_again(Pid pid) { outdated_.push_back(pid); }
  /// Catches up with the machine's processes, and decides whose they are.
  void discover(std::span<const Ties> ties);

  /// In order of birth, so that a child that is reaped meanwhile is missed for a moment rather than counted twice.
  std::vector<ProcessUsage> read_usage(JobKey job);
  [[nodiscard]] std::optional<JobKey> job_of(Pid pid) const;
  /// The job of the process or of its nearest ancestor that is in one. They need not have been discovered yet.
  [[nodiscard]] std::optional<JobKey> job_around(const Process& process) const;
  [[nodiscard]] std::vector<ProcessId> members_of(JobKey job) const;
  [[nodiscard]] const Processes& all() const { return table_.all(); }

  /// How many discoveries there have been.
  [[nodiscard]] std::uint64_t discoveries() const { return discoveries_; }
  /// Whether one of the first `discoveries` has met a stranger, of this user or of any, who is one still.
  [[nodiscard]] bool has_stranger(std::uint64_t discoveries, std::optional<Uid> user = std::nullopt) const;
  [[nodiscard]] bool is_stranger(ProcessId process) const { return strangers_.contains(process); }
  /// Counts the strangers that ended unread, had not called exec or named a job. Each may have had children in a job
  /// that are not listed yet.
  [[nodiscard]] std::uint64_t elusive_strangers() const { return elusive_; }

 private:
  struct Stranger {
    Uid user{};
    std::uint64_t discovery = 0;  // The one that met it.
  };

  void sort_into_jobs();
  void note_strangers(std::span<const Ties> ties, std::span<const Pid> just_read);
  void read_strangers(std::span<const Ties> ties);

  Host& host_;
  std::string socket_;
  EventLoop::Task wake_;
  Background thread_;
  ProcessTable table_;
  Members members_;
  std::set<ProcessId> apart_;
  std::map<JobKey, std::map<ProcessId, std::unique_ptr<UsageGauge>>> gauges_;
  std::map<ProcessId, Stranger> strangers_;
  std::vector<Pid> outdated_;
  std::uint64_t discoveries_ = 0;
  std::uint64_t elusive_ = 0;
  bool ties_changed_ = true;
};

}  // namespace gpuyard
