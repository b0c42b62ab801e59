#pragma once

#include "model/series.h"

namespace gpuyard {

/// What a job's series comes to when it is read, and when the job has ended: about a row per pixel of a chart.
constexpr std::size_t kMostRows = 1200;

/// For a job that still runs: up to twice as many rows as its final ones. Their length is a power of two, so that
/// merging them again as the job grows splits none.
Series thin_running(Series rows, WallTime job_start);

/// At most kMostRows rows. A series that short is left as it is.
Series thin_final(Series rows, WallTime job_start);

}  // namespace gpuyard
