#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/ids.h"

namespace gpuyard {

/// A Slurm job's cgroup, and what its path tells.
struct JobCgroup {
  std::string path;         // As /proc/PID/cgroup gives it.
  std::string hierarchy;    // The folder of the hierarchy in which it was found.
  std::uint64_t inode = 0;  // Tells it from a later one of the same path.
  bool v2 = false;
  std::string node;  // Only where Slurm is built for several nodes on a host.
  std::string id;    // Empty where the folder is named by the SLUID.
  std::string sluid;
  std::optional<Uid> uid;  // Only in v1.
};

/// Whether the text of /proc/PID/cgroup puts a process in a cgroup that Slurm made for a job. Users can give any name
/// to a cgroup that has been delegated to them, so only the places where Slurm makes its own count.
bool is_in_slurm_job(std::string_view cgroups);

/// Finds Slurm's jobs under the cgroup mount: v1, hybrid and v2.
class SlurmTree {
 public:
  /// With `node`, leaves out the jobs of other slurmds on this host.
  explicit SlurmTree(std::string root = "/sys/fs/cgroup", std::optional<std::string> node = std::nullopt);

  /// By path. Looks again only if something has changed, or `thorough`, which also looks for a Slurm that is new.
  const std::map<std::string, JobCgroup>& list(bool thorough);
  /// Becomes readable when a job's cgroup comes or goes. Invalid where the kernel has no watch to spare.
  [[nodiscard]] const UniqueFd& changes() const { return changes_; }
  /// Whether Slurm has made any cgroups here.
  [[nodiscard]] bool has_slurm() const { return !bases_.empty(); }
  [[nodiscard]] const std::string& root() const { return root_; }

 private:
  struct Base {
    std::string hierarchy;
    std::string path;
    std::string node;
    bool v2 = false;
  };

  bool take_changes();
  std::vector<Subfolder> subfolders(const std::string& folder, bool watch = true);
  void find_v1_bases();
  void find_scopes(const std::string& path, int depth);
  void list_jobs(const Base& base, const std::string& path, std::optional<Uid> uid);

  std::string root_;
  std::optional<std::string> node_;
  UniqueFd changes_;
  bool blind_ = false;  // A watch could not be set, so every listing has to look.
  std::vector<Base> bases_;
  std::map<std::string, JobCgroup> jobs_;
};

}  // namespace gpuyard
