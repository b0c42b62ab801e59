#pragma once

#include <functional>
#include <span>
#include <string>

namespace gpuyard {

/// What a person would call a command: `train.py` for `python -u scripts/train.py --lr 3`. Names are public, so it is
/// a program, script or module, and never any other argument.
std::string job_name(std::span<const std::string> command, const std::function<bool(const std::string&)>& is_file);

}  // namespace gpuyard
