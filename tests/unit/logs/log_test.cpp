#include "formats/logs/log.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "base/file.h"
#include "formats/series_csv.h"
#include "gpu_examples.h"
#include "insight/diagnosis.h"
#include "model/thinning.h"

namespace gpuyard {
namespace {

Result<Log> read_text(std::string_view text) {
  const UniqueFd file{::memfd_create("log", 0)};
  EXPECT_TRUE(write_all(file.get(), text));
  ::lseek(file.get(), 0, SEEK_SET);
  return read_log(file.get(), {});
}

/// With uneven rows, a gap, and a MIG instance that joins late.
JobPart starved_slurm_job(std::size_t rows, std::mt19937& dice) {
  JobPart part{{.kind = JobKind::kSlurm, .node = "g1", .start = kMorning, .allowance = {8, 64_GiB, true}}};
  std::uniform_real_distribution<double> noise{0.9, 1};
  WallTime time = kMorning;
  for (std::size_t at = 0; at < rows; ++at) {
    if (at == rows / 2) time += 10min;
    Row& row = part.series.emplace_back(Row{time, time + from_seconds(7 * noise(dice))});
    time = row.end;
    row.set(kHost, Channel::kCpuCores, 8 * noise(dice));
    row.set(kHost, Channel::kCpuAllocatedCores, 8);
    row.set(kHost, Channel::kMemoryLimit, (64_GiB).real());
    row.cells.merge(Source{0}, Channel::kGpuUtilization, {30 * noise(dice), 2, 97, row.seconds()});
    if (at >= rows / 3) row.set(Source{1}, Channel::kGpuSmActivity, 0);
  }
  part.job.end = time;
  part.job.gpus = {
      {.uuid = "GPU-3", .index = 3, .holds = {{.from = kMorning}}},
      {.uuid = "MIG-1", .index = 1, .mig_slot = 2, .shared = true, .holds = {{.from = part.series[rows / 3].start}}}};
  return part;
}

TEST(Log, OfAnExportHasTheJobsRowsAndFindings) {
  std::mt19937 dice{1};
  for (const std::uint64_t oom_kills : {0U, 2U}) {
    JobPart job = starved_slurm_job(kMostRows, dice);
    job.job.oom_kills = oom_kills;
    const std::string exported = series_csv({&job, 1});
    Log log = read_text(exported).or_throw();

    std::vector<Finding> had = diagnose({&job, 1}, {});
    std::vector<Finding> has = diagnose(log.parts, {});
    EXPECT_THAT(to_json(had), testing::HasSubstr("#SBATCH"));
    EXPECT_EQ(to_json(has), to_json(had));
    log.parts.front().job.kind = JobKind::kSlurm;
    EXPECT_TRUE(series_csv(std::span{log.parts}.first(1)) == exported);
  }
}

TEST(Log, ThatIsDamagedIsReadInOrderOrRefused) {
  std::mt19937 dice{2};
  const JobPart job = starved_slurm_job(12, dice);
  const std::array<std::string, 4> logs{
      series_csv({&job, 1}),
      "timestamp, utilization.gpu [%], memory.free, memory.used, clocks_event_reasons.active\n"
      "2026/03/02 09:00:00.100, 5 %, 9 MiB, 1 MiB, 0x04\n2026/03/02 09:00:00.102, 7 %, 9 MiB, [N/A], 0x40\n"
      "2026/03/02 09:00:01.100, 5 %, 9 MiB, 1 MiB, 0x04\n2026/03/02 09:00:01.102, 7 %, 9 MiB, 1 MiB, 0x40",
      "#Time gpu sm tviol\n#HH:MM:SS Idx % bool\n 23:59:59 0 5 0 \n 00:00:00 0 - 1 \n 00:00:01 0 9 0 \n",
      "time;cpu_cores;memory_used_bytes\n1772442000,5;1,250;\"1.000.000\"\n1772442001,5;2;1e9\n"};
  constexpr std::string_view kDamage = "0199,;.\"\n\r\t #-:/e[(\xff";
  int read = 0;
  for (std::size_t round = 0; round < 4000; ++round) {
    std::string text = logs.at(round % logs.size());
    for (auto edits = 1 + (dice() % 3); edits > 0; --edits)
      text.replace(dice() % text.size(), dice() % 3, dice() % 4, kDamage[dice() % kDamage.size()]);
    const auto log = read_text(text);
    if (!log) {
      ASSERT_EQ(log.error().fault, Fault::kInvalid) << text;
      continue;
    }
    ++read;
    for (const JobPart& part : log->parts) {
      ASSERT_FALSE(part.series.empty()) << text;
      ASSERT_TRUE(std::ranges::is_sorted(part.series, {}, &Row::start)) << text;
      ASSERT_TRUE(std::ranges::all_of(part.series, [](const Row& row) { return row.start <= row.end; })) << text;
    }
  }
  EXPECT_GT(read, 400);
}

}  // namespace
}  // namespace gpuyard
