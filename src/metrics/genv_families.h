#pragma once

#include <span>

#include "model/genv_snapshot.h"

namespace gpuyard {

/// The page of `genv monitor`: Genv's names, labels and units. All are gauges, even those that end in `_total`.
std::string genv_metrics_page(const Sharing& sharing);

struct GenvMachine {
  std::optional<std::string> hostname;   // A label on all its series.
  std::optional<GenvSnapshot> snapshot;  // Absent if it has neither gpuyard nor Genv.
  NodeStatus node;
};

/// The page of `genv remote monitor`.
std::string genv_metrics_page(std::span<const GenvMachine> machines);

}  // namespace gpuyard
