#pragma once

#include <cmath>
#include <optional>
#include <vector>

namespace gpuyard {

/// How much each row counts: its seconds, or 0 to leave it out.
using Weights = std::vector<double>;

double total(const Weights& weights);
std::size_t rows_in(const Weights& weights);
/// The first row of each unbroken run of rows that count, and the one after its last.
std::vector<std::pair<std::size_t, std::size_t>> runs_in(const Weights& weights);

/// One reading in every row of a job. Each figure leaves out the rows that lack it, and is absent if all do.
class Column {
 public:
  Column() = default;
  /// `value(row)` gives a number, or an optional one.
  Column(std::size_t rows, const auto& value) {
    values_.reserve(rows);
    for (std::size_t row = 0; row < rows; ++row) values_.push_back(std::optional<double>{value(row)}.value_or(NAN));
  }

  std::optional<double> operator[](std::size_t row) const {
    return row >= values_.size() || std::isnan(values_[row]) ? std::nullopt : std::optional{values_[row]};
  }

  /// The weights of the rows whose reading passes the test.
  [[nodiscard]] Weights where(Weights weights, const auto& test) const {
    for (std::size_t row = 0; row < weights.size(); ++row) {
      if (const auto value = (*this)[row]; !value || !test(*value)) weights[row] = 0;
    }
    return weights;
  }
  /// Makes the reading missing in the rows that pass the test, and counts those that had one.
  std::size_t drop(const auto& test) {
    std::size_t dropped = 0;
    for (std::size_t row = 0; row < values_.size(); ++row) {
      if (std::isnan(values_[row]) || !test(row)) continue;
      values_[row] = NAN;
      ++dropped;
    }
    return dropped;
  }
  [[nodiscard]] Weights known(Weights weights) const;
  /// The weights of the run of rows that falls furthest short of `level`.
  [[nodiscard]] Weights stretch_below(const Weights& weights, double level) const;
  /// The same, of the runs that reach to the last row. None, unless the mean of the last `lately` seconds falls short.
  [[nodiscard]] Weights last_stretch_below(Weights weights, double level, double lately) const;
  /// Whether it was read for enough of that time to speak for it.
  [[nodiscard]] bool covers(const Weights& weights) const;

  [[nodiscard]] std::optional<double> mean(const Weights& weights) const;
  [[nodiscard]] std::optional<double> quantile(const Weights& weights, double part) const;
  [[nodiscard]] std::optional<double> median(const Weights& weights) const { return quantile(weights, 0.5); }
  [[nodiscard]] std::optional<double> peak(const Weights& weights) const;
  /// The standard error of the mean, as if the rows were independent.
  [[nodiscard]] double uncertainty(const Weights& weights) const;

 private:
  std::vector<double> values_;
};

}  // namespace gpuyard
