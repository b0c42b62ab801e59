#include "cli/doctor/slurm_checks.h"

#include "base/file.h"
#include "base/text.h"

namespace gpuyard {
namespace {

using Verdict = Check::Verdict;

bool mentions(const std::string& list, std::string_view word) {
  return lower_case(list).find(word) != std::string::npos;
}

/// `Key=old,more`, which keeps what the site has.
std::string with_item(const SlurmConfig& config, std::string_view key, std::string_view item) {
  const std::string old = config.value(key);
  return fmt::format("{}={}{}", key, old.empty() || mentions(old, "none") ? "" : old + ",", item);
}

void check_plugins(const SlurmSetup& setup, Checks& checks) {
  const std::string file = setup.folder + "/slurm.conf";
  const std::size_t before = checks.size();
  const std::string tracking = setup.slurm.value("ProctrackType");  // proctrack/cgroup by default.
  const bool confines = mentions(setup.slurm.value("TaskPlugin"), "cgroup");
  if (!tracking.empty() && !mentions(tracking, "cgroup")) {
    checks.push_back({confines ? Verdict::kAdvice : Verdict::kFault,
                      "slurm",
                      "jobs are not tracked in cgroups, which is where gpuyard finds them",
                      file,
                      {"ProctrackType=proctrack/cgroup"}});
  }
  if (!confines) {
    checks.push_back({Verdict::kAdvice,
                      "slurm",
                      "without task/cgroup, jobs have no RAM limit to be shown against",
                      file,
                      {with_item(setup.slurm, "TaskPlugin", "task/cgroup")}});
  }
  if (!mentions(setup.slurm.value("JobAcctGatherType"), "cgroup")) {
    checks.push_back({Verdict::kAdvice,
                      "slurm",
                      "under cgroup v1, CPU time is exact only with Slurm's cgroup accounting",
                      file,
                      {"JobAcctGatherType=jobacct_gather/cgroup"}});
  }
  // Both of these imply Contain.
  const std::string flags = setup.slurm.value("PrologFlags");
  if (!mentions(flags, "contain") && !mentions(flags, "x11") && !mentions(flags, "runinjob")) {
    checks.push_back({Verdict::kAdvice,
                      "slurm",
                      "an allocation is seen only while one of its steps runs, so an idle salloc goes unnoticed",
                      file,
                      {with_item(setup.slurm, "PrologFlags", "Contain")}});
  }
  std::vector<std::string> missing;
  for (const std::string_view key : {"ConstrainCores", "ConstrainRAMSpace"}) {
    if (!mentions(setup.cgroup.value(key), "yes") && !mentions(setup.cgroup.value(key), "true"))
      missing.push_back(fmt::format("{}=yes", key));
  }
  if (!missing.empty()) {
    checks.push_back({Verdict::kAdvice, "slurm",
                      "a job's cgroup tells its cores and RAM only if Slurm holds the job to them",
                      setup.folder + "/cgroup.conf", missing});
  }
  if (checks.size() == before)
    checks.push_back({Verdict::kFine, "slurm", file + " gives each job a cgroup with all that gpuyard reads"});
}

bool is_call_of(std::string_view code, std::string_view hook) {
  const std::string text{code};
  return mentions(text, fmt::format("gpuyard/{}", hook)) || mentions(text, fmt::format("slurm {}", hook));
}

/// Without comments and empty lines.
std::vector<std::string_view> code_lines(const std::string& script) {
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(script, '\n')) {
    if (const std::string_view code = trim(line.substr(0, line.find('#'))); !code.empty()) lines.push_back(code);
  }
  return lines;
}

bool calls_gpuyard(const HookScript& script, std::string_view hook) {
  const bool is_ours =
      mentions(*script.text, "slurm \"${hook##*/}\"") && script.path.ends_with(fmt::format("/{}", hook));
  return is_ours ||
         std::ranges::any_of(code_lines(*script.text), [&](std::string_view code) { return is_call_of(code, hook); });
}

/// A script's status is that of its last command, and ours is always 0. So Slurm would never hear that the command
/// before it, such as a health check, has failed.
bool masks_status(const std::string& script, std::string_view hook) {
  std::vector<std::string_view> lines = code_lines(script);
  const auto passes_status_on = [](std::string_view code) {
    return code == "fi" || code == "exit" || code == "exit $?";
  };
  while (!lines.empty() && passes_status_on(lines.back())) lines.pop_back();
  if (lines.empty() || !is_call_of(lines.back(), hook)) return false;
  const auto only_prepares = [&](std::string_view code) {
    const std::string_view first = code.substr(0, code.find(' '));
    return is_call_of(code, hook) || first == "export" || first == "set" || first == "then" ||
           (first == code && code.find('=') != std::string_view::npos);
  };
  return !std::ranges::all_of(lines, only_prepares);
}

Check check_place(const HookScript& script, std::string_view key, std::string_view hook) {
  // Slurm drains no node for a TaskEpilog's status.
  if (key == "TaskEpilog" || !masks_status(*script.text, hook))
    return {Verdict::kFine, "hooks", fmt::format("{} calls gpuyard", key)};
  const std::vector<std::string_view> lines = code_lines(*script.text);
  const auto call =
      std::find_if(lines.rbegin(), lines.rend(), [&](std::string_view code) { return is_call_of(code, hook); });
  return {
      Verdict::kAdvice,
      "hooks",
      fmt::format(
          "{} calls gpuyard last, whose status of 0 can mask that of a health check before it: move the call up", key),
      script.path + ", at its top",
      {std::string{call->starts_with("exec ") ? call->substr(5) : *call}}};
}

Check check_hook(const SlurmSetup& setup, std::string_view key, std::string_view hook, std::string_view loss) {
  const std::vector<std::string> settings = setup.slurm.all(key);
  std::vector<HookScript> scripts;
  for (const std::string& setting : settings) std::ranges::move(setup.scripts(setting), std::back_inserter(scripts));
  for (const HookScript& script : scripts) {
    if (key == "TaskEpilog" && !script.anyone_can_run) {
      return {Verdict::kFault,
              "hooks",
              "users cannot run the TaskEpilog, or reach its folder",
              "",
              {"chmod a+rx " + shell_word(script.path)}};
    }
    if (script.text && calls_gpuyard(script, hook)) return check_place(script, key, hook);
  }
  if (!std::ranges::all_of(scripts, [](const HookScript& script) { return script.text.has_value(); })) {
    return {Verdict::kAdvice,
            "hooks",
            fmt::format("only root can see whether {} calls gpuyard", key),
            "",
            {"sudo gpuyard doctor"}};
  }
  const std::string ours = fmt::format("{}/{}", setup.hooks, hook);
  Check check{Verdict::kFault, "hooks", fmt::format("{} does not call gpuyard, so {}", key, loss)};
  if (!settings.empty() && settings.back().ends_with('*')) {
    check.lines = {fmt::format("ln -s {} {}", shell_word(ours),
                               shell_word(fmt::format("{}/{}", parent_folder(settings.back()), hook)))};
  } else if (scripts.empty()) {
    if (!settings.empty()) check.finding = fmt::format("{} names {}, which is not there", key, settings.back());
    check.file = setup.folder + "/slurm.conf";
    check.lines = {fmt::format("{}={}", key, ours)};
  } else {
    check.file = scripts.back().path + (key == "TaskEpilog" ? ", before it exits" : ", at its top");
    if (key != "TaskEpilog") check.details = {"At the end, its status of 0 would mask that of a health check."};
    check.lines = {shell_word(ours)};
  }
  return check;
}

}  // namespace

Checks check_slurm(const SlurmSetup& setup) {
  Checks checks;
  check_plugins(setup, checks);
  checks.push_back(check_hook(setup, "Prolog", "prolog",
                              "a job's partition, account and GPUs are taken from its own variables, unchecked"));
  checks.push_back(check_hook(setup, "Epilog", "epilog",
                              "no job has an exit code, and one that the daemon misses leaves no record"));
  checks.push_back(check_hook(setup, "TaskEpilog", "task-epilog", "jobs get no report and no link"));
  return checks;
}

}  // namespace gpuyard
