#pragma once

#include <string>
#include <string_view>

// The options of PyTorch's allocator, such as `max_split_size_mb:64,roundup_power2_divisions:[256:1,>:4]`.

namespace gpuyard {

/// From 2.10 on PyTorch takes a limit from it, and no earlier version minds one there.
constexpr const char* kTorchVariable = "PYTORCH_ALLOC_CONF";
/// If this older name is set at all, PyTorch reads it in place of that. Versions before 2.10 fail on a limit in it.
constexpr const char* kOlderTorchVariable = "PYTORCH_CUDA_ALLOC_CONF";
constexpr std::string_view kTorchLimitKey = "per_process_memory_fraction:";

/// `limit` is that key and a share of the card. A lower limit among the options stays, and a higher one goes.
std::string with_torch_limit(std::string_view options, std::string_view limit);
/// Also takes the spaces out.
std::string without_torch_options(std::string_view options, std::string_view unwanted);

}  // namespace gpuyard
