#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace gpuyard {

/// The command among `names` that someone who typed `word` likely meant: the one that does what `word` does in a
/// shell or in Slurm, the only one that starts so, or one that a slip of the fingers explains.
std::optional<std::string_view> command_meant(std::string_view word, std::span<const std::string_view> names);

}  // namespace gpuyard
