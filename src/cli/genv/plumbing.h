#pragma once

#include "api/client.h"
#include "cli/subcommands.h"

// What `envs`, `devices` and `usage` have in common.

namespace gpuyard {

/// The daemon, behind the flags that come before a subcommand.
class Plumbing {
 public:
  enum class Resets { kEnvironments, kAttachments };

  Plumbing(Arguments& arguments, Resets resets);

  /// The first call carries out `--reset`, so a mistake in the subcommand's words resets nothing.
  Client& daemon();
  Sharing sharing() { return daemon().ask_for<Sharing>(SharingRequest{}).or_throw(); }

 private:
  Client client_;
  Resets resets_;
  bool reset_ = false;
  bool no_cleanup_ = false;
};

/// `--eid`, or `--job` in its place.
class TargetFlags {
 public:
  explicit TargetFlags(Arguments& arguments);

  /// After parsing. Ends the command if neither was given.
  [[nodiscard]] Target target(const Arguments& arguments) const;

 private:
  Target target_;
};

/// Whether the caller may change it.
bool is_callers(const EnvironmentStatus& environment);

/// `391 402`
std::string holders_cell(const EnvironmentStatus& environment);
/// `bob(2002)`
std::string owner_cell(const EnvironmentStatus& environment);

/// Genv's layouts have no place for what is simulated, so a terminal is told on stderr.
void tell_if_simulated(const NodeStatus& node);

/// On stderr, since no GPUs would otherwise look like a machine without any.
void tell_driver_problem(const NodeStatus& node);

}  // namespace gpuyard
