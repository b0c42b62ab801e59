#pragma once

#include "model/report.h"

// The reports that are not of one run: an array's, and that of a job which has not started.

namespace gpuyard {

std::string array_text(const JobReport& job, const ArraySummary& array, std::size_t width);
/// Of a job or an array that has no figures, since nothing of it has run.
std::string unstarted_text(const JobReport& job, std::size_t width);

}  // namespace gpuyard
