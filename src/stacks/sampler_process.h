#pragma once

#include <span>
#include <string>

namespace gpuyard {

/// `gpuyard internal-stacks [UID GID]`: the child that reads one job's memory, as that user if one is named. It gets
/// its orders on the socket that it was passed, and ends when that is closed.
int stack_sampler_main(std::span<const std::string> words);

}  // namespace gpuyard
