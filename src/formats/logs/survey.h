#pragma once

#include <map>
#include <set>

#include "formats/logs/reader.h"

namespace gpuyard {

/// What one column has held, without knowing what it means.
struct ColumnSurvey {
  void see(std::string_view cell, char separator);

  [[nodiscard]] bool is_numbers() const { return numbers > 0 && 2 * numbers > values; }
  /// Each of its first values is a time of day, with or without a date.
  [[nodiscard]] bool is_times() const { return values > 0 && clocks == std::min(values, kMostTimesTried); }
  [[nodiscard]] bool is_rising() const { return !rises.empty() && 4 * falls <= rises.size(); }
  [[nodiscard]] bool is_epoch() const;
  /// Small whole numbers that count up from 0, over and over.
  [[nodiscard]] bool is_index() const;
  /// The rise that this share of them is under, or 0.
  [[nodiscard]] double rise(double share) const;
  /// After how many rows its first values repeat, if they do so several times and are not all the same.
  [[nodiscard]] std::optional<std::size_t> period() const;

  static constexpr std::size_t kMostTimesTried = 8;
  static constexpr std::size_t kMostKept = 1000;

  std::size_t values = 0;  // Those that are not missing.
  std::size_t numbers = 0;
  std::size_t clocks = 0;
  std::string first;
  std::string unit;  // After the latest number.
  double least = 0;
  double most = 0;
  double sum = 0;
  double latest = 0;
  bool has_fractions = false;
  int most_before_colon = 0;        // In cells such as 09:00.
  std::size_t changes = 0;          // From one value to the next.
  std::vector<std::size_t> hashes;  // Of its first values.
  std::size_t latest_hash = 0;
  std::size_t falls = 0;
  std::vector<double> rises;  // The first ones, as are the falls and the distinct values.
  std::set<std::string, std::less<>> distinct;
};

/// Looks at the rows that a reader finds at the start of a log, for what the log does not say of itself.
class Survey : public RowSink {
 public:
  void begin(const Layout& announced) override;
  void restart() override { end_round(); }
  void date(const ShownTime& time, std::size_t line) override;
  void add(std::span<const std::string_view> cells, std::size_t line) override;

  /// How many rows follow each date line or header, if that is nearly always the same and could be a node's GPUs.
  [[nodiscard]] std::optional<std::size_t> rows_in_a_round() const;

  std::optional<Layout> layout;  // That of the first row.
  std::vector<ColumnSurvey> columns;
  std::size_t rows = 0;
  std::size_t first_line = 0;   // Rows before it are no part of the log.
  bool has_date_lines = false;  // With a time of day, and a row after them.

 private:
  void end_round();

  bool is_other_layout_ = false;
  bool has_seen_date_ = false;
  std::size_t round_ = 0;
  std::map<std::size_t, std::size_t> rounds_by_size_;
};

}  // namespace gpuyard
