#include <gmock/gmock.h>

#include "cli/booking/job_name.h"
#include "cli/reports/report_text.h"
#include "gpu_examples.h"

namespace gpuyard {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Words = std::vector<std::string>;

TEST(ReportText, FitsOnAGlance) {
  const JobReport job{.id = "e17",
                      .name = "train.py",
                      .end = kMorning,
                      .elapsed = 2h + 4min,
                      .outcome = "exit 0",
                      .url = "http://127.0.0.1:9847/job/e17",
                      .cpu = {.allocated_cores = 8, .mean_cores = 7.6},
                      .gpus = {{.mean_utilization_percent = 31,
                                .peak_memory = 9_GiB,
                                .memory_limit = 81510_MiB,
                                .mean_pcie_to_gpu = 2.1e8,
                                .mean_pcie_from_gpu = 1e7}}};
  EXPECT_EQ(report_text(job, Detail::kBrief, std::nullopt),
            "job e17 (train.py) ended after 2h 04m, exit 0\n"
            "  CPU          7.6 of 8 cores              ███████████████████░\n"
            "  RAM          not measured\n"
            "  GPU 0        31 %                        ██████░░░░░░░░░░░░░░\n"
            "  GPU memory   9.0 of 79.6 GiB peak        ██░░░░░░░░░░░░░░░░░░\n"
            "  PCIe         210 MB/s to GPU, 10 MB/s from GPU\n"
            "  http://127.0.0.1:9847/job/e17\n");
}

TEST(Tunnel, IsOfferedOnlyForALoopbackLinkOverSsh) {
  EXPECT_EQ(tunnel_command("http://127.0.0.1:9847/job/e1", "10.0.0.2 5000 10.0.0.9 22", "ada"),
            "ssh -L 9847:127.0.0.1:9847 ada@10.0.0.9");
  EXPECT_EQ(tunnel_command("http://[::1]:80/", "::2 5000 ::9 2222", ""), "ssh -L '80:[::1]:80' -p 2222 ::9");
  EXPECT_EQ(tunnel_command("https://gpus.example.org:8443/", "10.0.0.2 5000 10.0.0.9 22", "ada"), std::nullopt);
  EXPECT_EQ(tunnel_command("http://127.0.0.1:9847/", "", "ada"), std::nullopt);
}

std::string name_of(const Words& command) {
  return job_name(command, [](const std::string& word) { return word != "hunter2.js"; });
}

TEST(JobName, IsTheScriptOrModuleAndNeverAnotherArgument) {
  EXPECT_EQ(name_of({"python3", "-u", "scripts/train.py", "--token", "x"}), "train.py");
  EXPECT_EQ(name_of({"torchrun", "--nproc-per-node", "2", "main.py"}), "main.py");
  EXPECT_EQ(name_of({"/opt/bin/python", "-m", "vllm.serve"}), "vllm.serve");
  EXPECT_EQ(name_of({"upload", "--token", "hunter2.js"}), "upload");
  EXPECT_EQ(name_of({"sh", "-c", "TOKEN=x ./go.sh"}), "sh");
}

TEST(JobName, HoldsNothingOfASettingAQuotedCommandOrAScriptsOwnFlag) {
  const auto name = [](const Words& command) { return job_name(command, [](const std::string&) { return false; }); };
  EXPECT_EQ(name({"TOKEN=a/hunter2", "python", "train.py"}), "command");
  EXPECT_EQ(name({"python train.py --token hunter2"}), "command");
  EXPECT_EQ(name({"python", "tool", "-m", "hunter2"}), "python");
  EXPECT_EQ(name({"python", "-c", "pass", "-m", "hunter2"}), "python");
  EXPECT_EQ(name({"python", "-", "-m", "hunter2"}), "python");
  EXPECT_EQ(name({"python", "-X", "dev", "-um", "pkg.train", "-m", "hunter2"}), "pkg.train");
  EXPECT_EQ(name({"python", "-m"}), "python");
  EXPECT_EQ(name({"python\u00a0up\u00a0hunter2"}), "command");
}

TEST(ReportText, NamesTheGroupOnlyIfItIsNotTheUsersOwn) {
  JobReport job{.id = "e1", .user = "alice", .partition = "alice"};
  EXPECT_THAT(report_text(job, Detail::kFull, std::nullopt), HasSubstr("User         alice\n  Started"));
  job.partition = "vision";
  EXPECT_THAT(report_text(job, Detail::kFull, std::nullopt), HasSubstr("\n  Group        vision\n"));
  job.kind = JobKind::kSlurm;
  EXPECT_THAT(report_text(job, Detail::kFull, std::nullopt), HasSubstr("\n  Partition    vision\n"));
}

TEST(ReportText, ShowsLittleUseAsSomeAndADecimalSizeAsItWasAsked) {
  const JobReport job{.cpu = {.allocated_cores = 2, .mean_cores = 0.002},
                      .gpus = {{.peak_memory = 2_GiB, .memory_limit = Bytes{4'000'000'000}}}};
  EXPECT_THAT(report_text(job, Detail::kBrief, std::nullopt),
              AllOf(HasSubstr("under 0.01 of 2 cores"), HasSubstr("2.0 of 3.7 GiB peak"), HasSubstr("(of 4 GB)")));
}

}  // namespace
}  // namespace gpuyard
