#include "formats/series_csv.h"

#include <algorithm>

#include "base/text.h"
#include "formats/csv.h"
#include "formats/logs/job_cells.h"
#include "model/gpu.h"

namespace gpuyard {
namespace {

/// Programs may read these by position.
constexpr std::array kLeadingChannels{Channel::kGpuUtilization, Channel::kGpuMemoryUsed, Channel::kGpuMemoryLimit,
                                      Channel::kGpuPower,       Channel::kGpuPowerLimit, Channel::kPcieToGpu,
                                      Channel::kPcieFromGpu,    Channel::kCpuCores,      Channel::kCpuAllocatedCores,
                                      Channel::kMemoryUsed,     Channel::kMemoryLimit};

struct Column {
  Channel channel;
  std::string_view suffix;
  double Stat::* figure;
};

std::vector<Column> columns() {
  std::vector<Column> list;
  list.reserve(3 * kChannels.size());
  for (const Channel channel : kLeadingChannels) list.push_back({channel, "", &Stat::mean});
  for (const ChannelInfo& known : kChannels) {
    if (std::ranges::count(kLeadingChannels, known.channel) == 0) list.push_back({known.channel, "", &Stat::mean});
    if (!known.shows_extremes) continue;
    list.push_back({known.channel, "_min", &Stat::min});
    list.push_back({known.channel, "_max", &Stat::max});
  }
  return list;
}

constexpr std::array kTrailingColumns{"duration_seconds", "gpu_uuid",
                                      "gpu_name",         "gpu_label",
                                      "gpu_booking",      "gpu_shared",
                                      "gpu_simulated",    "job_kind",
                                      "job_running",      "job_requested_resources",
                                      "job_oom_kills",    "job_number",
                                      "job_state",        "job_exit_code",
                                      "job_signal",       "job_is_run",
                                      "job_node_count",   "gpu_card_memory_bytes",
                                      "job_events",       "job_wrong_gpus"};

/// What findings read of the job itself, so that the file is diagnosed as the job was.
void write_particulars(CsvWriter& csv, const Job& job, const JobGpu* gpu, bool is_first_row) {
  const auto flag = [](bool is_so) { return is_so ? "true" : "false"; };
  csv.text(gpu == nullptr ? "" : gpu_label(gpu->index, gpu->mig_slot));
  csv.text(gpu == nullptr ? "" : gpu->is_part() ? "part" : "whole");
  csv.text(gpu == nullptr ? "" : flag(gpu->shared));
  csv.text(gpu == nullptr ? "" : flag(gpu->simulated));
  csv.text(name_of(job.kind));
  csv.text(flag(!job.end));
  csv.text(flag(job.allowance.requested));
  csv.number(job.oom_kills, 0);
  csv.number(to_number<std::uint64_t>(std::string_view{job.id}.substr(job.id.starts_with('e') ? 1 : 0)), 0);
  csv.text(job.end && job.ending.state ? name_of(*job.ending.state) : "");
  for (const auto number : {job.ending.exit_code, job.ending.signal}) csv.number(number, 0);
  csv.text(flag(job.is_run));
  csv.number(job.node_count, 0);
  csv.number(gpu == nullptr ? std::nullopt : real(gpu->usable_memory), 0);
  csv.text(is_first_row ? events_cell(job) : "");
  csv.text(is_first_row ? wrong_gpus_cell(job) : "");
}

void write_row(CsvWriter& csv, std::span<const Column> figures, const Job& job, const Row& row, Source source,
               bool is_first) {
  const JobGpu* gpu = source == kHost ? nullptr : &job.gpus[raw(source)];
  csv.text(rfc3339_milliseconds(row.start));
  csv.text(job.node);
  if (gpu == nullptr) {
    csv.text("");
  } else {
    csv.text(gpu->mig_slot ? gpu->uuid : std::to_string(gpu->index));
  }
  for (const Column& column : figures) {
    const Stat* stat = row.cells.find(info(column.channel).of_gpu ? source : kHost, column.channel);
    csv.number(stat == nullptr ? std::nullopt : std::optional{stat->*column.figure}, info(column.channel).decimals);
  }
  csv.number(row.seconds(), 3);
  csv.text(gpu == nullptr ? "" : gpu->uuid);
  csv.text(gpu == nullptr ? "" : gpu->name);
  write_particulars(csv, job, gpu, is_first);
  csv.end_row();
}

bool held_during(const JobGpu& gpu, const Row& row) {
  return std::ranges::any_of(
      gpu.holds, [&](const Hold& hold) { return hold.from < row.end && hold.to.value_or(row.end) > row.start; });
}

bool has_readings(const Row& row, Source source) {
  return std::ranges::count(row.cells.all(), source, &Cells::Cell::source) > 0;
}

void write_part(CsvWriter& csv, std::span<const Column> figures, const Job& job, const Series& series) {
  std::vector<bool> written(job.gpus.size());
  bool is_first = true;
  for (const Row& row : series) {
    bool any_gpu = false;
    for (std::size_t place = 0; place < job.gpus.size(); ++place) {
      const Source source{static_cast<std::uint8_t>(place)};
      // A GPU that was booked after the last sample is the job's all the same.
      const bool is_last_chance = !written[place] && &row == &series.back();
      if (!held_during(job.gpus[place], row) && !has_readings(row, source) && !is_last_chance) continue;
      any_gpu = written[place] = true;
      write_row(csv, figures, job, row, source, std::exchange(is_first, false));
    }
    if (!any_gpu) write_row(csv, figures, job, row, kHost, std::exchange(is_first, false));
  }
}

}  // namespace

std::string series_csv(std::span<const JobPart> parts) {
  const std::vector<Column> figures = columns();
  CsvWriter csv;
  for (const std::string_view name : {"time", "node", "gpu"}) csv.text(name);
  for (const Column& column : figures) csv.text(fmt::format("{}{}", info(column.channel).column, column.suffix));
  for (const std::string_view name : kTrailingColumns) csv.text(name);
  csv.end_row();
  for (const JobPart& part : parts) write_part(csv, figures, part.job, part.series);
  return csv.take();
}

}  // namespace gpuyard
