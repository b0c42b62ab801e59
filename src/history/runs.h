#pragma once

#include "model/job.h"

namespace gpuyard {

/// Where and when a part of a job ran.
struct Stay {
  std::string node;
  WallTime from;
  WallTime to;
};

/// A running part is taken to go on a little beyond its last sample, but not until Slurm would start the job again.
Stay stay_of(const Job& part);

/// Sorts parts of one cluster and id into runs, each a list of places in `stays`, first node first. Parts belong
/// together through a chain of overlaps. A node that comes again begins another run.
std::vector<std::vector<std::size_t>> runs_of(std::span<const Stay> stays);

}  // namespace gpuyard
