#pragma once

#include "model/job.h"

// Figures and lines to paste, as findings word them.

namespace gpuyard {

std::string seconds_text(double seconds);
std::string bytes_text(double bytes);
/// `7.6 of 8 cores`, or `7.6 cores`
std::string cores_text(double used, std::optional<double> allocated);

/// Each gives the line for that kind of job, between backticks. Counts are for each node.
std::string ask_for_gpus(JobKind kind, int gpus);
/// Enough for a job that peaked at `bytes`.
std::string ask_for_fraction(JobKind kind, double bytes);
std::string ask_for_cores(int cores, bool may_have_tasks);
std::string ask_for_ram(double bytes);
/// A whole sentence.
std::string_view give_gpus_back(JobKind kind);

}  // namespace gpuyard
