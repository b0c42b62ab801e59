#include "metrics/job_families.h"

#include <random>

#include "gpu_examples.h"
#include "metrics/page_lines.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Job slurm_job(std::int64_t key, WallTime start = kMorning + 700ms) {
  return {.key = JobKey{key},
          .kind = JobKind::kSlurm,
          .cluster = "hpc",
          .id = "4312",
          .node = "g1",
          .name = "train",
          .command = "train --token hush",
          .user = "ada",
          .partition = "vision",
          .start = start};
}

Job ended_after(Job job, Duration length) {
  job.elapsed = length;
  job.end = job.start + length;
  return job;
}

PageLines job_page(const std::vector<RunningJob>& running, const EndedJobs& ended = EndedJobs{5min}) {
  return PageLines{[&](Exposition& page) { write_job_families(running, ended, page); }};
}

TEST(JobFamilies, TellWhoseJobItIsAndLeaveOutWhatWasNotRead) {
  Job job = slurm_job(1);
  job.array = {.job = 4300, .task = 12};
  job.pressure = {.cpu = 1.5, .io = 4};
  const Cells none;
  const PageLines page = job_page({{&job, &none}});

  EXPECT_THAT(
      page.lines("gpuyard_job_info"),
      ElementsAre(R"(gpuyard_job_info{cluster="hpc",node="g1",job_id="4312",user="ada",partition="vision",)"
                  R"(start="1772442000",name="train",kind="slurm",requested="false",uid="0",array_job_id="4300",)"
                  R"(array_task_id="12"} 1)"));
  EXPECT_THAT(page.values("gpuyard_job_pressure_seconds_total"), ElementsAre(1.5, 0, 4));
  for (const char* missing : {"gpuyard_job_cpu_seconds_total", "gpuyard_job_memory_used_bytes",
                              "gpuyard_job_oom_kills_total", "gpuyard_job_end_time_seconds", "gpuyard_job_gpu_info"}) {
    EXPECT_THAT(page.lines(missing), IsEmpty());
  }
  EXPECT_THAT(page.text(), Not(HasSubstr("hush")));
}

TEST(JobFamilies, CountersHoldEverySampleInBaseUnits) {
  Job job = slurm_job(1);
  job.elapsed = 30s;
  job.gpus = {{.uuid = "MIG-1", .index = 2, .mig_slot = 1, .holds = {{.fraction = 4_GiB, .from = job.start + 5s}}}};
  Row row;
  for (int second = 0; second < 20; ++second) {
    row = {.start = kMorning, .end = kMorning + 1s};
    row.set(Source{0}, Channel::kGpuUtilization, second == 7 ? 90 : 0);
    row.set(Source{0}, Channel::kPcieToGpu, second == 7 ? 3e9 : 0);
    row.set(Source{0}, Channel::kGpuSmClock, 1800);
    job.totals.merge(row.cells);
  }
  const PageLines page = job_page({{&job, &row.cells}});

  EXPECT_THAT(page.values("gpuyard_job_gpu_utilization_ratio", R"(gpu="2:1",uuid="MIG-1")"), ElementsAre(0));
  EXPECT_THAT(page.values("gpuyard_job_gpu_busy_seconds_total"), ElementsAre(0.9));
  EXPECT_THAT(page.values("gpuyard_job_gpu_sampled_seconds_total"), ElementsAre(20));
  EXPECT_THAT(page.values("gpuyard_job_gpu_allocated_seconds_total"), ElementsAre(25));
  EXPECT_THAT(page.values("gpuyard_job_gpu_pcie_to_gpu_bytes_total"), ElementsAre(3e9));
  EXPECT_THAT(page.values("gpuyard_job_gpu_sm_clock_hertz"), ElementsAre(1.8e9));
  EXPECT_THAT(page.values("gpuyard_job_gpu_memory_limit_bytes"), ElementsAre((4_GiB).real()));
}

TEST(JobFamilies, ATotalNeitherFallsNorDriftsThroughAnIdleWeek) {
  std::minstd_rand random{7};
  Stat total{.mean = 2.6e10, .seconds = 86400};
  const double moved = total.integral();
  for (int second = 0; second < 7 * 86400; ++second) {
    const double before = total.integral();
    total.merge({.seconds = 1 + static_cast<double>(random() % 1000) / 1e6});
    ASSERT_GE(total.integral(), before);
  }
  EXPECT_NEAR(total.integral() / moved, 1, 1e-9);
}

TEST(JobFamilies, ARequeuedRunStandsBesideItsEarlierOne) {
  EndedJobs ended{5min};
  Job first = ended_after(slurm_job(1), 60s);
  first.ending.remark = "requeued";
  ended.add(first, kBoot);
  const Job second = slurm_job(2, kMorning + 2min);
  const PageLines page = job_page({{&second}}, ended);

  EXPECT_THAT(page.values("gpuyard_job_running", R"(start="1772442120")"), ElementsAre(1));
  EXPECT_THAT(page.values("gpuyard_job_running", R"(start="1772442000")"), ElementsAre(0));
  EXPECT_THAT(page.values("gpuyard_job_outcome_info", R"(outcome="requeued")"), ElementsAre(1));
}

TEST(JobFamilies, NoSeriesIsGivenTwice) {
  EndedJobs ended{5min};
  ended.add(ended_after(slurm_job(1), 60s), kBoot);
  Job revived = slurm_job(1);
  revived.partition = "known-by-now";
  EXPECT_THAT(job_page({{&revived}}, ended).values("gpuyard_job_running"), ElementsAre(1));

  ended.add(ended_after(slurm_job(1), 90s), kBoot + 30s);
  EXPECT_THAT(job_page({}, ended).values("gpuyard_job_elapsed_seconds_total"), ElementsAre(90));

  const Job in_the_same_second = slurm_job(2, kMorning + 900ms);
  EXPECT_THAT(job_page({{&in_the_same_second}}, ended).values("gpuyard_job_running"), ElementsAre(1));
}

TEST(EndedJobs, GoAfterTheirTimeOrWhenThereAreTooMany) {
  EndedJobs ended{5min};
  for (std::int64_t key = 0; key < std::int64_t{EndedJobs::kMost} + 2; ++key)
    ended.add(ended_after(slurm_job(key), 1s), kBoot + key * 1ms);
  EXPECT_EQ(ended.dropped(), 2);
  EXPECT_EQ(ended.all().front().job.key, JobKey{2});

  ended.expire(kBoot + 5min + 1001ms);
  EXPECT_EQ(ended.all().size(), 1);
  EXPECT_EQ(ended.dropped(), 2);
}

}  // namespace
}  // namespace gpuyard
