#pragma once

#include "jobs/environment.h"
#include "node/environments/exit_watch.h"
#include "node/environments/memory_walks.h"
#include "node/environments/process_watch.h"

namespace gpuyard {

/// The machine's live environments, from booking to end.
class Environments {
 public:
  /// Told of each job that ends, with its last samples.
  using OnEnd = std::function<void(JobUpdate)>;

  Environments(const EventLoop& loop, const std::string& socket, std::function<Snapshot()> snapshot, OnEnd on_end);

  void resume(JobUpdate saved, Instant now);
  /// It must be given a holder or a kernel before the next sample.
  Environment& start(Job job, Instant now);
  /// Its children from now on are members.
  void add_holder(Environment& environment, Holder holder);
  /// The process that has `kernel-ID.json` among its arguments becomes a holder, whenever there is one.
  void add_kernel(Environment& environment, const std::string& id);

  /// Gives the secret by which a container shows that it is this environment's.
  std::string issue_ticket(Environment& environment, bool holds);
  /// Catches up with the machine's processes.
  void discover();
  void sample_all(const Snapshot& snapshot);
  /// Takes the last sample of a command, and ends the job unless a member is still on a GPU.
  void finish(Environment& environment, const CommandEnd& end, bool children_left, const Snapshot& snapshot);
  /// The process leaves. If it was the last holder, the job ends unless a member is still on a GPU.
  void let_go(Environment& environment, ProcessId process, const Snapshot& snapshot);
  /// Whoever is still in it.
  void end_now(Environment& environment, std::string remark, const Snapshot& snapshot);
  /// Samples now the jobs whose holders have died. Returns whether one has ended, or is about to.
  bool notice_lost_holders(const Snapshot& snapshot);

  Environment* run_by(ProcessId wrapper);
  Environment* with_id(std::string_view id);
  Environment* with_eid(Uid owner, std::string_view eid);
  Environment* around(Pid pid);
  /// As of the last discovery.
  [[nodiscard]] const Job* job_of(Pid pid) const;
  std::vector<ProcessId> members_of(const Environment& environment);
  std::size_t count_on_gpus(const Environment& environment, const Snapshot& snapshot);
  std::map<JobKey, Environment>& all() { return live_; }

 private:
  [[nodiscard]] std::optional<JobKey> job_above(Pid pid) const;
  void holder_ended(ProcessId holder);
  void settle_doubts_soon();
  [[nodiscard]] bool may_find_orphan(const Environment& environment, Instant now) const;
  void look_for_kernels(Environment& environment);
  void follow_containers();
  bool may_find_container(Environment& environment, Instant now) const;
  void ask_for_tickets(Containers strangers);
  void redeem(const ShownTicket& shown);
  void sample(JobKey job, const Snapshot& snapshot);
  void end(JobKey job);

  EventLoop loop_;
  std::function<Snapshot()> snapshot_;
  OnEnd on_end_;
  std::string boot_;
  ProcessWatch processes_;
  MemoryWalks walks_;
  ExitWatch exits_;
  std::map<JobKey, Environment> live_;
  std::map<JobKey, JobKey> outer_of_;  // For a `run` inside another environment.
  int ticket_reads_ = 0;               // Under way.
  bool taking_tickets_ = false;
  bool has_young_strangers_ = false;  // Containers that may yet show a ticket.
};

}  // namespace gpuyard
