#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/ids.h"

namespace gpuyard {

/// Still this very program after an upgrade has replaced its file.
constexpr const char* kThisProgram = "/proc/self/exe";
constexpr int kFirstPassedFd = 3;

/// Stands for /dev/null.
constexpr int kNoStream = -1;

struct ChildSpec {
  /// A child in a session of its own also gets default signal handling and no other descriptor, so that Ctrl-C reaches
  /// the parent alone. Unless it is started in the background, the caller waits until it has called exec.
  enum class Session { kParents, kOwn, kOwnInBackground };

  std::string program = kThisProgram;  // A name without a slash is looked for on the PATH.
  std::vector<std::string> arguments;  // From argv[0] on.
  std::vector<std::string> variables;  // `NAME=value` sets and `NAME` unsets; the rest are inherited.
  std::vector<int> passed;             // The child has these from kFirstPassedFd on.
  std::array<int, 3> streams{kNoStream, kNoStream, 2};
  Session session = Session::kOwnInBackground;
  bool dies_with_parent = false;
};

/// Of `NAME=value`, or of a bare `NAME`.
inline std::string_view variable_name(std::string_view assignment) {
  return assignment.substr(0, assignment.find('='));
}

/// Starts a program. The fault is kNotFound if it cannot be run. A child that finds that out in the background exits
/// with 127.
Result<Pid> start_child(const ChildSpec& spec);

/// Waits for the child's end, and gives its status as a shell does.
int await_child(Pid child);

/// True once the child has ended. Never waits: a child in the driver can outlast SIGKILL.
bool reap_if_ended(Pid child);

/// Closes every descriptor from `first` on. Safe between fork and exec.
void close_from(int first);

/// Pointers into `words` and a final null, as exec wants them.
std::vector<char*> exec_list(const std::vector<std::string>& words);

/// The file that a shell would run for this name.
std::optional<std::string> find_program(const std::string& name);

/// Replaces this process. Returns only on failure, which it reports, with the status that a shell would give.
int become_program(const std::vector<std::string>& words);

/// Where this program's file is, to find what is installed beside it.
std::string program_folder();

}  // namespace gpuyard
