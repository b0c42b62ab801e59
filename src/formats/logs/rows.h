#pragma once

#include <map>

#include "formats/logs/nodes.h"
#include "formats/logs/times.h"

namespace gpuyard {

/// Gives each row of a log its time, node and GPU.
class RowSorter {
 public:
  /// Refuses a log that cannot be read without more facts.
  RowSorter(const Layout& layout, const LogFacts& facts);

  /// A later header may order the same readings differently.
  void add(const Layout& layout, std::span<const std::string_view> cells, std::size_t line);
  /// The logger began again, with its first GPU.
  void restart();
  std::vector<JobPart> finish();

 private:
  struct Entry {
    std::size_t line = 0;
    std::optional<WallTime> time;
    std::optional<Duration> duration;
    Sample sample;
  };

  struct RowCells {
    const Layout& layout;
    std::span<const std::string_view> all;
    /// Empty without such a column.
    std::string_view operator[](Role role) const { return layout.has(role) ? all[*layout.place(role)] : ""; }
  };

  LoggedNode& node_of(const RowCells& cells);
  void read_ending(const RowCells& cells, Job& job);
  LoggedDevice& device_of(LoggedNode& node, std::string_view key, const RowCells* cells);
  void count_gpus_by_their_times();
  void add_in_turn(LoggedNode& node, const Entry& entry);
  void record(LoggedDevice& device, const Entry& entry);

  const LogFacts& facts_;
  std::vector<Channel> channels_;
  std::optional<Role> gpu_key_;
  bool takes_turns_ = false;  // Rows are of GPUs that no column names.
  std::optional<std::size_t> gpus_in_turn_;
  std::optional<Duration> longest_turn_;  // A longer wait for a row begins the next round.
  std::optional<WallTime> previous_turn_;
  std::vector<Entry> uncounted_;
  std::string only_name_;

  LogClock clock_;
  ValueReader values_;
  Entry entry_;
  std::optional<WallTime> origin_;  // Of a log without times.
  bool has_date_ = false;
  std::vector<LoggedNode> nodes_;
  std::map<std::string, std::size_t, std::less<>> node_places_;
  std::size_t gpu_count_ = 0;
  std::size_t repeats_ = 0;
  std::size_t first_repeat_ = 0;
};

}  // namespace gpuyard
