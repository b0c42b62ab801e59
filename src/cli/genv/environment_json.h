#pragma once

#include "api/messages.h"

namespace gpuyard {

/// What `--json` gives for every command that shows or changes one environment. `grant` is absent where there is none.
std::string environment_json(const std::optional<Grant>& grant);

}  // namespace gpuyard
