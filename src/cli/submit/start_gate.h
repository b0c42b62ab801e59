#pragma once

#include "cli/submit/job_folders.h"

namespace gpuyard {

/// Holds a submitted job back between its grant and its command. One command can so wait on several hosts of a pool,
/// and still run on only one. A gate that was never opened stays shut when its keeper has gone.
class StartGate {
 public:
  /// Before the daemon hears of the job.
  Result<> shut(const JobFolders& folders, const std::string& token);
  Result<> open();

 private:
  std::string path_;
  UniqueFd lock_;
};

/// Waits for the keeper of the job's gate, if it has one. False if the command must not run.
bool pass_start_gate(const JobFolders& folders, const std::string& token);

}  // namespace gpuyard
