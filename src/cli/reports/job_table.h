#pragma once

#include <span>

#include "model/report.h"

namespace gpuyard {

/// What the table needs of a listing.
std::vector<std::string> jobs_table_fields();
/// With the jobs' nodes, where those differ: each node has an e17 of its own.
std::string jobs_table(std::span<const JobReport> jobs);
/// With a first column that has a place for each job, unless its heading is empty.
std::string jobs_table(std::span<const JobReport> jobs, std::string_view heading, std::span<const std::string> places);
std::string jobs_csv(std::span<const JobReport> jobs);

}  // namespace gpuyard
