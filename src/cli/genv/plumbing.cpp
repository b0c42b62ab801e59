#include "cli/genv/plumbing.h"

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "model/genv_snapshot.h"

namespace gpuyard {

Plumbing::Plumbing(Arguments& arguments, Resets resets) : resets_(resets) {
  arguments.flag("--reset", reset_,
                 resets == Resets::kEnvironments ? "First end all your environments; as root, everyone's"
                                                 : "First detach all your environments; as root, everyone's");
  arguments.flag("--no-cleanup", no_cleanup_, "Has no effect: the daemon notices when a process ends");
}

Client& Plumbing::daemon() {
  if (!std::exchange(reset_, false)) return client_;
  for (const EnvironmentStatus& environment : sharing().environments) {
    if (!is_callers(environment)) continue;
    const Target target{.id = environment.id};
    const auto done =
        resets_ == Resets::kEnvironments ? client_.ask(ReleaseRequest{target}) : client_.ask(DetachRequest{target});
    // It may have ended meanwhile.
    if (!done && done.error().fault != Fault::kNotFound) throw Failure{done.error()};
  }
  return client_;
}

TargetFlags::TargetFlags(Arguments& arguments) {
  arguments.option("--eid", "ID", target_.eid, "The environment, as `envs` lists it");
  arguments.option("--job", "ID", target_.id, "The environment, by its job's id, such as e17");
  arguments.excludes("--eid", "--job");
}

Target TargetFlags::target(const Arguments& arguments) const {
  if (!target_.eid && !target_.id) end_misused(arguments, "--eid is required");
  return target_;
}

bool is_callers(const EnvironmentStatus& environment) { return own_uid() == kRoot || environment.uid == own_uid(); }

std::string holders_cell(const EnvironmentStatus& environment) {
  std::vector<std::string> pids;
  pids.reserve(environment.holders.size());
  for (const Pid pid : environment.holders) pids.push_back(std::to_string(raw(pid)));
  return join(pids, " ");
}

std::string owner_cell(const EnvironmentStatus& environment) {
  const auto name = user_name(environment);
  return name ? fmt::format("{}({})", *name, raw(environment.uid)) : std::to_string(raw(environment.uid));
}

void tell_if_simulated(const NodeStatus& node) {
  if (node.driver.simulated && ::isatty(STDERR_FILENO) == 1) say("these GPUs are simulated");
}

void tell_driver_problem(const NodeStatus& node) {
  if (node.driver.problem) say("no {}GPUs: {}", node.gpus.empty() ? "" : "usable ", printable(*node.driver.problem));
}

}  // namespace gpuyard
