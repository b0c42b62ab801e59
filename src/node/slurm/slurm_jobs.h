#pragma once

#include <deque>
#include <set>

#include "api/messages.h"
#include "api/prolog_records.h"
#include "formats/config.h"
#include "jobs/slurm_gpus.h"
#include "node/slurm/slurm_files.h"
#include "node/slurm/slurm_history.h"
#include "node/slurm/slurm_processes.h"
#include "probe/cgroup_reader.h"
#include "probe/device_access.h"
#include "service/accounts.h"

namespace gpuyard {

/// The node's Slurm jobs, from their cgroups and what the hooks add. The controller is never asked.
class SlurmJobs {
 public:
  /// What it needs of the node.
  struct Services {
    std::function<Snapshot()> snapshot;
    std::function<JobKey()> new_key;
    /// Puts a job on disk now, rather than at the next checkpoint, and then runs the task if that worked.
    std::function<void(JobUpdate, EventLoop::Task)> save;
    std::function<void(JobUpdate)> on_end;
  };

  /// What it needs of the daemon around the node.
  struct Outlets {
    std::string job_link;
    bool chose_public = false;
    /// Hears of the slurm.conf, whenever that is read again and has PrivateData=jobs.
    std::function<void(const std::string&)> on_hidden_jobs;
  };

  SlurmJobs(EventLoop loop, Accounts& accounts, const SlurmSettings& settings, const std::string& socket,
            Services services);

  void resume(JobUpdate saved);
  /// After `resume`, and before the loop runs.
  void start(Archive& archive, Outlets outlets);
  void sample_all(const Snapshot& snapshot);
  /// Brings the SlurmNotice up to date.
  void write_notice();

  /// A task of the asker's job has ended. Takes a sample, and gives the job if this is the moment for its one report.
  /// The job and the step are the kernel's word; nothing in the request can reach another job.
  std::optional<Job> task_ended(Pid asker, const TaskEndRequest& request);
  /// Root's Epilog: the job has left this node, and a file says how.
  void epilog_ran();

  /// The job in whose cgroup a process runs.
  SlurmJob* job_around(Pid pid);
  /// The same for a process on a GPU, from the last sample.
  [[nodiscard]] std::optional<JobKey> job_on_gpu(Pid pid) const;
  std::vector<SlurmJob*> all();
  /// Whether Slurm hands out this machine's GPUs.
  [[nodiscard]] bool rules_here() const { return tree_.has_slurm(); }

 private:
  static constexpr Duration kBetweenReadsOfFiles = 5min;

  /// Of the question which devices a job's cgroup may open.
  enum class Devices { kUnasked, kAsked, kSettled };

  struct Watched {
    SlurmJob job;
    std::optional<CgroupReader> reader;  // Absent until its cgroup is found again after a restart.
    SlurmProcesses processes;
    Instant surveyed;
    std::optional<Instant> empty_since;
    std::uint64_t listed_inode = 0;
    Uid named_owner = kUnknownOwner;  // Whose name has been asked for.
    bool claims_asked = false;
    bool gpus_known = false;
    Devices devices = Devices::kUnasked;
    int early_probes = 0;
    bool earlier_run_marked = false;
    std::string saved_identity;
  };

  struct Gone {
    SlurmJob job;
    Instant when;  // The last that its cgroup was seen alive, which may be long before its end was noticed.
    bool for_good = false;
  };

  struct Epilog {
    std::string file;
    EpilogRecord record;
  };

  using Live = std::map<std::string, Watched>;  // By cgroup path.

  void await_changes();
  void look_again_soon();
  void discover(const Snapshot& snapshot, bool thorough);
  void begin(const JobCgroup& cgroup, const Snapshot& snapshot);
  SlurmJob new_job(const std::string& id, const std::string& node, const std::optional<PrologRecord>& record,
                   std::optional<Instant> born, const Snapshot& snapshot);
  void survey(Watched& watched, const Snapshot& snapshot);
  void take_in(Watched& watched, const CgroupSurvey& found, const Snapshot& snapshot);
  void identify(Watched& watched, const Snapshot& snapshot);
  void ask_for_claims(Watched& watched, const Process& task);
  void sample(Watched& watched, const Snapshot& snapshot, bool with_processes = true);
  std::pair<Watched*, std::string> locate(Pid pid);

  static bool is_driver_known(const Snapshot& snapshot);
  static bool has_its_gpus(Watched& watched, const Snapshot& snapshot);
  SlurmGpus& gpus_of(const std::string& node, const Snapshot& snapshot);
  void decide_gpus(const std::string& node, const Snapshot& snapshot,
                   const std::function<void(SlurmGpus&, SlurmGpus::Scene)>& decide);
  void give_gpus(Watched& watched, const Snapshot& snapshot);
  void ask_for_devices(Watched& watched, const Snapshot& snapshot);
  void take_devices(Watched& watched, std::span<const GpuIdentity> gpus, const DeviceAccess& access);
  void follow_gpu_processes(const Snapshot& snapshot);
  void learn_use(Watched& watched, std::span<const Gpu* const> used, const Snapshot& snapshot);
  LiveJob::IsMember members_of(Watched& watched, const Snapshot& snapshot) const;

  void end_with_machine(SlurmJob job);
  void end(Live::iterator place, const Snapshot& snapshot, bool for_good);
  void end_runs(const std::string& id, Instant begun_by, const Snapshot& snapshot);
  void read_epilogs();
  void take_epilogs(const Snapshot& snapshot);
  Job unseen_job(const EpilogRecord& epilog, const Snapshot& snapshot);

  EventLoop loop_;
  Accounts& accounts_;
  Services services_;
  Outlets outlets_;
  std::optional<SlurmHistory> history_;  // From the start on.
  Worker worker_;
  Worker prober_;  // Apart, since the other can be stuck in a process's memory.
  std::string socket_;
  std::string node_;
  SlurmTree tree_;
  PrologRecords records_;
  EpilogRecords epilog_records_;
  std::string boot_;
  SlurmFiles files_;
  Live live_;
  std::map<std::pair<std::string, std::string>, Gone> gone_;  // By id and node.
  std::unordered_map<Pid, std::optional<JobKey>> on_gpu_;
  std::map<std::string, SlurmGpus> gpus_;  // By Slurm's name for the node.
  std::deque<Epilog> epilogs_;             // Read, and not yet passed to the history.
  std::set<std::string> epilogs_read_;
  std::string notice_;
  Instant next_thorough_;
  Instant hurry_until_;
  std::size_t round_ = 0;
  bool look_planned_ = false;
};

}  // namespace gpuyard
