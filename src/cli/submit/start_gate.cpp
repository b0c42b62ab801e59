#include "cli/submit/start_gate.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"

namespace gpuyard {

Result<> StartGate::shut(const JobFolders& folders, const std::string& token) {
  path_ = folders.gate_path(token);
  lock_ = open_file(path_, O_RDWR | O_CREAT | O_EXCL, 0600);
  if (lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 && sync_folder(parent_folder(path_))) return {};
  return fail_errno("cannot lock {}", printable(path_));
}

Result<> StartGate::open() {
  if (::unlink(path_.c_str()) != 0) return fail_errno("cannot remove {}", printable(path_));
  lock_ = {};
  return {};
}

bool pass_start_gate(const JobFolders& folders, const std::string& token) {
  const std::string path = folders.gate_path(token);
  if (const UniqueFd gate = open_file(path, O_RDWR)) TEMP_FAILURE_RETRY(::flock(gate.get(), LOCK_EX));
  return ::access(path.c_str(), F_OK) != 0;
}

}  // namespace gpuyard
