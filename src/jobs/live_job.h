#pragma once

#include <functional>
#include <map>
#include <set>

#include "jobs/attribution.h"
#include "jobs/thread_meter.h"
#include "model/gpu.h"
#include "model/job.h"

namespace gpuyard {

/// A job's use of the machine, from a process tree or a cgroup.
struct HostUsage {
  std::optional<double> cpu_seconds;  // Since the job began, like `io`.
  std::optional<Transferred> io;
  std::optional<Bytes> memory;
  std::optional<Pressure> pressure;
  std::span<const ProcessUsage> processes;  // In order of birth. Empty if they were not read this time.
};

/// The machine at one tick or request. Every job is sampled against it, and every decision is made from it.
struct Snapshot {
  Instant now;
  Duration interval{};
  double machine_cores = 0;
  const DriverView* driver = nullptr;
  /// Of a process on one of the job's GPUs that the job does not know as a member.
  std::function<Relation(const Job&, const Gpu&, const GpuProcess&)> relation;
  WallTime date;
  std::uint64_t serial = 0;
  ThreadMeter::ReadCores read_cores;
};

/// Turns readings into a running job's samples and totals, the same for every kind of job.
///
/// The job's times are its start plus what a steady clock has counted since, so a step of the wall clock neither
/// folds its series nor changes its length.
class LiveJob {
 public:
  using IsMember = std::function<bool(Pid)>;

  /// `job` may have run for a while: sampling goes on from its `elapsed`.
  LiveJob(Job job, Instant started) : job_(std::move(job)), started_(started) {}

  void attach(const Gpu& gpu, bool simulated, std::optional<Bytes> fraction, Instant now);
  void detach(const std::string& uuid, Instant now);
  /// Goes on with another fraction of a GPU that it holds.
  void rebook(const std::string& uuid, std::optional<Bytes> fraction, Instant now);
  /// These GPUs are still the job's to use, though a run inside it holds them.
  [[nodiscard]] const std::set<std::string>& lent() const { return lent_; }
  void set_lent(std::set<std::string> uuids) { lent_ = std::move(uuids); }
  /// From now on, only the job's own processes count on this GPU.
  void share(const std::string& uuid);
  /// Charges the time since the last sample.
  void sample(const Snapshot& snapshot, const HostUsage& usage, const IsMember& is_member);
  /// Stacks that have been sampled. The next sample takes them in.
  void add_stacks(const Profile& stacks);
  /// The job held at least this much at some time between samples.
  void raise_peak_memory(Bytes peak);
  /// Ends it at its last sample.
  void end();
  /// Takes an end back.
  void go_on();

  /// A copy of the job, and the samples taken since the last call.
  JobUpdate take_update();

  [[nodiscard]] const Job& job() const { return job_; }
  Job& job() { return job_; }
  /// The readings of the last sample.
  [[nodiscard]] const Cells& latest() const { return latest_; }
  [[nodiscard]] const std::vector<CrewMember>& crew() const { return threads_.crew(); }
  [[nodiscard]] Instant started() const { return started_; }
  [[nodiscard]] WallTime time_at(Instant instant) const { return job_.start + (instant - started_); }
  [[nodiscard]] bool holds(const std::string& uuid) const;
  /// Whether so much time has passed since the last sample that the next will leave a gap.
  [[nodiscard]] bool overdue(const Snapshot& snapshot) const;
  /// Whether there are too few samples yet to have seen its peaks.
  [[nodiscard]] bool is_young(const Snapshot& snapshot) const { return job_.elapsed < 3 * snapshot.interval; }

 private:
  struct GpuTrack {
    std::optional<GpuReading> energy_baseline;
    std::map<int, std::uint64_t> xid_counts;
    bool busy_before = false;  // Someone else's work is in the driver's averages at first.
    bool faulty = false;
    bool served = false;  // Some sample had the figures of an outside server.
    bool had_newcomer = false;
    std::map<Pid, Relation> last_listed;  // In the last sample.
    std::optional<Instant> found_gone;    // When the reading was taken that first lacked the job's processes.
  };

  void sample_host(const Snapshot& snapshot, const HostUsage& usage, Row& row);
  void sample_gpu(const Snapshot& snapshot, Source source, const IsMember& is_member, Row& row);
  void sample_threads(const Snapshot& snapshot, std::span<const ProcessUsage> processes, Row& row);
  void take_in_stacks(Row& row);
  Attribution attribute_reading(const Snapshot& snapshot, const Gpu& gpu, Source source, const IsMember& is_member);
  void begin_own_work(Source source);
  void set_provenance(const Attribution& share, Source source, Row& row);
  void note_wrong_gpus(const Snapshot& snapshot, const IsMember& is_member, const Row& row);
  void note_gpu_events(const Gpu* gpu, Source source, WallTime time);
  void charge_energy(const GpuReading& card, Source source, double seconds, bool after_gap);

  Job job_;
  Instant started_;
  Series samples_;
  std::vector<Source> disowned_;  // Since the last update.
  Cells latest_;
  ThreadMeter threads_;
  ProfileBuilder new_stacks_;  // Since the last sample.
  ProfileBuilder profile_;     // Since the last update.
  std::optional<WallTime> io_read_at_;
  std::map<Source, GpuTrack> tracks_;
  std::set<std::string> lent_;
};

}  // namespace gpuyard
