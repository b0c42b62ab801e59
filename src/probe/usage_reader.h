#pragma once

#include <ctime>

#include "probe/kept_file.h"
#include "probe/process_reader.h"

namespace gpuyard {

/// Reads a process's use from /proc, and skips what cannot have changed since the last time.
class UsageReader : public UsageGauge {
 public:
  explicit UsageReader(ProcessId process);

  std::optional<ProcessUsage> read() override;

 private:
  static constexpr unsigned kReadsSinceALongPastWait = 60;

  void read_main_thread(char state, bool full);

  ProcessUsage usage_;
  std::optional<clockid_t> clock_;
  KeptFile stat_;
  KeptFile status_;
  KeptFile io_;
  KeptFile schedstat_;
  KeptFile wchan_;
  std::uint64_t resident_pages_ = 0;
  double seconds_at_thread_read_ = 0;
  unsigned reads_ = 0;
  unsigned thread_reads_ = 0;
  unsigned reads_since_io_wait_ = kReadsSinceALongPastWait;
};

}  // namespace gpuyard
