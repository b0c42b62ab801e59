#pragma once

#include <vector>

#include "probe/process_reader.h"

namespace gpuyard {

/// Every process on the machine. Only new ones are read, since reading all costs ten times as much as listing them.
class ProcessTable {
 public:
  explicit ProcessTable(std::shared_ptr<const ProcessReader> reader) : reader_(std::move(reader)) {}

  /// Catches up with births and deaths. Returns whether anything changed.
  bool refresh();
  /// Reads one process afresh, without a listing.
  const Process* add(Pid pid);
  void set_claimed_job(ProcessId process, std::string id);

  /// Fills in the container of each process. Returns whether any is newly known to be in one.
  bool read_containers();

  [[nodiscard]] const Processes& all() const { return processes_; }
  [[nodiscard]] const Process* find(Pid pid) const;
  /// Those that the last refresh read.
  [[nodiscard]] const std::vector<Pid>& just_read() const { return just_read_; }

 private:
  struct Listed {
    std::uint64_t inode = 0;
    std::uint64_t round = 0;
  };

  bool anything_born_or_gone();
  bool list(std::vector<Pid>& to_read);

  std::shared_ptr<const ProcessReader> reader_;
  Processes processes_;
  std::unordered_map<Pid, Listed> listed_;
  std::vector<Pid> newborn_;
  std::vector<Pid> just_read_;
  std::string census_;
  std::uint64_t round_ = 0;
};

}  // namespace gpuyard
