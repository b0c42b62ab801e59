#pragma once

#include <span>
#include <string>

namespace gpuyard {

/// The program when it is called as `nvidia-smi`: the real tool's output, as the caller's environment sees it.
int nvidia_smi_main(std::span<const std::string> words);

}  // namespace gpuyard
