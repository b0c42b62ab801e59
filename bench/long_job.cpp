// long_job HISTORY DAYS: stores an 8-GPU job of that length, sampled each second, through the daemon's own history.

#include <random>

#include "base/text.h"
#include "history/history.h"
#include "insight/diagnosis.h"

namespace gpuyard {
namespace {

constexpr std::uint8_t kGpus = 8;
// The daemon's own 8 s would take hours, and store the same rows.
constexpr Duration kBetweenCommits = 10min;

Row made_up_sample(WallTime start, std::minstd_rand& dice) {
  const double noise = std::uniform_real_distribution{0.9, 1.0}(dice);
  Row row{.start = start, .end = start + 1s};
  row.set(kHost, Channel::kCpuCores, 30 * noise);
  row.set(kHost, Channel::kCpuAllocatedCores, 64);
  row.set(kHost, Channel::kMemoryUsed, (200_GiB).real() * noise);
  for (std::uint8_t gpu = 0; gpu < kGpus; ++gpu) {
    row.set(Source{gpu}, Channel::kGpuUtilization, 99 * noise);
    row.set(Source{gpu}, Channel::kGpuMemoryUsed, (60_GiB).real());
    row.set(Source{gpu}, Channel::kGpuMemoryLimit, (80_GiB).real());
    row.set(Source{gpu}, Channel::kGpuPower, 650 * noise);
    row.set(Source{gpu}, Channel::kGpuPowerLimit, 700);
    row.set(Source{gpu}, Channel::kPcieToGpu, 2e8 * noise);
    row.set(Source{gpu}, Channel::kPcieFromGpu, 1e7 * noise);
  }
  return row;
}

void store_job(const std::string& path, Duration length) {
  History history{path, Disk::kLocal, [](const JobPart& part) { return diagnose({&part, 1}, {}); }};
  Job job{.key = JobKey{1},
          .kind = JobKind::kSlurm,
          .cluster = "hpc",
          .id = "1",
          .node = "g1",
          .start = wall_now() - length};
  for (int gpu = 0; gpu < kGpus; ++gpu)
    job.gpus.push_back(
        {.uuid = fmt::format("GPU-{}", gpu), .index = gpu, .simulated = true, .holds = {{.from = job.start}}});
  std::minstd_rand dice{1};
  while (!job.end) {
    Series samples;
    for (const Duration until = job.elapsed + kBetweenCommits; job.elapsed < until; job.elapsed += 1s)
      job.totals.merge(samples.emplace_back(made_up_sample(job.start + job.elapsed, dice)).cells);
    if (job.elapsed >= length) job.end = job.start + job.elapsed;
    for (JobGpu& gpu : job.gpus) gpu.holds.back().to = job.end;
    history.jobs().stage({job, std::move(samples)});
    history.commit(History::Outlasting::kTheDaemon);
  }
}

}  // namespace
}  // namespace gpuyard

int main(int argc, char** argv) {
  const auto days = argc == 3 ? gpuyard::to_number<int>(argv[2]) : std::nullopt;
  if (!days) return 2;
  gpuyard::store_job(argv[1], std::chrono::days{*days});
}
