#include "formats/logs/job_cells.h"

#include "base/text.h"
#include "formats/logs/lines.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestCellEntry = 200;
constexpr std::size_t kMostCellEntries = 256;

std::int64_t epoch_milliseconds(WallTime time) { return time.time_since_epoch() / 1ms; }

/// From 0 to the year 5000 in milliseconds, which is more than any GPU's bytes.
std::optional<double> cell_number(std::string_view word) {
  constexpr double kMost = 1e14;
  const auto number = to_number<double>(word);
  return number && *number >= 0 && *number < kMost ? number : std::nullopt;
}

WallTime cell_time(double milliseconds) { return WallTime{std::chrono::milliseconds{std::llround(milliseconds)}}; }

std::vector<std::string_view> cell_entries(std::string_view cell, std::string_view column) {
  std::vector<std::string_view> entries = split(cell, '|');
  if (entries.size() > kMostCellEntries) refuse("{} has more than the limit of {} entries", column, kMostCellEntries);
  return entries;
}

}  // namespace

std::string events_cell(const Job& job) {
  constexpr std::array kJudged{kXidEvent, kGpuFaultEvent, kStopEvent, kNotMeasuredEvent};
  std::vector<std::string> entries;
  for (const Event& event : job.events) {
    if (std::ranges::count(kJudged, event.kind) == 0) continue;
    std::string text = valid_utf8(event.text, kLongestCellEntry);
    std::ranges::replace(text, '|', '/');
    std::ranges::replace(text, '"', '\'');
    entries.push_back(fmt::format("{} {} {}", epoch_milliseconds(event.time), event.kind, text));
  }
  return join(entries, "|");
}

std::string wrong_gpus_cell(const Job& job) {
  const auto figure = [](std::optional<double> value) { return value ? fmt::format("{}", *value) : "-"; };
  std::vector<std::string> entries;
  entries.reserve(job.wrong_gpus.size());
  for (const WrongGpu& gpu : job.wrong_gpus) {
    entries.push_back(fmt::format("{} {} {} {} {:.3f} {} {}", gpu.label, gpu.uuid, epoch_milliseconds(gpu.from),
                                  epoch_milliseconds(gpu.to), rounded(to_seconds(gpu.time), 3),
                                  figure(gpu.peak_utilization_percent), figure(real(gpu.peak_memory))));
  }
  return join(entries, "|");
}

void read_events_cell(std::string_view cell, Job& job) {
  for (const std::string_view entry : cell_entries(cell, "job_events")) {
    const auto words = split(entry, ' ');
    const auto time = words.size() > 2 ? cell_number(words[0]) : std::nullopt;
    if (!time) refuse("job_events has {}, which is not as `gpuyard export` writes it: leave it empty", quote(entry));
    job.note(cell_time(*time), valid_utf8(words[1], kLongestCellEntry),
             valid_utf8({words[2].begin(), entry.end()}, kLongestCellEntry));
  }
}

void read_wrong_gpus_cell(std::string_view cell, Job& job) {
  constexpr std::size_t kWords = 7;
  constexpr double kMostSeconds = 1e9;
  for (const std::string_view entry : cell_entries(cell, "job_wrong_gpus")) {
    auto words = split(entry, ' ');
    words.resize(kWords);
    const auto from = cell_number(words[2]);
    const auto to = cell_number(words[3]);
    const auto seconds = cell_number(words[4]);
    if (!from || !to || !seconds || *seconds > kMostSeconds)
      refuse("job_wrong_gpus has {}, which is not as `gpuyard export` writes it: leave it empty", quote(entry));
    const auto memory = cell_number(words[6]);
    job.wrong_gpus.push_back({valid_utf8(words[1], kLongestCellEntry), valid_utf8(words[0], kLongestCellEntry),
                              cell_time(*from), cell_time(*to), from_seconds(*seconds), cell_number(words[5]),
                              memory ? std::optional{Bytes{static_cast<std::uint64_t>(*memory)}} : std::nullopt});
  }
}

}  // namespace gpuyard
