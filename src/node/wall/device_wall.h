#pragma once

#include "base/result.h"
#include "model/wall.h"

namespace gpuyard {

/// What a Node can do to the machine's device files.
class DeviceWall {
 public:
  struct Facts {
    std::optional<std::string> problem;  // Why there is no filter, though the wall is turned on.
    std::string cgroup;
    std::string device_files;  // Their paths, but for the minor.
    bool knows_processes = false;
    std::uint32_t first_ordinary_uid = 1000;
  };

  virtual ~DeviceWall() = default;
  [[nodiscard]] virtual const Facts& facts() const = 0;
  /// In force when it returns, and for that long. Until the first call, an earlier daemon's plan may be.
  /// If it fails, everybody is admitted.
  virtual Result<> hold(const WallPlan& plan, Duration time) = 0;
  /// The kernel's ids of a cgroup and of those beneath it. A later cgroup has a higher id.
  [[nodiscard]] virtual std::vector<std::uint32_t> cgroup_ids(const std::string& path) const = 0;
};

}  // namespace gpuyard
