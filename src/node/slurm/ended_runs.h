#pragma once

#include <deque>
#include <set>

#include "api/prolog_records.h"
#include "jobs/slurm_job.h"

namespace gpuyard {

/// The Slurm jobs that have left this node lately, and the Epilogs that say more of them.
class EndedRuns {
 public:
  struct Run {
    SlurmJob job;
    Instant last_seen;  // When its cgroup last had processes, which may be long before its end was noticed.
    bool for_good = false;
  };

  struct Epilog {
    std::string file;
    EpilogRecord record;
  };

  explicit EndedRuns(const std::string& socket) : files_(socket) {}

  void add(Run run);
  /// Null if there is none.
  Run* find(const std::string& id, const std::string& node);
  void erase(const std::string& id, const std::string& node) { runs_.erase({id, node}); }
  void forget_old(Instant now);
  /// Marks the runs that the Epilog ends as over for good. Gives the one that it tells of, if that was seen.
  std::optional<JobKey> close(const EpilogRecord& epilog);

  /// Queues the Epilogs whose files are new.
  void read_epilogs();
  std::deque<Epilog>& epilogs() { return epilogs_; }
  /// Call once the history has what the file says.
  void remove_file(const std::string& name) const { files_.remove(name); }

 private:
  EpilogRecords files_;
  std::map<std::pair<std::string, std::string>, Run> runs_;  // By id and node.
  std::deque<Epilog> epilogs_;
  std::set<std::string> files_read_;
};

}  // namespace gpuyard
