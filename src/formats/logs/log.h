#pragma once

#include "base/units.h"
#include "formats/logs/dates.h"
#include "model/job.h"

namespace gpuyard {

constexpr std::size_t kMostLogNodes = 256;
constexpr std::size_t kMostLogGpus = 512;
constexpr std::size_t kMostLogGpusOnANode = 64;

/// What the user says of a log. It overrides what the log says.
struct LogFacts {
  std::optional<std::string> columns;
  std::optional<Duration> interval;
  std::optional<std::size_t> gpus;
  std::optional<double> cores;
  std::optional<Bytes> memory;
  std::optional<Bytes> gpu_memory;
  std::optional<double> power_limit_watts;
  std::optional<DateOrder> date_order;
};

struct Log {
  std::vector<JobPart> parts;        // One for each node, and at least one.
  std::vector<std::string> remarks;  // About the file rather than the job.
};

/// Reads any of the formats in docs/reference/findings.md, in one pass. An error names the line where there is one.
Result<Log> read_log(int fd, const LogFacts& facts);

}  // namespace gpuyard
