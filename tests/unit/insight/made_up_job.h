#pragma once

#include <gmock/gmock.h>

#include "gpu_examples.h"
#include "insight/diagnosis.h"

namespace gpuyard {

/// A stretch of a job with 8 cores, 64 GiB of RAM and cards of 80 GiB and 400 W.
struct Stretch {
  Duration length = 1h;
  std::vector<double> loads{95};
  std::optional<double> cores = 5;
  double gpu_gibibytes = 50;
  double to_gpu = 3e8;
  std::optional<double> watts;
  double ram_gibibytes = 40;
  std::vector<std::pair<Channel, double>> more;
};

class MadeUpJob : public testing::Test {
 protected:
  using enum Channel;

  void live(const Stretch& stretch) {
    constexpr Duration kStep = 10s;
    while (part.job.gpus.size() < stretch.loads.size())
      part.job.gpus.push_back({.index = static_cast<int>(part.job.gpus.size()), .holds = {{.from = kMorning}}});
    for (const WallTime end = *part.job.end + stretch.length; *part.job.end < end; *part.job.end += kStep) {
      Row& row = part.series.emplace_back(Row{.start = *part.job.end, .end = *part.job.end + kStep});
      row.set(kHost, kCpuCores, stretch.cores);
      row.set(kHost, kCpuAllocatedCores, allocated);
      row.set(kHost, kMemoryUsed, stretch.ram_gibibytes * (1_GiB).real());
      row.set(kHost, kMemoryLimit, (64_GiB).real());
      for (std::size_t place = 0; place < stretch.loads.size(); ++place) {
        const Source gpu{static_cast<std::uint8_t>(place)};
        row.set(gpu, kGpuUtilization, stretch.loads[place]);
        row.set(gpu, kGpuMemoryUsed, stretch.gpu_gibibytes * (1_GiB).real());
        row.set(gpu, kGpuMemoryLimit, (80_GiB).real());
        row.set(gpu, kGpuPower, stretch.watts.value_or(60 + (3 * stretch.loads[place])));
        row.set(gpu, kGpuPowerLimit, 400);
        row.set(gpu, kPcieToGpu, stretch.to_gpu);
      }
      for (const auto& [channel, value] : stretch.more)
        row.set(info(channel).of_gpu ? Source{0} : kHost, channel, value);
    }
  }

  std::vector<Finding> findings() { return diagnose({&part, 1}, {}); }
  Finding first() { return findings().at(0); }
  std::vector<std::string> codes() {
    std::vector<std::string> found;
    for (const Finding& finding : findings()) found.push_back(finding.code);
    return found;
  }
  std::vector<std::string> codes_of(const Stretch& only) {
    part = kNewJob;
    live(only);
    return codes();
  }

  inline static const JobPart kNewJob{
      .job = {
          .kind = JobKind::kSlurm, .node = "g1", .start = kMorning, .end = kMorning, .allowance = {.requested = true}}};
  JobPart part = kNewJob;
  double allocated = 8;
};

}  // namespace gpuyard
