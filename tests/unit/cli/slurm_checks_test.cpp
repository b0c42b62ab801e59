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
      lines_for("taskplugin = task/affinity # "
                "ours\r\nPrologFlags=Alloc\r\nTaskEpilog=/site/end.sh\nEpilog=/site/epilog.d/*\n"),
      IsSupersetOf(
          {"/etc/slurm/slurm.conf: TaskPlugin=task/affinity,task/cgroup",
           "/etc/slurm/slurm.conf: PrologFlags=Alloc,Contain", "/etc/slurm/slurm.conf: Prolog=/opt/gpuyard/prolog",
           "/site/end.sh, before it exits: /opt/gpuyard/task-epilog",
           ": ln -s /opt/gpuyard/epilog /site/epilog.d/epilog", "/etc/slurm/cgroup.conf: ConstrainRAMSpace=yes"}));
}

TEST(Doctor, PutsOurPrologAndEpilogAtTheTopOfTheSitesOwn) {
  EXPECT_THAT(lines_for("Prolog=/site/begin.sh\nEpilog=/site/end.sh\n"),
              IsSupersetOf({"/site/begin.sh, at its top: /opt/gpuyard/prolog",
                            "/site/end.sh, at its top: /opt/gpuyard/epilog"}));
}

TEST(Doctor, NoticesWhereOurEpilogMasksAnotherCommandsStatus) {
  const auto masks = [](const std::string& text) {
    const SlurmSetup setup{.slurm = SlurmConfig::parse("Epilog=/site/end.sh"),
                           .scripts = [&](const std::string& path) { return std::vector<HookScript>{{path, text}}; }};
    return std::ranges::any_of(
        check_slurm(setup), [](const Check& check) { return check.finding.starts_with("Epilog calls gpuyard last"); });
  };
  EXPECT_TRUE(masks("#!/bin/sh\nnhc\n/opt/gpuyard/epilog  # ours\n\n"));
  EXPECT_TRUE(masks("nhc\nif [ -x /usr/bin/gpuyard ]; then\n  gpuyard slurm epilog\nfi\nexit $?\n"));
  EXPECT_TRUE(masks("TIMEOUT=9 nhc\nexec /opt/gpuyard/epilog\n"));
  EXPECT_FALSE(masks("#!/bin/sh\n/opt/gpuyard/epilog\nnhc\n"));
  EXPECT_FALSE(masks("nhc\nstatus=$?\n/opt/gpuyard/epilog\nexit $status\n"));
  EXPECT_FALSE(masks("#!/bin/sh\nexport GPUYARD_SOCKET=/run/x\nPATH=/bin\nexec /opt/gpuyard/epilog\n"));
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
