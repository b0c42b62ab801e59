#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "base/ids.h"

namespace gpuyard {

/// Still this very program after an upgrade has replaced its file.
constexpr const char* kThisProgram = "/proc/self/exe";
constexpr int kFirstPassedFd = 3;

struct ChildSpec {
  std::string program = kThisProgram;
  std::vector<std::string> arguments;  // From argv[0] on.
  std::vector<std::string> variables;  // `NAME=value` sets and `NAME` unsets; the rest are inherited.
  std::vector<int> passed;             // The child has these from kFirstPassedFd on, stderr, and nothing else.
};

/// Starts a program in a session of its own, with default signal handling, so that Ctrl-C reaches the parent alone.
Result<Pid> start_child(const ChildSpec& spec);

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
