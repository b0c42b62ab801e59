#include "driver/simulation.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

// The folder's layout is the simulator's public interface: see docs/dev/simulator.md.

namespace gpuyard {
namespace {

constexpr int kMostGpus = 64;
constexpr Bytes kLeastMemory = 512_MiB;

/// The spec in the simulator's own words.
Result<std::string> describe_machine(std::string_view spec) {
  const std::size_t cross = spec.find_first_of("xX");
  const auto count = to_number<int>(spec.substr(0, cross));
  const auto memory = parse_size(cross == std::string_view::npos ? "" : spec.substr(cross + 1));
  if (!count || *count < 1 || *count > kMostGpus || !memory || *memory < kLeastMemory) {
    return fail(Fault::kInvalid,
                "cannot simulate {}: write 1 to {} GPUs and the memory of each, from {}, as in 2x16GiB", quote(spec),
                kMostGpus, size_text(kLeastMemory));
  }
  return fmt::format("count = {}\nmemory = {}\n", *count, memory->count);
}

/// Jobs run in other folders than the daemon.
Result<std::string> absolute_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return fail_errno("cannot find {}", printable(path));
  return std::string{resolved.data()};
}

/// Keeps the file and its contents, if it is there, and sets its mode whatever the umask.
Result<> open_to_all(const std::string& path, mode_t mode) {
  const UniqueFd file = open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW, mode);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return fail_errno("cannot write {}", printable(path));
  if ((status.st_mode & ALLPERMS) == mode || ::fchmod(file.get(), mode) == 0) return {};
  return fail_errno("cannot open {} to other users", printable(path));
}

}  // namespace

Result<Simulation> prepare_simulation(std::string_view spec, const std::string& folder) try {
  const std::string machine = describe_machine(spec).or_throw();
  const std::string library = parent_folder(program_folder()) + "/lib/gpuyard/libnvidia-ml.so.1";
  if (::access(library.c_str(), R_OK) != 0)
    return fail_errno("cannot read the simulated driver {}", printable(library));
  make_folder(folder, 0755).or_throw();
  const std::string path = absolute_path(folder).or_throw();
  replace_file(path + "/machine", machine, 0644).or_throw();
  open_to_all(path + "/machine", 0644).or_throw();
  open_to_all(path + "/declarations", 0666).or_throw();
  return Simulation{.library = library, .variables = {"GPUYARD_SIMULATION=" + path}};
} catch (const Failure& failure) {
  return failure.error;
}

std::string make_simulated_device_files(const std::string& folder) {
  constexpr unsigned kNvidiaMajor = 195;
  const std::string stem = folder + "/nvidia";
  for (unsigned minor = 0; minor < kMostGpus; ++minor) {
    const std::string path = stem + std::to_string(minor);
    if (::mknod(path.c_str(), S_IFCHR, makedev(kNvidiaMajor, minor)) == 0) ::chmod(path.c_str(), 0666);
  }
  return stem;
}

std::string simulated_device_file() {
  return environment_variable("GPUYARD_SIMULATION").value_or("") + "/declarations";
}

}  // namespace gpuyard
