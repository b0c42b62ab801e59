#pragma once

#include <span>
#include <string>
#include <vector>

// A fraction's settings for PyTorch, JAX and TensorFlow, merged with the user's own.

namespace gpuyard {

/// The settings that gpuyard has made, as `NAME=value` words: that tells them from the user's own.
constexpr const char* kDefaultsVariable = "GPUYARD_DEFAULTS";

/// What puts a grant's `defaults` in the place of an earlier grant's: `NAME=value` sets and `NAME` unsets.
/// `program` is what is about to be run, if that is known.
std::vector<std::string> framework_changes(std::span<const std::string> defaults, const std::string& program = "");

}  // namespace gpuyard
