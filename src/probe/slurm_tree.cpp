#include "probe/slurm_tree.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/system.h"
#include "base/text.h"
#include "probe/cgroup_reader.h"

namespace gpuyard {
namespace {

// Any may be missing at a site. A job is followed in the first that has it.
constexpr std::array kV1Controllers{"memory", "freezer", "cpuacct", "cpuset", "devices"};
constexpr std::string_view kScope = "slurmstepd.scope";
// Enough for a slice of the site's own, or for a container's cgroup above the usual one.
constexpr int kDeepestScope = 4;

bool is_sluid(std::string_view name) {
  return name.size() == 14 && name.starts_with('s') &&
         name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

std::optional<std::uint32_t> number_behind(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? to_number<std::uint32_t>(name.substr(prefix.size())) : std::nullopt;
}

/// systemd delegates cgroups to users, who could name one as Slurm would.
bool made_by_an_admin(const std::string& folder) {
  struct stat found{};
  return ::stat(folder.c_str(), &found) == 0 && (found.st_uid == 0 || Uid{found.st_uid} == own_uid());
}

bool is_path_of_job(std::string_view path) {
  const auto folders = split(path, '/');
  if (folders.size() >= 3 && (folders[0] == "slurm" || folders[0].starts_with("slurm_")))
    return number_behind("uid_", folders[1]) && number_behind("job_", folders[2]);
  for (std::size_t depth = 0; depth + 1 < folders.size(); ++depth) {
    const std::string_view below = folders[depth + 1];
    if (folders[depth].ends_with(kScope)) return number_behind("job_", below) || is_sluid(below);
    if (!folders[depth].ends_with(".slice") || folders[depth] == "user.slice") return false;
  }
  return false;
}

}  // namespace

bool is_in_slurm_job(std::string_view cgroups) { return std::ranges::any_of(cgroup_paths(cgroups), is_path_of_job); }

SlurmTree::SlurmTree(std::string root, std::optional<std::string> node)
    : root_(std::move(root)), node_(std::move(node)), changes_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

const std::map<std::string, JobCgroup>& SlurmTree::list(bool thorough) {
  if (!take_changes() && !thorough && !blind_) return jobs_;
  if (thorough || bases_.empty() || !bases_.front().v2) {
    bases_.clear();
    if (::access((root_ + "/memory").c_str(), F_OK) == 0 || ::access((root_ + "/cpuset").c_str(), F_OK) == 0) {
      find_v1_bases();
    } else {
      find_scopes("", 1);
    }
  }
  jobs_.clear();
  for (const Base& base : bases_) {
    if (base.node.empty() || base.node == node_.value_or(base.node)) list_jobs(base, base.path, std::nullopt);
  }
  return jobs_;
}

bool SlurmTree::take_changes() {
  std::array<char, 4096> events;
  bool any = false;
  while (::read(changes_.get(), events.data(), events.size()) > 0) any = true;
  return any;
}

/// The watch is set first, so that no change falls between it and the listing.
std::vector<Subfolder> SlurmTree::subfolders(const std::string& folder, bool watch) {
  if (watch && ::inotify_add_watch(changes_.get(), folder.c_str(), IN_CREATE | IN_DELETE) < 0 && errno != ENOENT)
    blind_ = true;
  return list_subfolders(folder);
}

void SlurmTree::find_v1_bases() {
  for (const char* controller : kV1Controllers) {
    const std::string hierarchy = fmt::format("{}/{}", root_, controller);
    for (const auto& [name, inode] : subfolders(hierarchy)) {
      if (name == "slurm" || name.starts_with("slurm_")) {
        bases_.push_back({hierarchy, "/" + name, name == "slurm" ? "" : name.substr(name.find('_') + 1)});
      }
    }
  }
}

void SlurmTree::find_scopes(const std::string& path, int depth) {
  for (const auto& [name, inode] : subfolders(root_ + path, depth <= 2)) {
    const std::string below = fmt::format("{}/{}", path, name);
    if (name == "user.slice" || !made_by_an_admin(root_ + below)) continue;
    if (name.ends_with(kScope)) {
      const std::size_t before = name.size() - kScope.size();
      bases_.push_back({root_, below, name.substr(0, before > 0 ? before - 1 : 0), true});
    } else if (depth < kDeepestScope) {
      find_scopes(below, depth + 1);
    }
  }
}

void SlurmTree::list_jobs(const Base& base, const std::string& path, std::optional<Uid> uid) {
  for (const auto& [name, inode] : subfolders(base.hierarchy + path)) {
    const std::string below = fmt::format("{}/{}", path, name);
    const auto id = number_behind("job_", name);
    if (const auto owner = number_behind("uid_", name); owner && !uid) {
      list_jobs(base, below, Uid{*owner});
    } else if (id || is_sluid(name)) {
      jobs_.try_emplace(below, JobCgroup{below, base.hierarchy, inode, base.v2, base.node,
                                         id ? std::to_string(*id) : "", id ? "" : name, uid});
    }
  }
}

}  // namespace gpuyard
