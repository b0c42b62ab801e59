#include "probe/device_access.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/child.h"

namespace gpuyard {
namespace {

/// slurmstepd moves into its step only after it has written the job's rules.
bool has_process_below(const std::string& folder, int depth) {
  return depth > 0 && std::ranges::any_of(list_subfolders(folder), [&](const Subfolder& below) {
           const std::string path = folder + "/" + below.name;
           return !read_file(path + "/cgroup.procs", 1).value_or("").empty() || has_process_below(path, depth - 1);
         });
}

/// Nothing may be allocated here, since another thread can have held the allocator's lock at the fork.
[[noreturn]] void answer_from_cgroup(const std::string& tasks, const std::vector<std::string>& files,
                                     std::string& answers, int pipe) {
  ::dup2(pipe, STDOUT_FILENO);
  close_from(kFirstPassedFd);
  // Unlike cgroup.procs, this moves one thread, and so need not hold up the machine's forks.
  if (::write(::open(tasks.c_str(), O_WRONLY), "0", 1) != 1) ::_exit(1);
  for (std::size_t at = 0; at < files.size(); ++at)
    answers[at] = ::access(files[at].c_str(), R_OK) != 0 && errno == EPERM ? 'n' : 'y';
  ::_exit(write_all(STDOUT_FILENO, answers) ? 0 : 1);
}

}  // namespace

DeviceAccess probe_devices(const std::string& root, const JobCgroup& job, const std::vector<std::string>& files) {
  const std::string folder = fmt::format("{}/devices{}", root, job.path);
  const std::string tasks = folder + "/tasks";
  if (job.v2 || files.empty() || ::access(tasks.c_str(), W_OK) != 0) return {};
  if (!has_process_below(folder, 2)) return {.answer = DeviceAccess::Answer::kTooEarly};
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const UniqueFd reading{ends[0]};
  UniqueFd writing{ends[1]};
  std::string answers(files.size(), '?');
  const pid_t child = ::fork();
  if (child == 0) answer_from_cgroup(tasks, files, answers, writing.get());
  if (child < 0) return {};
  writing = {};
  answers = read_rest(reading, files.size()).value_or("");
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  if (answers.size() != files.size()) return {};
  DeviceAccess access{.answer = DeviceAccess::Answer::kKnown};
  for (std::size_t at = 0; at < files.size(); ++at) {
    if (answers[at] == 'n') access.denied.push_back(files[at]);
  }
  return access;
}

}  // namespace gpuyard
