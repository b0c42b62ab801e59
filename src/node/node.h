#pragma once

#include "node/booking/bookings.h"
#include "node/booking/idle_notices.h"
#include "node/booking/reservation_book.h"
#include "node/booking/run_times.h"
#include "node/enforcement/enforcer.h"
#include "node/enforcement/executor.h"
#include "node/slurm/slurm_jobs.h"
#include "node/stacks/stack_watch.h"
#include "node/submissions/submission_desk.h"

namespace gpuyard {

/// What an earlier daemon left in the history.
struct Inheritance {
  std::vector<JobUpdate> running;
  JobKey highest_key{};
  std::int64_t last_environment = 0;
  std::vector<std::string> queue;
  std::vector<Submission> submissions;
  std::vector<std::string> reservations;
  std::int64_t last_reservation = 0;
  std::vector<std::string> card_records;
  std::string exemptions;

  static Inheritance read(History& history, const std::string& state_dir);
};

/// This machine: its GPUs, its jobs, and the decisions about them.
///
/// Everything happens in *steps*. A step takes one snapshot, has each source of jobs catch up or sample, applies the
/// rules, and serves the requests that change bookings. A part that has news wakes the node, which then takes a step.
class Node {
 public:
  struct Setup {
    Config config;
    bool personal = false;
    Inheritance inheritance;
    std::string socket;
    Links links;
    std::vector<std::string> job_variables;  // `NAME=value`, besides those of the booking.
    bool is_slurm_node = false;              // By slurm.conf, whether or not Slurm has run a job here yet.
  };

  Node(Host& host, Accounts& accounts, Archive& archive, Setup setup);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Takes effect at once. Jobs, the queue and the rules' clocks go on.
  void reconfigure(const Config& config, const Links& links);

  /// Call once in each sampling interval.
  void sample() { step(Step::kSample); }
  /// Call once a second if the interval is longer than that. It is for `--time`, SIGKILL and the queue.
  void keep_time() { step(Step::kKeepTime); }

  /// Runs `task` once the driver has given its first readings, or has taken too long. Only a new daemon waits, and a
  /// personal one that has let go of the driver. With `for_booking`, a driver that is slow to start is waited for too.
  void when_driver_is_ready(bool for_booking, EventLoop::Task task);
  /// Takes a snapshot for the getters below.
  void look();

  // The requests. Those without a `done` throw Failure.
  void change(const Caller& caller, BookingRequest::Body body, BookingRequest::Done done);
  void submit(const Caller& caller, const SubmitRequest& request, const std::function<void(Result<Receipt>)>& done);
  void cancel(Uid caller, const CancelRequest& request, const std::function<void(Result<Cancelled>)>& done);
  Starters& starters() { return desk_.starters(); }
  Grant look_up(const Caller& caller, const EnvironmentRequest& request);
  /// These two do nothing if the caller is not that job's `run`, so they can be repeated.
  void start(const Caller& caller, const StartRequest& request);
  /// `done` runs once it is known whether the job has ended.
  void finish(const Caller& caller, const FinishRequest& request, EventLoop::Task done);
  void mark(const Caller& caller, const MarkRequest& request);
  void reserve(const Caller& caller, const ReserveRequest& request, std::function<void(Result<Reserved>)> done);
  void unreserve(const Caller& caller, const UnreserveRequest& request, std::function<void(Result<Unreserved>)> done);
  void enforce(Uid caller, std::variant<EnforceRequest, ExecuteRequest> request, std::function<void(Enforced)> done);
  void clear_health(Uid caller, const ClearHealthRequest& request, EventLoop::Task done);
  /// Where a running job of the caller's is now.
  void observe(const Caller& caller, const std::string& id, Duration time, StackWatch::Done done);
  std::optional<Job> task_ended(Pid asker, const TaskEndRequest& request);
  void epilog_ran();

  /// What the history has not heard yet of the running jobs that go by this name, or of all.
  std::vector<JobUpdate> take_updates(std::optional<std::string_view> name = std::nullopt);
  void when_job_ends(std::function<void(const Job&)> listener) { keeper_.when_job_ends(std::move(listener)); }

  // As of the last snapshot.
  [[nodiscard]] NodeStatus status() const;
  /// Cheaper, as it does not list the queue.
  [[nodiscard]] NodeStatus status_of_gpus() const;
  [[nodiscard]] Sharing sharing() const;
  [[nodiscard]] WallStatus wall(Uid asker) const { return wall_.status(snapshot_, asker); }
  [[nodiscard]] std::vector<QueueEntry> queue() const { return status().queue; }
  [[nodiscard]] std::vector<WaitingJobs> waiting_jobs(const std::optional<std::string>& id) const {
    // Every report asks, mostly of a job that has started, and the queue can be long.
    if (id && submissions_.find(*id) == nullptr) return {};
    return desk_.waiting_jobs(waiting_room_.listing(), id);
  }
  [[nodiscard]] const Submissions& submissions() const { return submissions_; }
  /// Of every kind. Valid until the next step.
  [[nodiscard]] std::vector<LiveJob*> live_jobs() const { return survey_.jobs(); }
  [[nodiscard]] const GpuProcesses& gpu_processes() const { return gpu_processes_; }
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] bool is_resting() const { return resting_; }
  /// Null if this daemon does not watch Slurm.
  [[nodiscard]] const SlurmJobs* slurm() const { return slurm_.get(); }

 private:
  enum class Step { kCatchUp, kKeepTime, kSample };

  struct DriverWait {
    bool for_booking = false;
    EventLoop::Task task;
  };

  void wake();
  /// Runs `task` once it is known where the request comes from, and which GPUs there are.
  void when_plannable(BookingRequest request, std::function<void(const BookingRequest&)> task);
  void step(Step kind);
  void take_snapshot();
  std::optional<CoreTimes> read_cores(std::span<const Pid> processes);
  void notice_clock_steps();
  void patrol(bool sampled);
  void serve_bookings();
  void tell_idle_holders();
  [[nodiscard]] Schedule schedule() const;
  void serve_driver_waits();
  [[nodiscard]] Sharing bookings_and_use() const;
  Environment* run_of(const Caller& caller, const std::string& id, Pid wrapper);

  Host& host_;
  Config config_;  // The parts refer to these two, and so follow a reload.
  Links links_;
  bool personal_;
  EventLoop::Task wake_ = [this] { wake(); };
  Users users_;
  JobKeeper keeper_;
  ExitWatch exits_;
  GpuProcesses gpu_processes_;
  Environments environments_;
  std::unique_ptr<SlurmJobs> slurm_;
  HealthWatch health_;
  GpuSurvey survey_;
  Submissions submissions_;
  RequestPlanner planner_;
  WallKeeper wall_;
  BookingCommit commit_;
  WaitingRoom waiting_room_;
  ReservationBook reservations_;
  RunTimes run_times_;
  IdleNotices idle_notices_;
  Bookings bookings_;
  SubmissionDesk desk_;
  Enforcer enforcer_;
  Executor executor_;
  StackWatch stacks_;

  Snapshot snapshot_;
  std::map<int, double> idle_seconds_;  // Of each core. It is read at most once for a snapshot.
  std::vector<DriverWait> driver_waits_;
  std::optional<Duration> clock_lead_;  // Of the date over the clock that never steps.
  Instant driver_last_needed_;
  bool resting_ = false;
  bool listens_to_driver_ = false;
  bool step_is_due_ = false;
};

}  // namespace gpuyard
