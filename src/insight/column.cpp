#include "insight/column.h"

#include <algorithm>
#include <numeric>

namespace gpuyard {

double total(const Weights& weights) { return std::accumulate(weights.begin(), weights.end(), 0.0); }

std::size_t rows_in(const Weights& weights) {
  return static_cast<std::size_t>(std::ranges::count_if(weights, [](double weight) { return weight > 0; }));
}

std::vector<std::pair<std::size_t, std::size_t>> runs_in(const Weights& weights) {
  std::vector<std::pair<std::size_t, std::size_t>> runs;
  for (std::size_t row = 0; row < weights.size(); ++row) {
    if (weights[row] <= 0) continue;
    if (runs.empty() || runs.back().second != row) runs.emplace_back(row, row);
    runs.back().second = row + 1;
  }
  return runs;
}

Weights Column::known(Weights weights) const {
  return where(std::move(weights), [](double /*value*/) { return true; });
}

Weights Column::stretch_below(const Weights& weights, double level) const {
  double best = 0;
  double deficit = 0;
  std::size_t start = 0;
  std::pair<std::size_t, std::size_t> found;
  for (std::size_t row = 0; row < weights.size(); ++row) {
    if (deficit <= 0) start = row;
    deficit = std::max(0.0, deficit) + (weights[row] * (level - (*this)[row].value_or(level)));
    if (deficit <= best) continue;
    best = deficit;
    found = {start, row + 1};
  }
  Weights stretch(weights.size());
  for (std::size_t row = found.first; row < found.second; ++row) stretch[row] = weights[row];
  return stretch;
}

Weights Column::last_stretch_below(Weights weights, double level, double lately) const {
  double best = 0;
  double deficit = 0;
  double passed = 0;
  std::size_t start = weights.size();
  for (std::size_t row = weights.size(); row-- > 0;) {
    deficit += weights[row] * (level - (*this)[row].value_or(level));
    passed += weights[row];
    if (deficit < 0 && passed >= lately) break;
    if (deficit <= best) continue;
    best = deficit;
    start = row;
  }
  std::fill_n(weights.begin(), start, 0.0);
  return weights;
}

bool Column::covers(const Weights& weights) const { return total(known(weights)) > total(weights) / 3; }

std::optional<double> Column::mean(const Weights& weights) const {
  double sum = 0;
  double weight = 0;
  for (std::size_t row = 0; row < values_.size(); ++row) {
    if (std::isnan(values_[row])) continue;
    sum += values_[row] * weights[row];
    weight += weights[row];
  }
  return weight > 0 ? std::optional{sum / weight} : std::nullopt;
}

std::optional<double> Column::quantile(const Weights& weights, double part) const {
  std::vector<std::pair<double, double>> sorted;
  double left = 0;
  for (std::size_t row = 0; row < values_.size(); ++row) {
    if (std::isnan(values_[row]) || weights[row] <= 0) continue;
    sorted.emplace_back(values_[row], weights[row]);
    left += weights[row] * part;
  }
  if (sorted.empty()) return std::nullopt;
  std::ranges::sort(sorted);
  for (const auto& [value, weight] : sorted) {
    left -= weight;
    if (left <= 0) return value;
  }
  return sorted.back().first;
}

std::optional<double> Column::peak(const Weights& weights) const {
  std::optional<double> highest;
  for (std::size_t row = 0; row < values_.size(); ++row) {
    if (weights[row] > 0) highest = std::max(highest, (*this)[row]);
  }
  return highest;
}

double Column::uncertainty(const Weights& weights) const {
  const double middle = mean(weights).value_or(0);
  const Column squares{values_.size(), [&](std::size_t row) { return std::pow(values_[row] - middle, 2); }};
  const auto rows = static_cast<double>(rows_in(known(weights)));
  return std::sqrt(squares.mean(weights).value_or(0) / std::max(1.0, rows - 1));
}

}  // namespace gpuyard
