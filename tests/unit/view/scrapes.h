#pragma once

#include <gmock/gmock.h>

#include "base/text.h"
#include "gpu_examples.h"
#include "metrics/job_families.h"
#include "probe/prometheus/part_builder.h"

namespace gpuyard {

constexpr Source kFirstGpu{0};

/// A Slurm job on one GPU, as its node knows it.
struct NodeJob {
  using Readings = std::map<Channel, double>;

  explicit NodeJob(WallTime start = kMorning, const std::string& node = "g1")
      : job{.key = JobKey{1},
            .kind = JobKind::kSlurm,
            .cluster = "hpc",
            .id = "41",
            .node = node,
            .user = "ada",
            .start = start,
            .gpus = {{.uuid = "GPU-" + node, .usable_memory = 16_GiB, .holds = {{.from = start}}}}} {}

  void run_for(Duration length, const Readings& readings) {
    Row& row = series.emplace_back(Row{.start = job.start + job.elapsed, .end = job.start + job.elapsed + length});
    for (const auto& [channel, value] : readings) row.set(info(channel).of_gpu ? kFirstGpu : kHost, channel, value);
    job.elapsed += length;
    job.totals.merge(row.cells);
  }

  void end() { job.end = job.gpus[0].holds.back().to = job.start + job.elapsed; }

  Job job;
  Series series;
};

/// Stands for a query over several scrapes of one part: it keeps the last value of every series that any of them had.
class Scrapes {
 public:
  Scrapes& take(const Job& running) { return take_page({{&running}}, EndedJobs{5min}); }
  Scrapes& take(const EndedJobs& ended) { return take_page({}, ended); }

  /// As if the node's daemon did not have the family.
  Scrapes& without(const std::string& family) {
    std::erase_if(last_, [&](const auto& series) { return series.first.starts_with(family + "{"); });
    return *this;
  }

  [[nodiscard]] ScrapedPart part(Counters::Detail detail = Counters::Detail::kAll) const {
    const std::vector<std::string_view> families = PartBuilder::families(detail);
    PartBuilder builder;
    for (const auto& [text, value] : last_) {
      const TimeSeries series = parse(text, value);
      if (std::ranges::count(families, series.family()) > 0) builder.add(series);
    }
    return builder.finish().value();
  }

 private:
  Scrapes& take_page(const std::vector<RunningJob>& running, const EndedJobs& ended) {
    Exposition page;
    write_job_families(running, ended, page);
    const std::string text = page.take_text();
    for (const std::string_view line : split(text, '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      last_[std::string{line.substr(0, line.rfind(' '))}] = std::stod(std::string{line.substr(line.rfind(' '))});
    }
    return *this;
  }

  /// Keeps the labels that the view's query keeps. No value here has a quote in it.
  static TimeSeries parse(std::string_view text, double value) {
    TimeSeries series{.labels = {{"__name__", std::string{text.substr(0, text.find('{'))}}}, .points = {{0, value}}};
    const std::string kept = fmt::format(" {},", PartBuilder::kLabels);
    for (text.remove_prefix(text.find('{') + 1); !text.empty();) {
      const std::size_t equals = text.find('=');
      const std::size_t close = text.find('"', equals + 2);
      if (kept.find(fmt::format(" {},", text.substr(0, equals))) != std::string::npos)
        series.labels.emplace_back(text.substr(0, equals), text.substr(equals + 2, close - equals - 2));
      text.remove_prefix(close + 2);
    }
    return series;
  }

  std::map<std::string, double> last_;
};

inline Counters counters_of(const NodeJob& node) { return Scrapes{}.take(node.job).part().counters; }

inline std::vector<std::string> codes_of(const Job& job) {
  std::vector<std::string> codes;
  for (const Finding& finding : job.findings.value()) codes.push_back(finding.code);
  return codes;
}

}  // namespace gpuyard
