#pragma once

#include "model/waste.h"

namespace gpuyard {

/// The reply is a WasteReport.
struct WasteRequest : WasteFilter {
  static constexpr std::string_view kOp = "waste";
};

void describe(Json& json, WasteRequest& request);
void describe(Json& json, WasteReport& report);

}  // namespace gpuyard
