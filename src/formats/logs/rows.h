#pragma once

#include <map>

#include "formats/logs/nodes.h"
#include "formats/logs/survey.h"
#include "formats/logs/times.h"

namespace gpuyard {

/// The latest line that said when the rows after it were taken.
struct DateLine {
  ShownTime time;
  std::size_t number = 0;  // 0 before the first.
  bool is_used = false;    // A row has followed it.
};

/// Gives each row of a log its time, node and GPU.
class RowSorter {
 public:
  /// Refuses a log that cannot be read without more facts.
  RowSorter(const Layout& layout, const LogFacts& facts, const Survey& survey, const Layout& settled);

  /// A later header may order the same readings differently. Refuses one with others.
  void check(const Layout& layout) const;
  void add(const Layout& layout, std::span<const std::string_view> cells, std::size_t line, const DateLine& date_line);
  /// The logger began again, with its first GPU.
  void restart();
  std::vector<JobPart> finish();
  /// On the rows that it left out.
  [[nodiscard]] std::optional<std::string> remark() const;

 private:
  struct Entry {
    std::size_t line = 0;
    std::size_t date_line = 0;  // If its time is that line's.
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
  bool take_time(const RowCells& cells, const DateLine& date_line);
  void count_gpus_by_their_cards();
  void count_gpus_by_their_times();
  void add_in_turn(LoggedNode& node, const Entry& entry);
  void record(LoggedDevice& device, const Entry& entry);
  void leave_out_undated(std::size_t line);
  void refuse_if_misread() const;

  const LogFacts& facts_;
  Layout first_layout_;
  const Layout& settled_;  // The log's own columns, which those of a wide row's GPUs are not.
  bool has_date_lines_ = false;
  bool shows_seconds_ = true;
  std::string_view counted_by_;  // What suggested how many GPUs take turns.
  std::optional<Role> gpu_key_;
  bool takes_turns_ = false;  // Rows are of GPUs that no column names.
  std::optional<std::size_t> gpus_in_turn_;
  std::optional<Duration> longest_turn_;  // A longer wait for a row begins the next round.
  std::optional<WallTime> previous_turn_;
  std::vector<Entry> uncounted_;
  std::vector<std::string> first_names_;      // Of the first rows, for GPUs that take turns.
  std::optional<std::size_t> cards_in_turn_;  // After how many rows their names or sizes repeat.

  LogClock clock_;
  ValueReader values_;
  Entry entry_;
  std::optional<WallTime> origin_;  // Of a log without times.

  std::vector<LoggedNode> nodes_;
  std::map<std::string, std::size_t, std::less<>> node_places_;
  std::size_t gpu_count_ = 0;
  std::size_t repeats_ = 0;
  std::size_t first_repeat_ = 0;
  std::size_t rows_ = 0;
  std::size_t undated_ = 0;
  std::size_t first_undated_ = 0;
};

}  // namespace gpuyard
