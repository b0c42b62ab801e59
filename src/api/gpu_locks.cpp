#include "api/gpu_locks.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace gpuyard {
namespace {

constexpr const char* kLockFolder = "/var/tmp/gpuyard-locks";

}  // namespace

std::string lock_file_path(const std::string& uuid) { return fmt::format("{}/{}", kLockFolder, uuid); }

/// Anybody may have put something there first, so no link is followed, and nothing but a plain file is taken.
Result<UniqueFd> open_lock_file(const std::string& uuid) {
  const bool is_new = ::mkdir(kLockFolder, 0700) == 0;
  const UniqueFd folder = open_file(kLockFolder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder || (is_new && ::fchmod(folder.get(), 01777) != 0)) return fail_errno("cannot use {}", kLockFolder);
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  UniqueFd file{::openat(folder.get(), uuid.c_str(), kFlags | O_CREAT | O_EXCL, 0644)};
  if (file) ::fchmod(file.get(), 0666);
  if (!file) file = UniqueFd{::openat(folder.get(), uuid.c_str(), kFlags)};
  struct stat found{};
  if (!file || ::fstat(file.get(), &found) != 0) return fail_errno("cannot open {}", lock_file_path(uuid));
  if (!S_ISREG(found.st_mode)) return fail(Fault::kRefused, "{} is not a plain file: remove it", lock_file_path(uuid));
  return file;
}

}  // namespace gpuyard
