#pragma once

#include <span>

#include "model/sharing.h"

namespace gpuyard {

/// Follows the environments that have a `--time`.
class Deadlines {
 public:
  struct Step {
    enum class Kind {
      kWarn,
      kEnd,
      kEnding,   // At every look during the grace.
      kOverdue,  // At every look after it.
    };

    Kind kind;
    const EnvironmentStatus* environment;
  };

  explicit Deadlines(Duration grace) : grace_(grace) {}

  /// The steps point into `environments`.
  std::vector<Step> advance(std::span<const EnvironmentStatus> environments, Instant now);

 private:
  struct Deadline {
    Instant at;
    Duration notice{};
    bool warned = false;
    std::optional<Instant> ended;
  };

  Duration grace_;
  std::map<std::string, Deadline> by_job_;
};

}  // namespace gpuyard
