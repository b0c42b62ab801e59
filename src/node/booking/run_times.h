#pragma once

#include "service/archive.h"

namespace gpuyard {

/// How long each user's latest successful runs of each name took.
class RunTimes {
 public:
  explicit RunTimes(Archive& archive) : archive_(archive) {}

  /// Reads the history, the first time. A machine on which nobody ever waits is spared that.
  void recall();
  /// Call for each job that ends.
  void add(const Job& job);
  /// The median of the last few.
  [[nodiscard]] std::optional<Duration> usual(Uid user, const std::string& name) const;

 private:
  struct Runs {
    std::vector<Duration> durations;  // The newest last.
    WallTime last_end;
  };
  using RunsByName = std::map<std::pair<Uid, std::string>, Runs>;

  static void record(RunsByName& runs, const Job& job);

  Archive& archive_;
  RunsByName runs_;
  bool recalled_ = false;
};

}  // namespace gpuyard
