#pragma once

#include <map>

#include "model/job.h"

namespace gpuyard {

/// A second copy of each live environment, in a small file of its own, so that the loss of the database costs no
/// booking: its processes would become strays, which a rule may stop. Nothing here waits for the disk, or fails.
class Spares {
 public:
  explicit Spares(std::string folder);

  /// Writes only if its booking has changed, and forgets one that has ended.
  void follow(const JobUpdate& update);
  /// The next `follow` of this job writes in any case.
  void outdate(const Job& job);
  [[nodiscard]] std::vector<JobUpdate> read() const;
  /// The 17 of `e17`, for the newest that there has been.
  [[nodiscard]] std::int64_t last_number() const { return last_number_; }

 private:
  [[nodiscard]] std::string path_of(std::int64_t number) const;

  std::string folder_;
  std::map<std::string, std::string> written_;  // What was booked then.
  std::int64_t last_number_ = 0;
};

}  // namespace gpuyard
