#pragma once

#include "base/json.h"

namespace gpuyard {

/// Any bytes, which JSON's strings cannot hold.
struct RawText {
  std::string bytes;
};

void describe(Json& json, RawText& text);

}  // namespace gpuyard
