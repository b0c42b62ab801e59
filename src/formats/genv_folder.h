#pragma once

#include <array>

#include "model/sharing.h"

// Genv's `.genv` folder: a file of one value for each of an environment's settings.

namespace gpuyard {

/// As users type them and the files are named, in the order in which they are listed.
constexpr std::array<std::string_view, 3> kGenvFields{"gpu-memory", "gpus", "name"};

std::optional<std::string> genv_field(const EnvironmentConfig& config, std::string_view field);
/// No text unsets the field. Refuses a size or a count that cannot be read.
Result<> set_genv_field(EnvironmentConfig& config, std::string_view field, const std::optional<std::string>& text);

/// The one in the current folder, or else in the home folder.
std::optional<std::string> find_genv_folder();
/// A file that is missing or blank leaves its field unset.
Result<EnvironmentConfig> read_genv_folder(const std::string& folder);
/// Removes the file of a field that is unset.
Result<> write_genv_folder(const std::string& folder, const EnvironmentConfig& config);

}  // namespace gpuyard
