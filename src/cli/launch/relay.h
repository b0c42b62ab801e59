#pragma once

namespace gpuyard {

/// The host's end of a launch, on stdin and stdout. Takes an order, starts its holder, and carries the job's streams,
/// signals and exit status.
int serve_launch();

}  // namespace gpuyard
