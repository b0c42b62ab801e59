#pragma once

#include <map>

#include "model/job.h"
#include "probe/prometheus/answer.h"

namespace gpuyard {

/// Makes an ended job's ending and findings from its series. A job can go on and end again, and Slurm's Epilog can add
/// the exit code late. The series of each such revision come together, and only the newest count.
class EndingBuilder {
 public:
  /// `family` is without `gpuyard_job_`. Other families than those of an ending are passed over.
  void add(std::string_view family, const TimeSeries& series);
  /// Gives the job no findings until all of the newest revision's have come.
  void finish(Job& job);
  [[nodiscard]] int revision() const { return newest().second; }

 private:
  /// The job's end in epoch seconds, and the number that its node gave the revision.
  using Version = std::pair<std::int64_t, int>;

  [[nodiscard]] Version newest() const;

  Ending ending_;
  std::map<Version, std::optional<JobState>> states_;
  std::map<Version, std::map<int, Finding>> findings_;
  // These two have no label for the end.
  std::map<int, std::string> outcomes_;
  std::map<int, int> finding_counts_;
};

}  // namespace gpuyard
