#pragma once

#include <string_view>

#include "base/ids.h"

namespace gpuyard {

/// Writes a line to the terminal with this device number if that is the user's, and never waits. Returns whether it
/// took the line.
bool tell_on_terminal(std::uint32_t device, Uid user, std::string_view line);

}  // namespace gpuyard
