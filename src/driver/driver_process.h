#pragma once

#include <span>
#include <string>

namespace gpuyard {

/// `gpuyard internal-driver LIBRARY INTERVAL_IN_MICROSECONDS`: the only process that calls the driver. It reports on
/// the first passed descriptor, and exits when the daemon closes the other end. With `trial` for the interval, it
/// is a trial of UpgradeWatch.
int driver_process_main(std::span<const std::string> arguments);

}  // namespace gpuyard
