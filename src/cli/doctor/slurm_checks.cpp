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

bool calls_gpuyard(const HookScript& script, std::string_view hook) {
  return std::ranges::any_of(split(*script.text, '\n'), [&](std::string_view line) {
    const bool is_ours =
        line.find("slurm \"${hook##*/}\"") != std::string_view::npos && script.path.ends_with(fmt::format("/{}", hook));
    const std::string code{line.substr(0, line.find('#'))};
    return is_ours || mentions(code, fmt::format("gpuyard/{}", hook)) || mentions(code, fmt::format("slurm {}", hook));
  });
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
    if (script.text && calls_gpuyard(script, hook))
      return {Verdict::kFine, "hooks", fmt::format("{} calls gpuyard", key)};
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
    check.file = scripts.back().path + ", before it exits";
    check.lines = {shell_word(ours)};
  }
  return check;
}

}  // namespace

Checks check_slurm(const SlurmSetup& setup) {
  Checks checks;
  check_plugins(setup, checks);
  checks.push_back(check_hook(setup, "Prolog", "prolog", "a job's partition, account and GPUs are its own word"));
  checks.push_back(check_hook(setup, "Epilog", "epilog",
                              "no job has an exit code, and one that the daemon misses leaves no record"));
  checks.push_back(check_hook(setup, "TaskEpilog", "task-epilog", "jobs get no report and no link"));
  return checks;
}

}  // namespace gpuyard
