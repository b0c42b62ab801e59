#pragma once

#include "model/waste.h"

namespace gpuyard {

/// A row for each group, and no total, so that a column can be summed.
std::string waste_csv(const WasteReport& report);

}  // namespace gpuyard
