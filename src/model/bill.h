#pragma once

#include "base/json.h"

namespace gpuyard {

/// What one job or many come to on a bill, beyond their GPU time. docs/reference/measuring.md explains the fields.
struct Bill {
  struct Model {
    std::optional<std::string> name;
    double gpu_hours = 0;
  };

  std::optional<double> core_hours;
  std::vector<Model> models;  // Most hours first.
  std::optional<double> cost;
  std::optional<double> co2_kilograms;
};

/// What one job is charged.
struct JobBill {
  double gpu_hours = 0;
  Bill bill;
  std::optional<std::string> currency;
};

inline void describe(Json& json, Bill::Model& model) {
  json("name", model.name);
  json("gpu_hours", model.gpu_hours);
}

inline void describe(Json& json, Bill& bill) {
  json("core_hours", bill.core_hours);
  json("gpu_models", bill.models);
  json("cost", bill.cost);
  json("co2_kg", bill.co2_kilograms);
}

}  // namespace gpuyard
