#pragma once

#include "model/array_summary.h"
#include "model/job.h"

namespace gpuyard {

/// Takes an array's tasks one by one, since there may be very many.
class ArraySum {
 public:
  void add(std::span<const JobPart> parts);
  [[nodiscard]] ArraySummary summary() const;

 private:
  struct Common {
    ArraySummary::Shared shared;
    double example_weight = 0;
  };

  void add_usage(const Job& part);
  void add_finding(const Job& task, const Finding& finding);

  ArraySummary sums_;
  std::vector<Duration> lengths_;
  Stat load_;
  std::vector<Common> common_;
};

}  // namespace gpuyard
