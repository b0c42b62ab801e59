#include "shim/wrapped.h"

#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/child.h"
#include "base/text.h"

namespace gpuyard::shim {
namespace {

/// This program, another installation of it, or Genv's shim.
bool is_wrapper(const std::string& path) {
  struct stat own{};
  struct stat file{};
  if (::stat(kThisProgram, &own) == 0 && ::stat(path.c_str(), &file) == 0 && own.st_dev == file.st_dev &&
      own.st_ino == file.st_ino)
    return true;
  std::array<char, PATH_MAX> resolved{};
  const std::string_view target = ::realpath(path.c_str(), resolved.data()) == nullptr ? "" : resolved.data();
  return target.ends_with("/gpuyard") || parent_folder(target).ends_with("/genv/shims");
}

}  // namespace

bool is_bypassed() { return to_number<int>(environment_variable("GENV_BYPASS").value_or("")).value_or(0) != 0; }

std::optional<std::string> find_wrapped(const std::string& name) {
  const std::string search = environment_variable("PATH").value_or("/usr/bin:/bin");
  std::optional<std::string> found;
  std::vector<std::string> kept;
  for (const std::string_view folder : split(search, ':')) {
    // Folders after the first real one are left unread: they can be on a slow network.
    if (const auto path = found ? std::nullopt : find_program(fmt::format("{}/{}", folder, name))) {
      if (is_wrapper(*path)) continue;
      found = path;
    }
    kept.emplace_back(folder);
  }
  ::setenv("PATH", join(kept, ":").c_str(), 1);
  ::setenv("GENV_BYPASS", "1", 1);
  return found;
}

}  // namespace gpuyard::shim
