#include "formats/logs/nodes.h"

#include <algorithm>

#include "model/thinning.h"

namespace gpuyard {
namespace {

/// No card that is used for training has less, so it is likely a part of one.
constexpr Bytes kSmallestCard = 5632_MiB;

using GivenLimits = std::array<std::optional<double>, kChannels.size()>;

GivenLimits limits_given(const LogFacts& facts) {
  GivenLimits limits;
  limits[slot_of(Channel::kCpuAllocatedCores)] = facts.cores;
  limits[slot_of(Channel::kMemoryLimit)] = real(facts.memory);
  limits[slot_of(Channel::kGpuMemoryLimit)] = real(facts.gpu_memory);
  limits[slot_of(Channel::kGpuPowerLimit)] = facts.power_limit_watts;
  return limits;
}

/// A row of one track.
struct Piece {
  Track::Span span;
  const Track* track;
  std::size_t row;
  Source source;
};

std::vector<Piece> pieces_in_order(const LoggedNode& node) {
  std::vector<Piece> pieces;
  std::uint8_t gpus = 0;
  for (const LoggedDevice& device : node.devices) {
    const Source source = device.gpu ? Source{gpus++} : kHost;
    for (std::size_t row = 0; row < device.track.spans().size(); ++row)
      pieces.push_back({device.track.spans()[row], &device.track, row, source});
  }
  std::ranges::stable_sort(pieces, {}, [](const Piece& piece) { return piece.span.start; });
  return pieces;
}

void set_limits(Row& row, std::span<const Piece> pieces, const GivenLimits& limits) {
  for (const ChannelInfo& known : kChannels) {
    const std::optional<double>& limit = limits[slot_of(known.channel)];
    if (!known.of_gpu) row.set(kHost, known.channel, limit);
    for (const Piece& piece : pieces) {
      if (known.of_gpu && piece.source != kHost) row.set(piece.source, known.channel, limit);
    }
  }
}

Row row_of(std::span<const Piece> pieces, const GivenLimits& limits) {
  Row row{pieces.front().span.start, pieces.front().span.end};
  Sample host;  // Each GPU's row repeats it.
  for (const Piece& piece : pieces) {
    // GPUs that are asked one after the other answer a little apart, which makes no row longer.
    if (piece.track->step() > 0s) row.end = std::max(row.end, piece.span.end);
    for (std::size_t at = 0; at < piece.track->channels().size(); ++at) {
      const Channel channel = piece.track->channels()[at];
      const std::optional<Stat>& stat = piece.track->stats(piece.row)[at];
      if (!stat || limits[slot_of(channel)]) continue;
      if (info(channel).of_gpu) {
        if (piece.source != kHost) row.cells.merge(piece.source, channel, *stat);
      } else if (std::optional<Stat>& kept = host[slot_of(channel)]; !kept || kept->seconds < stat->seconds) {
        kept = stat;
      }
    }
  }
  for (const ChannelInfo& known : kChannels) {
    if (const auto& stat = host[slot_of(known.channel)]) row.cells.merge(kHost, known.channel, *stat);
  }
  set_limits(row, pieces, limits);
  return row;
}

Series series_of(const LoggedNode& node, Duration step, const GivenLimits& limits) {
  const std::vector<Piece> pieces = pieces_in_order(node);
  Series series;
  for (auto first = pieces.begin(); first != pieces.end();) {
    const Track::Span& span = first->span;
    const auto last = std::find_if(first + 1, pieces.end(), [&](const Piece& piece) {
      if (step > 0s) return piece.span.start.time_since_epoch() / step != span.start.time_since_epoch() / step;
      return piece.track == first->track || piece.span.start > span.start + (span.end - span.start) / 2;
    });
    // An export's times and durations are rounded apart, and stay as they are.
    if (!series.empty() && series.back().end > span.start + 2ms) series.back().end = span.start;
    const Row row = row_of({first, last}, limits);
    series.push_back(row);  // A copy has no spare capacity.
    first = last;
  }
  const WallTime start = series.front().start;
  return series.size() > 2 * kMostRows ? thin_final(std::move(series), start) : series;
}

/// The latest, since a limit can change. Some tools write 0 for none.
std::optional<double> last_limit(const Series& series, Source source, Channel channel) {
  const auto row = std::find_if(series.rbegin(), series.rend(),
                                [&](const Row& each) { return each.cells.max(source, channel) > 0; });
  return row == series.rend() ? std::nullopt : row->cells.max(source, channel);
}

std::optional<Bytes> whole_bytes(std::optional<double> size) {
  return size ? std::optional{Bytes{static_cast<std::uint64_t>(*size)}} : std::nullopt;
}

std::optional<double> integral(const Job& job, Source source, Channel channel) {
  const Stat* stat = job.totals.find(source, channel);
  return stat == nullptr ? std::nullopt : std::optional{stat->integral()};
}

void add_gpu(JobPart& part, const LoggedDevice& device, JobGpu gpu, Duration shift) {
  if (gpu.idle_since) *gpu.idle_since += shift;
  const Source source{static_cast<std::uint8_t>(part.job.gpus.size())};
  gpu.usable_memory = whole_bytes(last_limit(part.series, source, Channel::kGpuMemoryLimit));
  gpu.energy_joules = integral(part.job, source, Channel::kGpuPower);
  const bool is_small = gpu.usable_memory && *gpu.usable_memory < kSmallestCard;
  const bool is_part = device.booking ? device.booking != "whole" : is_small;
  gpu.holds.push_back({.fraction = is_part ? gpu.usable_memory : std::nullopt,
                       .from = device.track.spans().front().start + shift,
                       .to = part.job.end,
                       .with_others = is_part});
  if (is_part) gpu.usable_memory = device.card_memory;
  part.job.gpus.push_back(std::move(gpu));
}

JobPart part_of(LoggedNode node, Duration step, const GivenLimits& limits, Duration shift) {
  JobPart part{std::move(node.job), series_of(node, step, limits)};
  Job& job = part.job;
  for (Row& row : part.series) {
    row.start += shift;
    row.end += shift;
    job.totals.merge(row.cells);
  }
  job.kind = JobKind::kFile;
  job.start = part.series.front().start;
  job.elapsed = part.series.back().end - job.start;
  if (!node.is_running) job.end = part.series.back().end;
  job.allowance = {last_limit(part.series, kHost, Channel::kCpuAllocatedCores),
                   whole_bytes(last_limit(part.series, kHost, Channel::kMemoryLimit))};
  job.allowance.requested = limits[slot_of(Channel::kCpuAllocatedCores)] || limits[slot_of(Channel::kMemoryLimit)] ||
                            node.requested.value_or(job.allowance.cores || job.allowance.memory);
  job.cpu_seconds = integral(job, kHost, Channel::kCpuCores);
  const auto read = whole_bytes(integral(job, kHost, Channel::kIoRead));
  const auto written = whole_bytes(integral(job, kHost, Channel::kIoWritten));
  if (read && written) job.io = Transferred{read->real(), written->real()};
  for (const LoggedDevice& device : node.devices) {
    if (device.gpu) add_gpu(part, device, *device.gpu, shift);
  }
  return part;
}

}  // namespace

std::vector<JobPart> assemble(std::vector<LoggedNode> nodes, const LogFacts& facts, Duration shift) {
  Duration step{};
  for (LoggedNode& node : nodes) {
    for (LoggedDevice& device : node.devices) {
      device.track.finish();
      step = std::max(step, device.track.step());
    }
  }
  std::vector<JobPart> parts;
  for (LoggedNode& node : nodes) {
    for (LoggedDevice& device : node.devices) device.track.coarsen(step);
    // dcgmi lists GPUs in any order. An export has them in its job's.
    if (!node.job.exported_from)
      std::ranges::stable_sort(node.devices, {},
                               [](const LoggedDevice& device) { return device.gpu ? device.gpu->index : -1; });
    parts.push_back(part_of(std::move(node), step, limits_given(facts), shift));
  }
  return parts;
}

}  // namespace gpuyard
