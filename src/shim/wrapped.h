#pragma once

#include <optional>
#include <string>

namespace gpuyard::shim {

/// Whether GENV_BYPASS asks the wrappers to change nothing.
bool is_bypassed();

/// The first program of this name on the PATH that is no wrapper. Takes the wrappers off this process's PATH and
/// bypasses them, so that a script that calls the same name in its turn cannot come back to one.
std::optional<std::string> find_wrapped(const std::string& name);

}  // namespace gpuyard::shim
