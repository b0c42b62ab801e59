#pragma once

#include "history/schema.h"

namespace gpuyard {

/// Says when a history was put in the place of a damaged one.
constexpr std::string_view kDamageSetting = "damaged_at";

/// Puts a new history at `path` with all that can still be read of the damaged one there, which nobody may have open.
/// That one is only read, and is kept under the name that this returns.
std::string replace_damaged(const std::string& path);

}  // namespace gpuyard
