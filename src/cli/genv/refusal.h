#pragma once

#include "base/result.h"
#include "model/demand.h"

namespace gpuyard {

/// Prints one of Genv's error lines, which scripts look for at the start of stderr, and ends the command with 1.
/// `advice` follows on a line of its own.
[[noreturn]] void end_with_line(Fault fault, std::string_view line, std::string_view advice = "");

/// Ends a command that asked for GPUs. A refusal is Genv's line, followed by who holds what.
[[noreturn]] void end_refused(const Error& error, const GpuChoice& choice);

}  // namespace gpuyard
