#pragma once

#include "model/sharing.h"

namespace gpuyard {

/// The page of `genv monitor`: Genv's names, labels and units. All are gauges, even those that end in `_total`.
std::string genv_metrics_page(const Sharing& sharing);

}  // namespace gpuyard
