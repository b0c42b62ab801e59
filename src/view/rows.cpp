#include "view/rows.h"

#include "model/gpu_row.h"

namespace gpuyard {
namespace {

/// A scrape has only the newest limit, and the row's memory may be from before a fraction was lowered.
void raise_limits(const Job& job, Row& row) {
  for (std::size_t place = 0; place < job.gpus.size(); ++place) {
    const JobGpu& gpu = job.gpus[place];
    const Source source{static_cast<std::uint8_t>(place)};
    for (const Hold& hold : gpu.holds) {
      if (!hold.to || *hold.to <= row.start || hold.from >= row.end) continue;
      const auto limit = real(hold.fraction ? hold.fraction : gpu.usable_memory);
      if (limit <= row.cells.max(source, Channel::kGpuMemoryLimit)) continue;
      row.cells.take(source, Channel::kGpuMemoryLimit);
      row.set(source, Channel::kGpuMemoryLimit, limit);
    }
  }
}

}  // namespace

void append_row(const Counters& before, const Counters& scrape, JobPart& part) {
  for (const Source source : scrape.disowned_since(before)) {
    for (Row& row : part.series) disown(row.cells, source);
  }
  raise_limits(part.job, part.series.emplace_back(scrape.since(before, part.job.start)));
}

}  // namespace gpuyard
