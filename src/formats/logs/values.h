#pragma once

#include "formats/logs/columns.h"
#include "formats/logs/log.h"
#include "model/job.h"

namespace gpuyard {

/// One row's readings, by channel, each with a weight of 1.
using Sample = std::array<std::optional<Stat>, kChannels.size()>;

constexpr std::size_t slot_of(Channel channel) { return static_cast<std::size_t>(channel); }

/// Empty, `-`, `[N/A]`, `[Not Supported]` and the like.
bool is_missing(std::string_view cell);

/// Whether any hardware could give this reading.
bool is_possible(Channel channel, double value);

/// Turns cells into readings, and keeps count of the impossible ones, which it leaves out.
class ValueReader {
 public:
  void read(const Layout& layout, std::span<const std::string_view> cells, std::size_t line, Sample& sample);
  /// Leaves out what is over twice its limit. A job that nothing confines can take more than it was given, so in an
  /// export that holds only for power.
  void drop_far_over(Sample& sample, const LogFacts& facts, std::size_t line, bool is_export);
  /// A sentence for each reading that this was done to, and whether the log's columns are in doubt for it.
  [[nodiscard]] std::vector<std::pair<std::string, bool>> far_over() const;
  /// A number without a unit.
  std::optional<double> plain_number(const Layout& layout, std::size_t place, std::string_view cell);

  /// A sentence for each reading that had impossible values. Refuses a log with many.
  [[nodiscard]] std::vector<std::string> strays() const;
  /// Whether a load that was taken for percent turned out to run from 0 to 1.
  [[nodiscard]] bool has_load_of_shares() const { return has_part_of_a_percent_ && most_load_ <= 1; }

 private:
  struct Tally {
    std::size_t values = 0;
    std::size_t impossible = 0;
    std::size_t first_line = 0;
    std::size_t far_over = 0;
    std::size_t first_far_over = 0;  // Its line.
    std::string first;
    std::string column;
    std::string unit;  // The latest, with its scale.
    double scale = 1;
  };

  std::optional<double> take_number(std::string_view& text, const LogColumn& column, char separator);
  std::optional<double> take_local_number(std::string_view& text, const LogColumn& column, char separator);
  void check_share(double percent, const LogColumn& column);
  std::optional<double> reading(std::string_view cell, const LogColumn& column, char separator, std::size_t line);

  std::array<Tally, kChannels.size()> tallies_;
  bool decimal_commas_ = false;
  double most_load_ = 0;  // Of those that were taken for percent without a sign of it.
  bool has_part_of_a_percent_ = false;
};

}  // namespace gpuyard
