#pragma once

#include <string_view>

namespace gpuyard {

/// Which of the driver's answers about processes are in the terms of the asker's PID namespace. The driver learnt to
/// translate them one after another, and nothing in an answer says whether it has been translated.
struct PidTranslation {
  bool in_container = false;  // The asker is not in the initial PID namespace.
  bool lists = true;          // Otherwise the lists of processes hold the host's PIDs.
  bool samples = true;        // Otherwise load samples name the host's PIDs.
};

/// For a driver version such as `550.54.15`. In a container, a version that cannot be read counts as an old one.
PidTranslation pid_translation(std::string_view driver_version, bool in_container);

}  // namespace gpuyard
