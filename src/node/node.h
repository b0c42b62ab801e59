#pragma once

#include "api/messages.h"
#include "driver/gpu_watch.h"
#include "node/booking/bookings.h"
#include "service/archive.h"

#include "driver/gpu_processes.h"
#include "formats/config.h"
#include "node/slurm/slurm_jobs.h"

namespace gpuyard {

/// What an earlier daemon left in the history.
struct Inheritance {
  std::vector<JobUpdate> running;
  JobKey highest_key{};
  std::int64_t last_environment = 0;
  std::string line;

  static Inheritance read(History& history, const std::string& state_dir);
};

/// This machine: its GPUs, its jobs, and the decisions about them.
class Node {
 public:
  struct Setup {
    Config config;
    GpuWatch::Options driver;  // Its variables are passed on to jobs too.
    Inheritance inheritance;
    std::string socket;
    Links links;
  };

  Node(const EventLoop& loop, Accounts& accounts, Archive& archive, Setup setup);

  [[nodiscard]] const Config& config() const { return config_; }
  void sample();
  /// Valid until the next call of any function here.
  const DriverView& driver() { return *snapshot().driver; }
  [[nodiscard]] const std::string& name() const { return name_; }
  NodeStatus status();
  Sharing sharing();
  /// The view that the last sample or status was made from.
  [[nodiscard]] const DriverView& last_driver() const { return gpus_.view(); }

  bool has_environments() { return !environments_.all().empty(); }
  Bookings& bookings() { return bookings_; }
  /// Does nothing if the caller no longer holds the job, so it can be repeated.
  void finish(const Caller& caller, const FinishRequest& request);

  /// Throws Failure if the caller has no such job.
  void mark(const Caller& caller, const MarkRequest& request);

  /// Of every running job, or of those with this id.
  std::vector<JobUpdate> take_updates(std::optional<std::string_view> id = std::nullopt);
  /// Of every kind. Valid until the next sample or request.
  std::vector<LiveJob*> live_jobs();
  /// Null if this daemon does not watch Slurm.
  SlurmJobs* slurm() { return slurm_ ? &*slurm_ : nullptr; }
  void when_job_ends(std::function<void(const Job&)> listener) { end_listener_ = std::move(listener); }

 private:
  Snapshot snapshot();
  void notice_clock_steps();
  Occupant occupant(Pid pid, Instant now);
  NodeStatus survey(const Snapshot& snapshot);
  Result<std::string> slurm_job_around(Pid pid);
  void save(JobUpdate update, const EventLoop::Task& then);
  void gpus_given_up(JobUpdate update);
  void job_ended(JobUpdate last);

  EventLoop loop_;
  Accounts& accounts_;
  Archive& archive_;
  Config config_;
  std::string name_;

  std::function<void(const Job&)> end_listener_;
  GpuWatch gpus_;
  const DriverView* driver_ = nullptr;  // As of the last moment().
  Occupants occupants_;
  Environments environments_;
  Bookings bookings_;
  std::optional<SlurmJobs> slurm_;
  std::map<std::string, Instant> vacated_;  // By UUID.
  std::optional<Duration> clock_lead_;      // Of the date over the clock that never steps.
  bool exclusions_checked_ = false;
  std::int64_t last_key_ = 0;
};

}  // namespace gpuyard
