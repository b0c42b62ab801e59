#pragma once

#include "base/file.h"
#include "base/ids.h"

namespace gpuyard {

/// A tiny process beside the command, in the same process group, that holds whatever signals reach it.
///
/// The command shares our process group, so that terminals and pipelines treat it as they would without us. A signal
/// sent to the group has then reached it already, and one sent to us alone has not; the kernel does not say which it
/// was. Passing both on would turn one Ctrl-C or `kill %1` into two, which frameworks take as "stop without saving".
class SignalWitness {
 public:
  /// Every signal must be blocked, and the process must have one thread.
  explicit SignalWitness(Pid command);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// Whether it got this signal too.
  bool also_got(int signal);
  /// Has it wake us if the command is continued or killed behind our back. The next also_got ends that.
  void wake_us_with_the_command();
  /// Call when it has been reaped along with the command's processes.
  void reaped() { pid_.reset(); }
  [[nodiscard]] std::optional<Pid> pid() const { return pid_; }

 private:
  UniqueFd channel_;
  std::optional<Pid> pid_;
};

}  // namespace gpuyard
