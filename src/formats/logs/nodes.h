#pragma once

#include "formats/logs/log.h"
#include "formats/logs/track.h"

namespace gpuyard {

/// The rows of one GPU, or a node's rows that name none.
struct LoggedDevice {
  std::string key;
  std::optional<JobGpu> gpu;
  std::optional<std::string> booking;  // As `export` writes it.
  std::optional<Bytes> card_memory;
  Track track;
  std::optional<WallTime> latest;
  Duration clock_shift{};
  std::int64_t rows = 0;      // Of those without times: since the start, or since the date line.
  std::size_t date_line = 0;  // Of its latest row.
};

struct LoggedNode {
  Job job;  // As far as the log's own columns describe it.
  bool is_running = false;
  std::optional<bool> requested;
  std::vector<LoggedDevice> devices;
  std::size_t turn = 0;  // The next row's GPU, where no column names it.
};

/// Lays each node's tracks side by side as one series, and sums that up as a job. `shift` is added to every time.
std::vector<JobPart> assemble(std::vector<LoggedNode> nodes, const LogFacts& facts, Duration shift);

}  // namespace gpuyard
