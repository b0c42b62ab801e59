#include "cli/enforce/enforce_text.h"

#include <map>
#include <set>

#include "base/text.h"
#include "cli/output.h"
#include "cli/table.h"

namespace gpuyard {
namespace {

std::string genv_megabytes(std::uint64_t bytes) { return fmt::format("{}m", bytes / 1'000'000); }

/// Genv has a line for each process, where a breach is of one GPU.
std::string trespass_lines(std::span<const Breach> breaches, Rule rule) {
  std::map<Pid, std::pair<const Breach*, std::vector<std::string>>> processes;
  for (const Breach& breach : breaches) {
    if (breach.rule != rule) continue;
    for (const Offender& offender : breach.offenders) {
      processes[offender.process.pid].first = &breach;
      processes[offender.process.pid].second.push_back(breach.gpu.value_or(""));
    }
  }
  std::string text;
  for (const auto& [pid, found] : processes) {
    text += rule == Rule::kNonEnvProcesses
                ? fmt::format("Process {} is not running in a GPU environment\n", raw(pid))
                : fmt::format("Process {} from environment {} is using non-attached GPU(s) {}\n", raw(pid),
                              printable(found.first->eid.value_or("")), join(found.second, ","));
  }
  return text;
}

}  // namespace

std::string genv_breach_lines(std::span<const Breach> breaches) {
  std::string text = trespass_lines(breaches, Rule::kNonEnvProcesses) + trespass_lines(breaches, Rule::kEnvDevices);
  for (const Breach& breach : breaches) {
    if (breach.rule == Rule::kEnvMemory) {
      text +=
          fmt::format("Environment {} is using {} on device {} which is {} over its capacity of {}\n",
                      printable(breach.eid.value_or("")), genv_megabytes(breach.used), breach.gpu.value_or(""),
                      genv_megabytes(breach.used - breach.limit),
                      breach.limit_as_typed.empty() ? genv_megabytes(breach.limit) : printable(breach.limit_as_typed));
    } else if (breach.rule == Rule::kQuota) {
      text += fmt::format("User {} is using {} devices which is {} more than the maximum allowed\n",
                          printable(breach.user), breach.used, breach.used - breach.limit);
    }
  }
  return text;
}

std::string genv_action_lines(std::span<const Breach> breaches) {
  std::string terminations;
  std::string detachments;
  std::set<ProcessId> named;
  for (const Breach& breach : breaches) {
    for (const Offender& offender : breach.to_stop) {
      if (!named.insert(offender.process).second) continue;
      terminations +=
          fmt::format("Terminating process {} from environment {} that is running on GPU(s) {}\n",
                      raw(offender.process.pid), printable(offender.eid.value_or("N/A")), join(offender.gpus, ","));
    }
    for (const HeldGpu& held : breach.to_take_back) {
      detachments += fmt::format("Detaching environment {} of user {} from device {}\n", printable(held.eid),
                                 printable(held.user), held.gpu);
    }
  }
  return terminations + detachments;
}

std::string own_rules_text(const Enforced& enforced) {
  if (enforced.by_own_rules.empty()) return "The rules in the daemon's configuration find nothing.\n";
  std::string text = "The rules in the daemon's configuration find:\n";
  for (const Breach& breach : enforced.by_own_rules) {
    std::vector<std::string> steps;
    steps.reserve(breach.to_stop.size() + breach.to_take_back.size());
    for (const Offender& offender : breach.to_stop)
      steps.push_back(fmt::format("stop process {}", raw(offender.process.pid)));
    for (const HeldGpu& held : breach.to_take_back)
      steps.push_back(fmt::format("take GPU {} back from job {}", held.gpu, held.job_id));
    std::string outcome = "only warn";
    if (breach.stops && !steps.empty())
      outcome = fmt::format("warn, and after {}, {}", duration_text(enforced.grace), join(steps, ", "));
    if (breach.stops && !breach.hindrance.empty()) outcome += "; " + breach.hindrance;
    text += fmt::format("  {}: {}\n    The daemon would {}\n", name_of(breach.rule), printable(breach.reason), outcome);
  }
  return text;
}

std::string incident_table(std::span<const Incident> incidents) {
  Table table{{"TIME", "~USER", "JOB", "RULE", "ACTION", "WHY"}, {"RULE", "JOB"}};
  for (const Incident& incident : incidents) {
    table.add({local_time_text(incident.time), incident.user, incident.job_id.value_or("-"),
               std::string{name_of(incident.rule)},
               fmt::format("{}{}", name_of(incident.action), incident.dry_run ? " (dry run)" : ""), incident.text});
  }
  return table.text();
}

}  // namespace gpuyard
