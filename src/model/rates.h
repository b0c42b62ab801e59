#pragma once

#include <map>

#include "model/charge.h"

namespace gpuyard {

/// What the site charges and emits: `[rates]`. docs/reference/configuration.md explains each.
struct Rates {
  std::string currency;
  std::optional<double> gpu_hour;
  std::map<std::string, double> gpu_hour_by_model;  // By a part of the model's name.
  std::optional<double> core_hour;
  std::optional<double> co2_grams_per_kwh;
  double pue = 1;

  /// Nothing without rates, or if one of the models has none: a sum that left it out would pass for the whole.
  [[nodiscard]] std::optional<double> cost_of(const Tally& tally) const;
  [[nodiscard]] std::optional<double> co2_kilograms_of(const Tally& tally) const;
};

}  // namespace gpuyard
