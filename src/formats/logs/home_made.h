#pragma once

#include "formats/logs/columns.h"

namespace gpuyard {

/// Gives a meaning to those of a header's columns that have none, and whose names are plain: `GPU Usage (%)`,
/// `mem_used_mb`, `gpu1_temp`. A name with any word that is not understood is left alone, for `peak_gpu_util` and
/// `gpu_util_std` are not the load.
void read_home_made_names(std::span<LogColumn> columns);

/// Whether a name or a label has a word for a machine in it.
bool mentions_a_machine(std::string_view text);

/// The column of a name that --columns takes, as what a log's own column was taken for.
LogColumn taken_for(std::string_view name, const LogColumn& original);

}  // namespace gpuyard
