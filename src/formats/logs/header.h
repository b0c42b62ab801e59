#pragma once

#include "formats/logs/columns.h"
#include "formats/logs/lines.h"

namespace gpuyard {

/// The layout that a line announces, if it names at least `fewest` columns that can be read.
std::optional<Layout> layout_of_header(const LogLine& line, std::size_t fewest);

/// Whether its rows are of processes and not of GPUs, as those of `nvidia-smi pmon` and --query-compute-apps are.
bool is_header_of_processes(std::string_view line);

}  // namespace gpuyard
