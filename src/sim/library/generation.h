#pragma once

#include <compare>

namespace gpuyard::sim {

/// `535.54.03` is release 535, update 54.
struct Generation {
  int release = 0;
  int update = 0;
  friend auto operator<=>(Generation, Generation) = default;
};

/// Of the driver that is played. It is fixed when the library is loaded, as are the symbols that it exports.
Generation generation();

/// As NVML gives it: 12020 for CUDA 12.2.
int cuda_version();

/// Early R535 wrote 32 bytes for each entry of a `_v3` list.
bool has_wide_process_entries();

/// What a driver gives in the terms of a container's PID namespace, and not the host's.
struct Translated {
  bool lists = true;
  bool memory = true;
  bool samples = true;
};

Translated translated(bool in_container);

}  // namespace gpuyard::sim
