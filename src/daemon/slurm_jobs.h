#pragma once

#include "api/messages.h"
#include "api/prolog_records.h"
#include "daemon/accounts.h"
#include "daemon/slurm_files.h"
#include "daemon/slurm_processes.h"
#include "formats/config.h"
#include "jobs/slurm_job.h"
#include "probe/cgroup_reader.h"

namespace gpuyard {

/// The node's Slurm jobs, from their cgroups and what the hooks add. The controller is never asked.
class SlurmJobs {
 public:
  /// What it needs of the node.
  struct Services {
    std::function<Moment()> moment;
    std::function<JobKey()> new_key;
    /// Puts a job on disk now, rather than at the next checkpoint, and then runs the task if that worked.
    std::function<void(JobUpdate, EventLoop::Task)> save;
    std::function<void(JobUpdate)> on_end;
  };

  SlurmJobs(EventLoop loop, Accounts& accounts, const SlurmSettings& settings, const std::string& socket,
            Services services);

  void resume(JobUpdate saved);
  void sample_all(const Moment& moment);

  /// A task of the asker's job has ended. Takes a sample, and gives the job if this is the moment for its one report.
  /// The job and the step are the kernel's word; nothing in the request can reach another job.
  std::optional<Job> task_ended(Pid asker, const TaskEndRequest& request);
  /// Root's Epilog: the job has left this node.
  void job_ended(const std::string& id);

  /// The job in whose cgroup a process runs.
  SlurmJob* job_around(Pid pid);
  /// The same for a process on a GPU, from the last sample.
  [[nodiscard]] std::optional<JobKey> job_on_gpu(Pid pid) const;
  std::vector<SlurmJob*> all();
  /// Whether Slurm hands out this machine's GPUs.
  [[nodiscard]] bool rules_here() const { return tree_.has_slurm(); }

 private:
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
    std::string saved_identity;
  };

  struct Gone {
    SlurmJob job;
    Instant when;  // The last that its cgroup was seen alive, which may be long before its end was noticed.
    bool for_good = false;
  };

  using Live = std::map<std::string, Watched>;  // By cgroup path.

  void await_changes();
  void look_again_soon();
  void discover(const Moment& moment, bool thorough);
  void begin(const JobCgroup& cgroup, const Moment& moment);
  SlurmJob new_job(const std::string& id, const std::string& node, const std::optional<PrologRecord>& record,
                   std::optional<Instant> born, const Moment& moment);
  void survey(Watched& watched, const Moment& moment);
  void take_in(Watched& watched, const CgroupSurvey& found, const Moment& moment);
  void identify(Watched& watched, const Moment& moment);
  void ask_for_claims(Watched& watched, const Process& task);
  void follow_gpu_processes(const Moment& moment);
  void sample(Watched& watched, const Moment& moment, bool with_processes = true);
  void end(Live::iterator place, const Moment& moment, bool for_good);
  std::pair<Watched*, std::string> locate(Pid pid);

  EventLoop loop_;
  Accounts& accounts_;
  Services services_;
  Worker worker_;
  std::string node_;
  SlurmTree tree_;
  PrologRecords records_;
  std::string boot_;
  SlurmFiles files_;
  Live live_;
  std::map<std::pair<std::string, std::string>, Gone> gone_;  // By id and node.
  std::unordered_map<Pid, std::optional<JobKey>> on_gpu_;
  Instant next_thorough_;
  Instant next_files_;
  Instant hurry_until_;
  std::size_t round_ = 0;
  bool look_planned_ = false;
};

}  // namespace gpuyard
