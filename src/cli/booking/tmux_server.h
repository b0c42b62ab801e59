#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace gpuyard {

/// Refuses a `tmux new -d …` whose server is running already. That server would start the program with its own
/// variables and as its own child, so the program would be in no job and on any GPU, and the booking would end at once.
Result<> check_for_running_tmux(const std::vector<std::string>& command);

}  // namespace gpuyard
