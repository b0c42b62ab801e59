#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuyard {

struct Simulation {
  std::string library;
  std::vector<std::string> variables;  // `NAME=value`, by which the library and the workloads find the machine.
};

/// Makes `folder` a machine with the GPUs of `spec`, such as `2x16GiB`. Its settings and the declarations of live
/// workloads are kept. Anyone who can reach the folder can declare GPU use there.
Result<Simulation> prepare_simulation(std::string_view spec, const std::string& folder);

/// The file that the simulated driver's users keep open, as a real one's keep /dev/nvidiactl.
std::string simulated_device_file();

/// Gives a prepared machine real device files, if this is root, by which the wall can keep programs from its cards.
/// Returns their path, but for the minor.
std::string make_simulated_device_files(const std::string& folder);

}  // namespace gpuyard
