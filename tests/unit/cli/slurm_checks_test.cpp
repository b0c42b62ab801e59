#include "cli/doctor/slurm_checks.h"

#include <gmock/gmock.h>

namespace gpuyard {
namespace {

using testing::IsSupersetOf;

std::vector<std::string> lines_for(std::string_view slurm_conf) {
  const SlurmSetup setup{.folder = "/etc/slurm",
                         .slurm = SlurmConfig::parse(slurm_conf),
                         .hooks = "/opt/gpuyard",
                         .scripts = [](const std::string& path) {
                           if (path == "/site/secret") return std::vector<HookScript>{{path, std::nullopt, false}};
                           return std::vector<HookScript>{{path, "# /opt/gpuyard/task-epilog\n"}};
                         }};
  std::vector<std::string> lines;
  for (const Check& check : check_slurm(setup)) {
    for (const std::string& line : check.lines) lines.push_back(check.file + ": " + line);
  }
  return lines;
}

TEST(Doctor, KeepsWhatTheSiteHasInTheLinesThatItPrints) {
  EXPECT_THAT(
      lines_for("\xEF\xBB\xBFtaskplugin = task/affinity # "
                "ours\r\nPrologFlags=Alloc\r\nTaskEpilog=/site/end.sh\nEpilog=/site/epilog.d/*\n"),
      IsSupersetOf(
          {"/etc/slurm/slurm.conf: TaskPlugin=task/affinity,task/cgroup",
           "/etc/slurm/slurm.conf: PrologFlags=Alloc,Contain", "/etc/slurm/slurm.conf: Prolog=/opt/gpuyard/prolog",
           "/site/end.sh, before it exits: /opt/gpuyard/task-epilog",
           ": ln -s /opt/gpuyard/epilog /site/epilog.d/epilog", "/etc/slurm/cgroup.conf: ConstrainRAMSpace=yes"}));
}

TEST(Doctor, NeverAdvisesReplacingAScriptThatItCannotRead) {
  EXPECT_THAT(lines_for("Prolog=/site/secret\nTaskEpilog=/site/secret\n"),
              testing::AllOf(IsSupersetOf({": sudo gpuyard doctor", ": chmod a+rx /site/secret"}),
                             testing::Each(testing::Not(testing::HasSubstr("Prolog=")))));
}

TEST(SlurmConf, NamesTheNodeOnAHostOnlyIfThereIsJustOne) {
  const SlurmConfig slurm = SlurmConfig::parse(
      "NodeName=DEFAULT CPUs=8\n"
      "NodeName=g[01-03]\n"
      "NodeName=a[1-2] NodeHostName=rack[7-8].example.org\n"
      "NodeName=half[1-2] NodeHostname=big Port=[6001-6002]\n");
  EXPECT_EQ(node_on_host(slurm, "g02"), "g02");
  EXPECT_EQ(node_on_host(slurm, "rack8"), "a2");
  EXPECT_EQ(node_on_host(slurm, "big"), std::nullopt);
  EXPECT_EQ(node_on_host(slurm, "login"), std::nullopt);
}

}  // namespace
}  // namespace gpuyard
