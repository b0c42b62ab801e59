#pragma once

#include "node/environments/guest_finder.h"
#include "node/environments/memory_walks.h"
#include "node/environments/orphan_searches.h"
#include "node/exit_watch.h"
#include "node/job_keeper.h"
#include "node/job_source.h"
#include "node/users.h"

namespace gpuyard {

constexpr std::ptrdiff_t kMostEnvironmentsOfAUser = 2000;

/// The machine's live environments, from booking to end.
class Environments : public JobSource {
 public:
  /// What takes a change back.
  struct Undo {
    JobKey job{};
    std::optional<EnvironmentBooking> before;  // Absent if the change created it.
  };

  Environments(Host& host, const Users& users, JobKeeper& keeper, ExitWatch& exits, const std::string& socket,
               EventLoop::Task wake);

  void resume(JobUpdate saved) override;
  void catch_up(const Snapshot& snapshot) override;
  void sample(const Snapshot& snapshot) override;
  std::vector<JobUpdate> take_updates(std::optional<std::string_view> name) override;
  std::vector<LiveJob*> jobs() override;
  [[nodiscard]] const Job* job_of(Pid pid) const override;

  /// Call after the last `resume`: a loan may have begun or ended after its lender was last saved.
  void resume_loans(const Snapshot& snapshot);
  /// Has the next discovery read a process afresh, since it may have called exec.
  void read_again(Pid pid) { processes_.read_again(pid); }
  void set_apart(Pid pid) { processes_.set_apart(pid); }
  /// Call for each snapshot.
  void notice_work_on_loans(const Snapshot& snapshot);
  /// Catches up with the machine's processes, once for each snapshot. `changed` may have called exec since they were
  /// read.
  void discover(const Snapshot& snapshot, std::span<const Process> changed = {});
  /// Runs `task` once every process that lives now has been placed, and every environment that has none now has ended.
  /// If that takes seconds, it runs all the same.
  void when_settled(EventLoop::Task task);

  /// Adds an environment that books nothing yet. It must be given a holder or a kernel by `apply`.
  void create(Job job, Instant now);
  /// Until `unpin`, the job neither ends nor gives updates, so that nothing but its own commit saves a change of it.
  void pin(JobKey job) { pinned_.insert(job); }
  void unpin(JobKey job);
  /// If the change takes members away, samples the job while they are members still.
  void sample_before(JobKey job, const BookingChange& change, const Snapshot& snapshot);
  void apply(JobKey job, const BookingChange& change, const Snapshot& snapshot);
  void undo(const Undo& undo, const Snapshot& snapshot);
  /// Saves the job now, or else when it is unpinned.
  void save(JobKey job);

  void command_started(Environment& environment, const Process& command);
  /// Takes the last sample of a command, and ends the job if it has left no process.
  void command_ended(Environment& environment, const CommandEnd& end, const Snapshot& snapshot);

  // Null if there is none.
  [[nodiscard]] const Environment* find(const std::function<bool(const Environment&)>& is_it) const;
  [[nodiscard]] const Environment* with_id(std::string_view id) const;
  [[nodiscard]] const Environment* around(const Process& process) const;
  Environment& at(JobKey job) { return live_.at(job); }

  [[nodiscard]] const LiveEnvironments& all() const { return live_; }
  [[nodiscard]] const ProcessWatch& processes() const { return processes_; }
  [[nodiscard]] const GuestFinder& guests() const { return guests_; }
  /// The GPUs that a run inside it cannot borrow now: those that are lent, or all if it lives on for other work.
  [[nodiscard]] std::vector<std::string> withheld_from_loans(const Environment& lender) const;
  /// Its members that are alive, oldest first, without the wrapper of a run.
  [[nodiscard]] std::vector<Process> living_members(const Environment& environment) const;

 private:
  struct Settling {
    std::uint64_t discovery = 0;  // The first that began after the wait did.
    EventLoop::Task task;
  };

  void take_in_holder(Environment& environment, const Holder& holder);
  void follow_bookings(JobKey job, const Snapshot& snapshot);
  [[nodiscard]] Loans loans_of(const Environment& lender) const;
  [[nodiscard]] bool is_due(const Environment& environment) const;
  void sample_one(JobKey job, const Snapshot& snapshot);
  void watch_leftovers(Environment& environment, Instant now);
  void end(JobKey job, const Snapshot& snapshot);
  void plan_next_step();

  /// A member that keeps a job alive, and whose end is watched.
  struct Leftover {
    ProcessId process;
    Instant since;
    bool told = false;
  };

  Host& host_;
  const Users& users_;
  JobKeeper& keeper_;
  ExitWatch& exits_;
  EventLoop::Task wake_;
  ProcessWatch processes_;
  OrphanSearches searches_{processes_};
  GuestFinder guests_;
  MemoryWalks walks_;
  LiveEnvironments live_;
  std::map<JobKey, Leftover> leftovers_;
  std::set<JobKey> pinned_;
  std::set<JobKey> changed_;  // They are to be sampled at the next step.
  std::set<JobKey> unsaved_;  // Pinned ones.
  std::vector<Settling> settling_;
  std::uint64_t discovered_in_ = 0;  // The snapshot's serial.
  bool resumed_ = false;
  bool step_planned_ = false;
};

}  // namespace gpuyard
